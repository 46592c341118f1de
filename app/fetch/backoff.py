"""How long to leave a failing host alone."""

from datetime import timedelta

FIRST_BACKOFF = timedelta(minutes=30)
LONGEST_BACKOFF = timedelta(days=1)


def backoff(failures: int) -> timedelta:
    """The wait after this many failures in a row: it doubles each time."""
    return min(FIRST_BACKOFF * (1 << min(failures - 1, 10)), LONGEST_BACKOFF)
