"""How many servers to read at once."""

import time

FEWEST_AT_ONCE, MOST_AT_ONCE = 4, 64
_SAMPLE_SECONDS = 0.1


class Appetite:
    """Just enough to keep the process busy.

    Slow hosts need many reads under way. With quick ones, more threads would only fight over the
    interpreter, with each other and with the visitors' requests.
    """

    def __init__(self) -> None:
        self._wanted = FEWEST_AT_ONCE
        self._sampled_at, self._cpu = time.monotonic(), time.process_time()

    def wanted(self) -> int:
        elapsed = time.monotonic() - self._sampled_at
        if elapsed >= _SAMPLE_SECONDS:
            self._wanted = adjusted(self._wanted, (time.process_time() - self._cpu) / elapsed)
            self._sampled_at, self._cpu = time.monotonic(), time.process_time()
        return self._wanted


def adjusted(wanted: int, busy: float) -> int:
    """`busy` is the share of one core that the process has lately used."""
    if busy < 0.5:
        return min(wanted * 2, MOST_AT_ONCE)
    return max(wanted - 1 - wanted // 8, FEWEST_AT_ONCE) if busy > 0.85 else wanted
