"""How many servers to read at once."""

import time

MIN_CONCURRENCY, MAX_CONCURRENCY = 4, 64
_SAMPLE_SECONDS = 0.1


class ConcurrencyLimit:
    """Just enough to keep the process busy.

    Slow hosts need many reads under way. With quick ones, more threads would only compete for the GIL,
    with each other and with visitors' requests.
    """

    def __init__(self) -> None:
        self._limit = MIN_CONCURRENCY
        self._sampled_at, self._cpu = time.monotonic(), time.process_time()

    def current(self, backlogged: bool) -> int:
        """A backlog counts as busy, since a process that waits for a disk or a core uses little CPU."""
        elapsed = time.monotonic() - self._sampled_at
        if elapsed >= _SAMPLE_SECONDS:
            busy = 1.0 if backlogged else (time.process_time() - self._cpu) / elapsed
            self._limit = adjusted(self._limit, busy)
            self._sampled_at, self._cpu = time.monotonic(), time.process_time()
        return self._limit


def adjusted(limit: int, busy: float) -> int:
    """`busy` is the share of one core that the process has lately used."""
    if busy < 0.5:
        return min(limit * 2, MAX_CONCURRENCY)
    return max(limit - 1 - limit // 8, MIN_CONCURRENCY) if busy > 0.85 else limit
