"""Carries a call to some node that will serve it."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import grpc

from detent import v1
from detent._cluster import Cluster, Link, backoff
from detent._error import Error, from_grpc

Headers = list[tuple[str, str]]
_Code = grpc.StatusCode


@dataclass(frozen=True)
class Deadlines:
    call: float
    one_try: float
    first_contact: float


def _is_worth_retrying(error: Error) -> bool:
    if error.code == _Code.RESOURCE_EXHAUSTED:
        return error.message.endswith("try again later")
    # A node that shuts down or dies in the middle of a call shows as any of these.
    return error.code in (
        _Code.UNAVAILABLE,
        _Code.DEADLINE_EXCEEDED,
        _Code.CANCELLED,
        _Code.UNKNOWN,
    )


class Caller:
    """Stays with one node until that fails. Thread-safe."""

    def __init__(self, cluster: Cluster, deadlines: Deadlines) -> None:
        self.cluster = cluster
        self.deadlines = deadlines
        self.ever_reached = False
        self._lock = threading.Lock()
        self._current: Link | None = None
        # A link is closed by the last to let go of it. Being the current one counts as a use.
        self._uses: Counter[Link] = Counter()

    def call(self, method: str, request: bytes, headers: Headers) -> bytes:
        tries = _Tries(self)
        while True:
            try:
                with self._link() as link:
                    send = link.channel.unary_unary(f"/detent.v1.Scheduler/{method}")
                    answer: bytes = send(request, tries.timeout(), link.metadata() + headers)
                    self.ever_reached = True
                    return answer
            except Error as error:
                tries.wait_or_give_up(error)

    def watch(self, request: v1.WatchFiredRequest) -> Iterator[v1.WatchFiredResponse]:
        # A frozen node looks like a quiet one. So each stream ends at the deadline of a try, and
        # the first message of the next shows that the node is alive.
        tries = _Tries(self)
        while True:
            try:
                with self._link() as link:
                    yield from self._read_one_stream(link, request, tries.timeout())
                tries = _Tries(self)
                time.sleep(0.01)
            except Error as error:
                tries.wait_or_give_up(error)

    def close(self) -> None:
        self._abandon(self._current)

    def _read_one_stream(
        self, link: Link, request: v1.WatchFiredRequest, timeout: float
    ) -> Iterator[v1.WatchFiredResponse]:
        start = link.channel.unary_stream("/detent.v1.Scheduler/WatchFired")
        stream = start(request.SerializeToString(), timeout, link.metadata())
        answered = False
        try:
            for response in map(v1.WatchFiredResponse.FromString, stream):
                answered = self.ever_reached = True
                request.cursor = response.cursor
                yield response
        except grpc.RpcError as error:
            if not (answered and _is_worth_retrying(from_grpc(error))):
                raise
        finally:
            stream.cancel()

    @contextmanager
    def _link(self) -> Iterator[Link]:
        with self._lock:
            if self._current is None:
                self._current = self.cluster.next_link()
                self._uses[self._current] = 1
            link = self._current
            self._uses[link] += 1
        try:
            yield link
        except grpc.RpcError as failure:
            error = from_grpc(failure)
            if _is_worth_retrying(error):
                self._abandon(link)
            raise error from None
        finally:
            self._release(link)

    def _abandon(self, link: Link | None) -> None:
        with self._lock:
            # Calls that fail together move on by one node, not by one each.
            if link is None or link is not self._current:
                return
            self._current = None
        self._release(link)

    def _release(self, link: Link) -> None:
        with self._lock:
            self._uses[link] -= 1
            if self._uses[link] > 0:
                return
            del self._uses[link]
        link.channel.close()


class _Tries:
    """The patience of one call."""

    def __init__(self, caller: Caller) -> None:
        self._caller = caller
        self._start = time.monotonic()
        self._one_try = caller.deadlines.one_try
        self._waits = backoff()
        self._refusals_in_a_row = 0
        self._failure: Error | None = None

    def _time_left(self) -> float:
        return max(0, self._start + self._caller.deadlines.call - time.monotonic())

    def timeout(self) -> float:
        return min(self._one_try, self._time_left())

    def wait_or_give_up(self, error: Error) -> None:
        caller = self._caller
        timed_out = error.code == _Code.DEADLINE_EXCEEDED
        refused = error.message.startswith(("failed to connect", "cannot resolve"))
        if not (refused or timed_out):
            caller.ever_reached = True
        if not _is_worth_retrying(error):
            raise error
        if timed_out:
            self._one_try *= 2
        # A try that the deadline cut short says less than the one before it.
        if self._failure is None or not timed_out:
            self._failure = error
        self._refusals_in_a_row = self._refusals_in_a_row + 1 if refused else 0
        if (
            not caller.ever_reached
            and self._refusals_in_a_row >= caller.cluster.round_length()
            and time.monotonic() - self._start >= caller.deadlines.first_contact
        ):
            raise Error(
                _Code.UNAVAILABLE,
                f"cannot reach a node at {caller.cluster}; "
                f"check that detentd is running there ({error.message})",
            ) from None
        time.sleep(min(next(self._waits), self._time_left()))
        if self._time_left() == 0:
            code = self._failure.code
            raise Error(
                _Code.UNAVAILABLE if code in (_Code.CANCELLED, _Code.UNKNOWN) else code,
                f"no node at {caller.cluster} served the call within "
                f"{caller.deadlines.call:g} s ({self._failure.message})",
            ) from None
