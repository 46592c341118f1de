"""A server's registration state and health, and the clock's part in them. Pure functions."""

from datetime import datetime, timedelta
from enum import StrEnum

from app.fetch.schedule import CRAWL_INTERVAL

STALE_AFTER = timedelta(days=1)
UNREACHABLE_AFTER = timedelta(days=7)
HIDDEN_AFTER = timedelta(days=30)
RETIRED_AFTER = timedelta(days=90)
GRACE = timedelta(days=7)  # in which a record that went missing may return without a new application


class State(StrEnum):
    PENDING = "pending"
    LISTED = "listed"
    REJECTED = "rejected"
    SUSPENDED = "suspended"
    DELISTED = "delisted"


class Health(StrEnum):
    OK = "ok"
    STALE = "stale"
    UNREACHABLE = "unreachable"


class Priority(StrEnum):
    """Of a server that is crawled ahead of the queue, until its documents have been read."""

    WAITING = "waiting"
    CLAIMED = "claimed"  # a task has begun; a further request makes it WAITING again, for a fresh task


def health_of(failures: int, last_good_at: datetime, now: datetime) -> Health:
    age = now - last_good_at
    if not failures or age <= STALE_AFTER:
        return Health.OK
    return Health.STALE if age <= UNREACHABLE_AFTER else Health.UNREACHABLE


def next_look_for_missing(missing_since: datetime, now: datetime) -> datetime | None:
    """A record can go missing by accident, so it is checked daily until the grace period ends."""
    end = missing_since + GRACE
    return min(now + CRAWL_INTERVAL, end) if now < end else None
