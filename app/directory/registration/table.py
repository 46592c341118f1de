"""The registration state table. Anyone can nudge, so only what the domain publishes may change anything."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum, auto

from app.directory.states import GRACE, State
from app.protocol.record import Record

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
