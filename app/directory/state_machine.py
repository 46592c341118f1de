"""A server's registration state and health, and the clock's part in them. Pure functions.

The registration state table. Anyone can nudge, so only what the domain publishes may change anything.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, StrEnum, auto

from app.fetch.schedule import CRAWL_INTERVAL
from app.protocol.documents import Record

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


_GRACE_SLACK = timedelta(hours=1)  # the last day's crawl starts a little after it is due


class Finding(Enum):
    VALID = auto()  # all three documents, with `listed: true`
    LEFT = auto()  # `listed: false`
    MISSING = auto()  # the record is 404 or 410
    FAILED = auto()


class Step(Enum):
    APPLY = auto()
    REFRESH = auto()
    RELIST = auto()
    WITHDRAW = auto()
    DELIST = auto()
    STAY = auto()
    REFUSE_DOCUMENTS = auto()
    REFUSE_REJECTED = auto()


@dataclass(frozen=True)
class Standing:
    """What the hub has stored about a server."""

    state: State
    record: Record
    missing_since: datetime | None = None
    retired: bool = False


def decide(standing: Standing | None, finding: Finding, record: Record | None, now: datetime) -> Step:
    if standing and standing.state == State.SUSPENDED:
        return Step.STAY
    if finding == Finding.FAILED or (finding == Finding.MISSING and standing is None):
        return Step.REFUSE_DOCUMENTS
    if finding != Finding.VALID or record is None:
        if standing is None or standing.state in (State.PENDING, State.REJECTED):
            return Step.WITHDRAW
        return Step.DELIST if standing.state == State.LISTED else Step.STAY
    if standing is None:
        return Step.APPLY
    if standing.state == State.REJECTED:
        return Step.APPLY if record.requested_at != standing.record.requested_at else Step.REFUSE_REJECTED
    if standing.state == State.DELISTED:
        in_grace = standing.missing_since is not None and now <= standing.missing_since + GRACE + _GRACE_SLACK
        same_place = record.shares_url == standing.record.shares_url
        return Step.RELIST if standing.retired or (in_grace and same_place) else Step.APPLY
    return Step.REFRESH
