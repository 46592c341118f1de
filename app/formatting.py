"""Human-readable counts, sizes and durations."""

from datetime import datetime, timedelta

_UNITS = (("year", 365 * 86400), ("month", 30 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))


def counted(number: int, one: str, many: str | None = None) -> str:
    """A number with its singular or plural noun, as in "1,200 feeds"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def size(count: int) -> str:
    """A byte count in KB, MB or GB."""
    unit, name = next(
        ((10**power, name) for power, name in ((9, "GB"), (6, "MB")) if count >= 10**power), (1000, "KB")
    )
    return f"{count / unit:,.{1 if unit > 1000 else 0}f} {name}"


def duration(length: timedelta) -> str:
    """A duration in the largest unit that does not mislead: 36 hours is not called a day."""
    seconds = round(abs(length.total_seconds()))
    for unit, span in _UNITS:
        if seconds >= 2 * span or (seconds >= span and (span <= 3600 or seconds % span < span / 12)):
            return counted(seconds // span, unit)
    return counted(seconds, "second")


def date_and_time(moment: datetime) -> str:
    """A moment on its own clock, as in "4 Mar 2026, 18:00 UTC-05:00"."""
    return f"{moment.day} {moment:%b %Y, %H:%M %Z}"


def clipped(text: str, longest: int) -> str:
    """Truncate to `longest` characters, ending with an ellipsis if anything was cut."""
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
