import itertools
import logging
import math
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import TypeVar

import grpc

from detent import v1
from detent._cluster import Cluster, Link, backoff, namespace_or_default
from detent._credentials import Credentials
from detent._error import Error, from_grpc
from detent._fire_context import FireContext, Handler
from detent._registration import Registration
from detent._values import duration

_log = logging.getLogger("detent")
_Function = TypeVar("_Function", bound=Handler)
_Code = grpc.StatusCode

# In seconds. Leases, silence and signals are looked at each tick; fires never wait for one.
_TICK = 0.05
# How long a worker that is leaving looks for a node when it has nothing to lose by giving up.
_FAREWELL = 1
# A stream that lasted this long was healthy, so its successor is opened without a wait.
_HEALTHY_STREAM = 1
_LOG_REPEAT_INTERVAL = 30

# A worker that was once accepted outwaits these.
_REFUSALS = (
    _Code.FAILED_PRECONDITION,
    _Code.UNIMPLEMENTED,
    _Code.PERMISSION_DENIED,
    _Code.UNAUTHENTICATED,
)


class Worker:
    """Runs handlers for the fires that a cluster sends it.

    It keeps its running fires and their results while it moves from one node to another, and never
    runs an attempt twice. `drain` and `stop` are safe from any thread and from a signal handler.
    """

    def __init__(
        self,
        servers: str | Sequence[str] = (),
        *,
        namespace: str = "",
        credentials: Credentials = Credentials(),
        name: str = "",
        slots: int = 16,
        lease: float | None = None,
        exclusive_lease: float | None = None,
        drain_timeout: float = math.inf,
        handle_signals: bool = True,
    ) -> None:
        """Spans are seconds. Raises ValueError if `servers` or `credentials` is malformed."""
        self._cluster = Cluster(servers, credentials)
        hello = v1.Hello(
            name=name or socket.gethostname(),
            slots=slots,
            resumable=True,
            lease=None if lease is None else duration(lease),
            exclusive_lease=None if exclusive_lease is None else duration(exclusive_lease),
        )
        self._greeting = v1.WorkRequest(namespace=namespace_or_default(namespace), hello=hello)
        self._registration = Registration(self._greeting)
        self._handlers: dict[str, Handler] = {}
        self._drain_timeout = drain_timeout
        self._handle_signals = handle_signals
        self._ran = False
        self._drain_wanted = False
        self._stop_wanted = ""
        self._drain_start = self._last_useful = math.inf
        self._registered = threading.Event()
        self._give_up = threading.Event()
        self._call: grpc.Call | None = None

    @property
    def id(self) -> str:
        """As the history shows it; empty until registered. It changes if the lease is lost."""
        return self._registration.worker_id

    def handler(self, name: str) -> Callable[[_Function], _Function]:
        """A decorator: the function serves the jobs whose handler is `name`."""
        if not isinstance(name, str):
            raise TypeError('give the handler its name, as in @worker.handler("bill")')

        def register(function: _Function) -> _Function:
            if self._ran:
                raise RuntimeError(f"handler {name!r} comes too late; add it before run()")
            if name in self._handlers:
                raise ValueError(f"the worker already has a handler {name!r}")
            self._handlers[name] = function
            self._greeting.hello.handlers.append(name)
            return function

        return register

    def run(self) -> None:
        """Serves until drained or stopped, waiting for as long as no node can be reached.

        No handler is running when it returns. Raises `Error` if a node refuses the worker, or if
        it had to leave with results that no node took.
        """
        if self._ran:
            raise RuntimeError("a worker runs only once")
        self._ran = True
        with (
            self._signals_handled(),
            ThreadPoolExecutor(max(self._greeting.hello.slots, 1), "detent-handler") as pool,
            ThreadPoolExecutor(1, "detent-link") as link_thread,
        ):
            link = link_thread.submit(self._stay_connected, pool)
            try:
                while wait([link], _TICK).not_done:
                    self._tick()
            finally:
                # An exception on this thread, such as KeyboardInterrupt, is a stop.
                self._registration.drain("the worker is shutting down")
                while wait([link], _TICK).not_done:
                    self._tick()
            link.result()
        if unreceipted := self._registration.fires.unreceipted:
            raise Error(
                _Code.UNAVAILABLE,
                f"no node took the last {unreceipted} result(s); "
                "the cluster will treat those fires as lost with their worker",
            )

    def drain(self) -> None:
        """Takes no further fires, and lets `run` return once those held have been reported."""
        self._drain_wanted = True

    def stop(self) -> None:
        """Drains, and tells the handlers to stop."""
        self._stop_wanted = "the worker is shutting down"

    def wait_until_registered(self, timeout: float | None = None) -> bool:
        return self._registered.wait(timeout)

    @contextmanager
    def _signals_handled(self) -> Iterator[None]:
        numbers = (signal.SIGTERM, signal.SIGINT)
        earlier_signals = itertools.count()

        def on_signal(*_: object) -> None:
            if next(earlier_signals):
                self._stop_wanted = "the worker got a second signal"
                for number in numbers:
                    signal.signal(number, signal.SIG_DFL)
            self.drain()

        with ExitStack() as restore:
            if self._handle_signals and threading.current_thread() is threading.main_thread():
                for number in numbers:
                    former = signal.signal(number, on_signal)
                    restore.callback(signal.signal, number, former or signal.SIG_DFL)
            yield

    def _tick(self) -> None:
        """Keeps time, and never waits for the network."""
        registration = self._registration
        registration.enforce_lease()
        if self._drain_wanted or self._stop_wanted or registration.draining:
            self._tick_drain(time.monotonic())
        # Read first, so that one stream's silence cannot end the next.
        call = self._call
        if call is not None and (self._give_up.is_set() or registration.node_is_silent()):
            call.cancel()

    def _tick_drain(self, now: float) -> None:
        registration = self._registration
        fires = registration.fires
        if self._drain_start == math.inf:
            self._drain_start = self._last_useful = now
            registration.drain()
            _log.info("draining, with %d fire(s) to finish", fires.unfinished)
        timed_out = now - self._drain_start >= self._drain_timeout
        if (self._stop_wanted or timed_out) and not registration.stop_reason:
            registration.drain(self._stop_wanted or "the worker's drain timed out")
            _log.info("stopping the handlers: %s", registration.stop_reason)
        stream = registration.stream
        if fires.unfinished or (stream and stream.welcomed):
            self._last_useful = now
        owes_results = fires.unreceipted and not registration.stop_reason
        patience = registration.lease.exclusive_term if owes_results else _FAREWELL
        if now - self._last_useful > patience:
            self._give_up.set()

    def _stay_connected(self, pool: Executor) -> None:
        """Returns once the worker has left or given up, and raises Error if it is refused."""
        waits = backoff()
        quiet_until = -math.inf
        while not self._give_up.wait(next(waits)):
            start = time.monotonic()
            try:
                welcomed, error = self._converse(self._cluster.next_link(), pool)
            except Error as failure:
                welcomed, error = False, failure
            if self._registration.left or self._give_up.is_set():
                return
            if error.code == _Code.INVALID_ARGUMENT or (error.code in _REFUSALS and not self.id):
                raise error
            now = time.monotonic()
            if welcomed:
                quiet_until = now + _HEALTHY_STREAM
                if now - start >= _HEALTHY_STREAM:
                    waits = backoff()
            elif now >= quiet_until:
                _log.warning("waiting for a node at %s (%s)", self._cluster, error.message)
                quiet_until = now + _LOG_REPEAT_INTERVAL

    def _converse(self, link: Link, pool: Executor) -> tuple[bool, Error]:
        """Carries one stream to its end. Returns whether it was welcomed, and why it ended."""
        welcomed = False
        ending = Error(_Code.UNAVAILABLE, "the node stopped answering")
        with ExitStack() as cleanup:
            # Last, since the end of the requests half-closes a live stream, which deregisters.
            cleanup.callback(self._registration.close)
            work = cleanup.enter_context(link.channel).stream_stream(
                "/detent.v1.Dispatch/Work",
                v1.WorkRequest.SerializeToString,
                v1.WorkResponse.FromString,
            )
            self._call = work(self._registration.open(), metadata=link.metadata())
            try:
                for response in self._call:
                    for context in self._registration.receive(response):
                        self._start(context, pool)
                    if response.HasField("welcome"):
                        welcomed = True
                        _log.info("connected to %s as %s", link.address, self.id)
                        self._registered.set()
            except grpc.RpcError as error:
                if error.code() != _Code.CANCELLED:
                    ending = from_grpc(error)
        if welcomed and not self._registration.left:
            _log.info("lost %s (%s); reconnecting", link.address, ending.message)
        return welcomed, ending

    def _start(self, context: FireContext, pool: Executor) -> None:
        try:
            pool.submit(self._registration.run, context, self._call_handler)
        except RuntimeError as error:
            # The attempt stays in the pool's queue, for the next thread that is free.
            _log.warning("cannot start another thread for a handler: %s", error)

    def _call_handler(self, context: FireContext) -> object:
        handler = self._handlers.get(context.fire.handler)
        if handler is None:
            raise LookupError(f"this worker has no handler {context.fire.handler!r}")
        return handler(context)
