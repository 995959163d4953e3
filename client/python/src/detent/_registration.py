"""The worker's side of the Work protocol, without the transport."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from detent import v1
from detent._fire_context import FireContext, Handler
from detent._held_fires import HeldFires, StopOrders
from detent._lease import Lease


@dataclass
class Stream:
    """What has been said on one stream."""

    drain_sent: bool
    welcomed: bool = False
    drained: bool = False


class Registration:
    """Takes a node's messages and makes the answers.

    It outlives streams, of which it has one at a time: `open`, then `receive` and the requests side
    by side, then `close`. Thread-safe. Others only read its public attributes.
    """

    def __init__(
        self, greeting: v1.WorkRequest, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.worker_id = ""
        self.fires = HeldFires()
        self.lease = Lease()
        self.stream: Stream | None = None
        self.draining = False
        self.stop_reason = ""
        # The drain is complete.
        self.left = False
        self._greeting = greeting
        self._clock = clock
        self._changed = threading.Condition(threading.Lock())

    def open(self) -> Iterator[v1.WorkRequest]:
        """Returns a new stream's messages. They end after `close`, or when it is time to leave."""
        with self._changed:
            self.stream = Stream(drain_sent=self.draining)
            self.lease.restart(self._clock())
            hello = v1.WorkRequest(drain=self.draining, sequence=self.lease.send(self._clock()))
            hello.MergeFrom(self._greeting)
            hello.hello.held.extend(self.fires.resume())
            return self._requests(hello, self.stream)

    def close(self) -> None:
        with self._changing():
            self.stream = None

    def receive(self, response: v1.WorkResponse) -> list[FireContext]:
        """Returns the attempts to pass to `run`."""
        with self._changing() as orders:
            assert self.stream is not None
            if response.HasField("welcome"):
                orders += self._welcome(response.welcome)
                self.stream.welcomed = True
            if response.renewed_sequence:
                self.lease.renew(response.renewed_sequence, self._clock())
            admitted = [context for fire in response.fires if (context := self.fires.admit(fire))]
            for receipt in response.receipts:
                self.fires.settle(receipt)
            for stop in response.stops:
                orders += self.fires.stop((stop.fire_id, stop.attempt), stop.reason)
            self.stream.drained |= response.drained
            return admitted

    def run(self, context: FireContext, handler: Handler) -> None:
        # The fire may have waited in a buffer while this process was frozen.
        if self.stop_reason or context.fire.exclusive:
            self.enforce_lease()
        with self._changed:
            if not self.fires.start(context.fire):
                return
        self.finish(context.run(handler))

    def finish(self, result: v1.Result) -> None:
        with self._changed:
            self.fires.finish(result)
            self._changed.notify_all()

    def enforce_lease(self) -> None:
        """Stops the fires that may not run any more. Call it often."""
        if self.stop_reason or not self.lease.may_run_exclusive(self._clock()):
            with self._changing() as orders:
                orders += self._stop_what_may_not_run()

    def drain(self, stop_reason: str = "") -> None:
        """With a reason, also stops every fire that is held or still arrives."""
        with self._changing() as orders:
            self.draining = True
            self.stop_reason = self.stop_reason or stop_reason
            orders += self._stop_what_may_not_run()

    def node_is_silent(self) -> bool:
        with self._changed:
            return self.stream is not None and self.lease.node_is_silent(self._clock())

    @contextmanager
    def _changing(self) -> Iterator[StopOrders]:
        """Holds the lock. Afterwards it wakes the sender and carries out the orders."""
        orders: StopOrders = []
        with self._changed:
            yield orders
            self._changed.notify_all()
        for context, reason in orders:
            context.request_stop(reason)

    def _requests(self, hello: v1.WorkRequest, stream: Stream) -> Iterator[v1.WorkRequest]:
        yield hello
        while (request := self._await_request(stream)) is not None:
            yield request

    def _await_request(self, stream: Stream) -> v1.WorkRequest | None:
        with self._changed:
            self._changed.wait_for(lambda: stream.welcomed or stream is not self.stream)
            while stream is self.stream:
                if stream.drained and not (self.fires.unfinished or self.fires.unreceipted):
                    self.left = True
                    break
                now = self._clock()
                drain = self.draining and not stream.drain_sent
                if drain or self.fires.has_unsent or now >= self.lease.next_heartbeat():
                    stream.drain_sent = self.draining
                    return v1.WorkRequest(
                        results=self.fires.take_unsent(), drain=drain, sequence=self.lease.send(now)
                    )
                self._changed.wait(self.lease.next_heartbeat() - now)
            return None

    def _welcome(self, welcome: v1.Welcome) -> StopOrders:
        if welcome.worker_id == self.worker_id:
            orders = self._stop_what_may_not_run()
        else:
            # The new leases do not cover what the former registration held.
            orders = self.fires.stop_each("the worker's lease ran out")
        self.worker_id = welcome.worker_id
        self._greeting.hello.resume_token = welcome.resume_token
        self.lease.grant(
            welcome.lease.ToMilliseconds() / 1000,
            welcome.exclusive_lease.ToMilliseconds() / 1000,
            self._clock(),
        )
        return orders

    def _stop_what_may_not_run(self) -> StopOrders:
        if self.stop_reason:
            return self.fires.stop_each(self.stop_reason)
        if self.lease.may_run_exclusive(self._clock()):
            return []
        reason = "the worker is cut off and its exclusive lease is running out"
        return self.fires.stop_each(reason, only_exclusive=True)
