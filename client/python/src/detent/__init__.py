"""A scheduling client and a worker for Detent. The API's messages are in `detent.v1`."""

from detent import v1
from detent._client import Client
from detent._credentials import Credentials
from detent._error import Error
from detent._fire_context import Decline, FireContext, PermanentError, Stopped
from detent._values import at, cron, duration, every, timestamp
from detent._worker import Worker

__all__ = [
    "Client",
    "Credentials",
    "Decline",
    "Error",
    "FireContext",
    "PermanentError",
    "Stopped",
    "Worker",
    "at",
    "cron",
    "duration",
    "every",
    "timestamp",
    "v1",
]
