"""The attempts that a worker answers for."""

from collections import deque

from detent import v1
from detent._fire_context import FireContext

_Key = tuple[str, int]
# A running attempt to be told to stop, and why. The caller does that without its lock.
StopOrders = list[tuple[FireContext, str]]

_SETTLED_PER_GENERATION = 16384
# A batch ends with the result that passes this. One result is little over 1 MiB at most.
_BATCH_BYTES = 2 * 1024 * 1024


def _key(message: v1.Fire | v1.Result | v1.Receipt | v1.Stop) -> _Key:
    return message.fire_id, message.attempt


class HeldFires:
    """Follows each attempt from its arrival to the receipt for its result. Not thread-safe."""

    def __init__(self) -> None:
        self._queued: dict[_Key, FireContext] = {}
        self._running: dict[_Key, FireContext] = {}
        self._finished: dict[_Key, v1.Result] = {}
        self._unsent: deque[_Key] = deque()
        # Two generations of attempts that have had their receipts, which bounds their memory.
        self._settled: set[_Key] = set()
        self._settled_earlier: set[_Key] = set()

    @property
    def unfinished(self) -> int:
        return len(self._queued) + len(self._running)

    @property
    def unreceipted(self) -> int:
        return len(self._finished)

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def admit(self, fire: v1.Fire) -> FireContext | None:
        """Queues an attempt. Returns None if it is held already, or was lately."""
        key = _key(fire)
        held = key in self._queued or key in self._running or key in self._finished
        if held or key in self._settled or key in self._settled_earlier:
            return None
        context = self._queued[key] = FireContext(fire)
        return context

    def start(self, fire: v1.Fire) -> bool:
        """Marks a queued attempt as running. Returns False if it was stopped meanwhile."""
        key = _key(fire)
        if context := self._queued.pop(key, None):
            self._running[key] = context
        return context is not None

    def finish(self, result: v1.Result) -> None:
        """Keeps a result until its receipt."""
        key = _key(result)
        self._running.pop(key, None)
        self._finished[key] = result
        self._unsent.append(key)

    def settle(self, receipt: v1.Receipt) -> None:
        key = _key(receipt)
        if self._finished.pop(key, None) is None:
            return
        if len(self._settled) >= _SETTLED_PER_GENERATION:
            self._settled_earlier, self._settled = self._settled, set()
        self._settled.add(key)

    def stop(self, key: _Key, reason: str) -> StopOrders:
        """An attempt that is queued or unknown is interrupted; a finished one keeps its result."""
        if context := self._running.get(key):
            return [] if context.stop_reason else [(context, reason)]
        if key not in self._finished:
            self._queued.pop(key, None)
            outcome = v1.OUTCOME_INTERRUPTED
            self.finish(v1.Result(fire_id=key[0], attempt=key[1], outcome=outcome, error=reason))
        return []

    def stop_each(self, reason: str, *, only_exclusive: bool = False) -> StopOrders:
        orders = []
        for key, context in (self._queued | self._running).items():
            if context.fire.exclusive or not only_exclusive:
                orders += self.stop(key, reason)
        return orders

    def resume(self) -> list[v1.AttemptId]:
        """For a new stream: lists every attempt, and counts every result as unsent."""
        self._unsent = deque(self._finished)
        held = [*self._queued, *self._running, *self._finished]
        return [v1.AttemptId(fire_id=fire_id, attempt=attempt) for fire_id, attempt in held]

    def take_unsent(self) -> list[v1.Result]:
        """The oldest first, as far as one message holds them."""
        results, size = [], 0
        while self._unsent and size < _BATCH_BYTES:
            if (result := self._finished.get(self._unsent.popleft())) is not None:
                results.append(result)
                size += result.ByteSize()
        return results
