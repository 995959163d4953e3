"""A worker's view of its leases."""

import math
from collections import deque


class Lease:
    """Numbers a worker's messages, and works out from the node's answers how long the worker may
    count on its registration. Times are seconds on a monotonic clock. Not thread-safe."""

    def __init__(self) -> None:
        self.term = 10.0
        self.exclusive_term = 60.0
        self._sequence = 0
        self._unanswered: deque[tuple[int, float]] = deque()
        self._last_sent = self._last_heard = self._exclusive_until = -math.inf

    def restart(self, now: float) -> None:
        """A new stream begins: answers to earlier messages will not come."""
        self._unanswered.clear()
        self._last_heard = now

    def send(self, now: float) -> int:
        """Returns the sequence number for a message that is sent at `now`."""
        self._sequence += 1
        self._unanswered.append((self._sequence, now))
        self._last_sent = now
        return self._sequence

    def grant(self, term: float, exclusive_term: float, now: float) -> None:
        """The node welcomed the stream's first message, with these terms."""
        self.term = term
        self.exclusive_term = exclusive_term
        if self._unanswered:
            self.renew(self._unanswered[0][0], now)

    def renew(self, sequence: int, now: float) -> None:
        """The node renewed the leases as of message `sequence`."""
        self._last_heard = now
        while self._unanswered and self._unanswered[0][0] <= sequence:
            _, sent = self._unanswered.popleft()
            # The last sixth is for handlers to stop in.
            self._exclusive_until = sent + self.exclusive_term * 5 / 6

    def may_run_exclusive(self, now: float) -> bool:
        return now < self._exclusive_until

    def node_is_silent(self, now: float) -> bool:
        """Whether another node should be tried while the lease lasts."""
        return now - self._last_heard > min(max(self.term * 2 / 5, 1.5), 4)

    def next_heartbeat(self) -> float:
        return self._last_sent + min(self.term / 10, 0.9)
