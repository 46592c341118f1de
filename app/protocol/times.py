"""How the protocol spells a moment."""

from datetime import UTC, datetime


def timestamp(moment: datetime) -> str:
    """UTC to the millisecond, as in 2026-10-12T00:00:00.000Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
