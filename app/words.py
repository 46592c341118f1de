"""Numbers and lengths of time, as people say them."""

from datetime import timedelta

_UNITS = (("year", 365 * 86400), ("month", 30 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def duration(length: timedelta) -> str:
    """In the largest unit that does not mislead: 36 hours is not called a day."""
    seconds = round(abs(length.total_seconds()))
    for unit, size in _UNITS:
        if seconds >= 2 * size or (seconds >= size and (size <= 3600 or seconds % size < size / 12)):
            return counted(seconds // size, unit)
    return counted(seconds, "second")
