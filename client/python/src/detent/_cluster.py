"""Finding nodes and connecting to them, for the client and the worker alike."""

import ipaddress
import os
import random
import re
import socket
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import grpc

from detent._credentials import Credentials, complete, read_tls, read_token
from detent._error import Error

_MAX_MESSAGE_BYTES = 64 * 1024 * 1024
_CHANNEL_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
    ("grpc.max_send_message_length", _MAX_MESSAGE_BYTES),
    # A channel that failed is replaced, and its successor must not inherit its socket or backoff.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.enable_retries", 0),
    # A proxy meant for the web would get these calls too, since no_proxy lists names.
    ("grpc.enable_http_proxy", 0),
]
_SERVER = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([\w.-]+))(?::(\d{1,5}))?", re.ASCII)


def _join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def namespace_or_default(namespace: str) -> str:
    return namespace or os.environ.get("DETENT_NAMESPACE", "").strip()


def backoff() -> Iterator[float]:
    """Seconds to wait before each further try."""
    yield 0
    limit = 0.02
    while True:
        yield random.uniform(limit / 2, limit)
        limit = min(limit * 2, 0.5)


@dataclass
class _Server:
    host: str
    port: int
    # As last resolved. They stand in while the resolver is down.
    addresses: list[str] = field(default_factory=list)


def _parse(text: str) -> _Server:
    match = _SERVER.fullmatch(text)
    if not match or not 0 < (port := int(match[3] or 7070)) < 65536:
        raise ValueError(
            f"server {text!r} is not HOST:PORT; "
            "write it like 127.0.0.1:7070, detent.internal:7070 or [::1]:7070"
        )
    return _Server(match[1] or match[2], port)


class Link:
    """A channel with a connection of its own to one node."""

    def __init__(self, server: _Server, address: str, credentials: Credentials) -> None:
        self.address = _join(address, server.port)
        self._credentials = credentials
        ip = ipaddress.ip_address(address)
        self._may_send_token = (
            credentials.tls or credentials.allow_plaintext_token or ip.is_loopback
        )
        target = f"ipv{ip.version}:{self.address}"
        if credentials.tls:
            name = credentials.tls_server_name or server.host
            options = [*_CHANNEL_OPTIONS, ("grpc.ssl_target_name_override", name)]
            self.channel = grpc.secure_channel(target, read_tls(credentials), options)
        else:
            self.channel = grpc.insecure_channel(target, _CHANNEL_OPTIONS)

    def metadata(self) -> list[tuple[str, str]]:
        """The headers for the next call."""
        if not (token := read_token(self._credentials)):
            return []
        if not self._may_send_token:
            raise Error(
                grpc.StatusCode.FAILED_PRECONDITION,
                f"the token would go to {self.address} unencrypted; "
                "turn on TLS, or set allow_plaintext_token",
            )
        return [("authorization", f"Bearer {token}")]


class Cluster:
    """Goes round the addresses of all servers, from a random one. Not thread-safe."""

    def __init__(self, servers: str | Sequence[str], credentials: Credentials) -> None:
        listed = servers if isinstance(servers, str) else ",".join(servers)
        listed = listed or os.environ.get("DETENT_SERVER", "").strip() or "127.0.0.1:7070"
        self._servers = [_parse(item.strip()) for item in listed.split(",") if item.strip()]
        if not self._servers:
            raise ValueError("the list of servers is empty; give at least one HOST:PORT")
        self._credentials = complete(credentials)
        self._turn = random.SystemRandom().randrange(len(self._servers))
        self._untried: list[str] = []

    def __str__(self) -> str:
        return ", ".join(_join(server.host, server.port) for server in self._servers)

    def round_length(self) -> int:
        return sum(len(server.addresses) or 1 for server in self._servers)

    def next_link(self) -> Link:
        if not self._untried:
            self._turn = (self._turn + 1) % len(self._servers)
            self._untried = self._resolve(self._servers[self._turn])
        return Link(self._servers[self._turn], self._untried.pop(), self._credentials)

    @staticmethod
    def _resolve(server: _Server) -> list[str]:
        # gRPC could do this, but would always pick the same address, even a frozen one.
        try:
            found = socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)
            server.addresses = list({str(entry[4][0]) for entry in found})
        except (OSError, UnicodeError) as error:
            if not server.addresses:
                message = f"cannot resolve {server.host}: {error}"
                raise Error(grpc.StatusCode.UNAVAILABLE, message) from None
        return random.SystemRandom().sample(server.addresses, len(server.addresses))
