"""A server's registration states and health, and the rules for moving between them. Pure functions.

Anyone can nudge, so only what the server's domain publishes may change its state.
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
GRACE = timedelta(days=7)  # a missing record may return within this without a new application
_GRACE_SLACK = timedelta(hours=1)  # the last day's crawl starts a little after it is due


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
    """Marks a server to be crawled ahead of the queue, until its documents have been read."""

    WAITING = "waiting"
    CLAIMED = "claimed"  # a task has begun; a further request makes it WAITING again, for a fresh task


class Finding(Enum):
    """The outcome of reading a server's documents."""

    VALID = auto()  # all three documents, with `listed: true`
    LEFT = auto()  # `listed: false`
    MISSING = auto()  # the record is 404 or 410
    FAILED = auto()


class Step(Enum):
    """What to do about a finding."""

    APPLY = auto()  # create an application for the moderators
    REFRESH = auto()  # store the documents and keep the state
    RELIST = auto()
    WITHDRAW = auto()  # withdraw any application
    DELIST = auto()
    STAY = auto()
    REFUSE_DOCUMENTS = auto()  # they are invalid or could not be read
    REFUSE_REJECTED = auto()  # the same application has been rejected


@dataclass(frozen=True)
class RegistrationState:
    """The stored registration state of a server, as `decide` needs it."""

    state: State
    record: Record
    missing_since: datetime | None = None
    retired: bool = False


def health_of(failures: int, last_good_at: datetime, now: datetime) -> Health:
    age = now - last_good_at
    if not failures or age <= STALE_AFTER:
        return Health.OK
    return Health.STALE if age <= UNREACHABLE_AFTER else Health.UNREACHABLE


def next_missing_record_check(missing_since: datetime, now: datetime) -> datetime | None:
    """When to check a missing record again: daily until the grace period ends, as it may be an accident."""
    end = missing_since + GRACE
    return min(now + CRAWL_INTERVAL, end) if now < end else None


def decide(
    standing: RegistrationState | None, finding: Finding, record: Record | None, now: datetime
) -> Step:
    """The state table: choose a step from the stored state and what was just read."""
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
        same_shares_url = record.shares_url == standing.record.shares_url
        return Step.RELIST if standing.retired or (in_grace and same_shares_url) else Step.APPLY
    return Step.REFRESH
