"""What a handler is given, and how its ending becomes a result."""

import asyncio
import contextlib
import inspect
import threading
import traceback
from collections.abc import Awaitable, Callable
from datetime import datetime, timezone

from detent import v1

_MAX_REPORTED_BYTES = 16 * 1024
_MAX_JOB_DATA_BYTES = 1024 * 1024


class Stopped(Exception):
    """Raised in a handler that has been told to stop."""


class Decline(Exception):
    """A handler raises this if it chooses not to run. That is neither a failure nor retried."""


class PermanentError(Exception):
    """A handler raises this to fail without a retry."""


def _reported(text: str | bytes) -> str:
    """The end of `text` as valid UTF-8, without which the whole message would be unreadable."""
    if isinstance(text, bytes):
        text = text[-_MAX_REPORTED_BYTES:].decode(errors="replace")
    tail = text[-_MAX_REPORTED_BYTES:].encode(errors="replace")[-_MAX_REPORTED_BYTES:]
    return tail.decode(errors="ignore")


class FireContext:
    """One attempt of a fire: its input, its stop signal and what will be reported for it."""

    def __init__(self, fire: v1.Fire) -> None:
        self.fire = fire
        # Why the handler should stop; empty until then.
        self.stop_reason = ""
        self._result = v1.Result(fire_id=fire.fire_id, attempt=fire.attempt)
        # None removes the key.
        self._job_data: dict[str, str | None] = {}
        self._lock = threading.Lock()
        self._on_stop: list[Callable[[], object]] = []

    @property
    def data(self) -> dict[str, str]:
        """A copy of the job's data. Unlike `fire.data`, it raises KeyError for a missing key."""
        return dict(self.fire.data)

    @property
    def scheduled_time(self) -> datetime:
        naive: datetime = self.fire.scheduled_time.ToDatetime()
        return naive.replace(tzinfo=timezone.utc)

    @property
    def traceparent(self) -> str:
        """The W3C trace context of the call that caused the fire; empty if there is none."""
        return self.fire.traceparent

    def check_stop(self) -> None:
        """Raises Stopped after a cancel, a timeout, a lost lease or a forced shutdown."""
        if self.stop_reason:
            raise Stopped(self.stop_reason)

    def sleep(self, seconds: float) -> None:
        """Waits, or raises Stopped as soon as a stop is requested."""
        stopped = threading.Event()
        with self.on_stop(stopped.set):
            stopped.wait(min(seconds, threading.TIMEOUT_MAX))
        self.check_stop()

    def on_stop(self, callback: Callable[[], object]) -> contextlib.AbstractContextManager[object]:
        """Calls `callback`, which must not block, if a stop has come or comes during the `with`."""
        scope = contextlib.ExitStack()
        with self._lock:
            if not self.stop_reason:
                self._on_stop.append(callback)
                scope.callback(self._forget, callback)
                return scope
        callback()
        return scope

    def set_output(self, output: str | bytes) -> None:
        """For the history, which keeps the last 16 KiB."""
        self._result.output = _reported(output)

    def set_job_data(self, key: str, value: str) -> None:
        """Changes the job's data for its later runs, in the same commit as the result."""
        if not isinstance(value, str):
            raise TypeError(f"job data {key!r} is {type(value).__name__}; it must be str")
        self._job_data[key] = value

    def remove_job_data(self, key: str) -> None:
        self._job_data[key] = None

    def set_trigger_action(self, action: v1.TriggerAction) -> None:
        """Removes the trigger, or puts it in the error state, in the same commit as the result."""
        if action not in v1.TriggerAction.values():
            raise ValueError(f"{action!r} is not one of the values v1.TRIGGER_ACTION_...")
        self._result.trigger_action = action

    def request_stop(self, reason: str) -> None:
        """The worker calls this, and so may a test of a handler. The first reason is kept."""
        with self._lock:
            self.stop_reason = self.stop_reason or reason or "the attempt was stopped"
            callbacks, self._on_stop = self._on_stop, []
        for callback in callbacks:
            # One handler's fault must not keep the worker from stopping the others.
            with contextlib.suppress(Exception):
                callback()

    def run(self, handler: "Handler") -> v1.Result:
        """Calls `handler` and returns what to report, whatever it raises. Call it once."""
        result = self._result
        try:
            try:
                if inspect.isawaitable(returned := handler(self)):
                    asyncio.run(self._await(returned))
                elif inspect.isgenerator(returned) or inspect.isasyncgen(returned):
                    raise PermanentError("the handler is a generator, so its body has not run")
            finally:
                self._add_job_data()
            result.outcome = v1.OUTCOME_SUCCEEDED
        except Decline as reason:
            result.outcome = v1.OUTCOME_DECLINED
            result.output = result.output or _reported(_summary(reason))
        except BaseException as error:
            result.outcome = v1.OUTCOME_INTERRUPTED if self.stop_reason else v1.OUTCOME_FAILED
            result.permanent = isinstance(error, PermanentError)
            result.error = _reported(_describe(error))
        return result

    def _forget(self, callback: Callable[[], object]) -> None:
        with self._lock, contextlib.suppress(ValueError):
            self._on_stop.remove(callback)

    async def _await(self, work: Awaitable[object]) -> None:
        task = asyncio.ensure_future(work)
        with self.on_stop(lambda: task.get_loop().call_soon_threadsafe(task.cancel)):
            await task

    def _add_job_data(self) -> None:
        # A result that no node can read would be sent again for ever, and hold up the others.
        changes = self._job_data.items()
        if sum(len((key + (value or "")).encode()) for key, value in changes) > _MAX_JOB_DATA_BYTES:
            raise ValueError("the handler's changes to the job's data exceed 1 MiB; store less")
        for key, value in changes:
            if value is None:
                self._result.remove_job_data.append(key)
            else:
                self._result.set_job_data[key] = value


Handler = Callable[[FireContext], object]


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(type(error), error)).strip()[:1000]


def _describe(error: BaseException) -> str:
    """Lists show only the first line, so the summary leads and survives the cut."""
    return f"{_summary(error)}\n\n{''.join(traceback.format_exception(error))[-12000:]}"
