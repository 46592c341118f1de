"""What is new in a timeline since the last visit."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import func, select

from app.hub import Hub
from app.models.failures import DatabaseBusyError
from app.models.reading import Visit
from app.reading.streams import SHARES, WEB_ITEMS, Place

_SAME_VISIT = timedelta(minutes=30)


@dataclass(frozen=True)
class LastVisit:
    at: datetime
    highest_ids: list[int]  # by stream

    def missed(self, place: Place) -> bool:
        """Judged by when the hub stored it: a share can be a day old by the time the crawl brings it."""
        return place.id > self.highest_ids[place.stream]


def last_visit(hub: Hub, user_id: int) -> LastVisit | None:
    with hub.db.read() as session:
        visit = session.get(Visit, user_id)
    return LastVisit(visit.previous_at, visit.previous_ids) if visit and visit.previous_at else None


def note_visit(hub: Hub, user_id: int, shown: list[Place]) -> None:
    """A reload that brings nothing new is the same visit, and leaves the marks where they are."""
    now = hub.now()
    with hub.db.read() as session:
        visit = session.get(Visit, user_id)
        highest = [session.scalar(select(func.max(stream.id))) or 0 for stream in (SHARES, WEB_ITEMS)]
    fresh = Visit(user_id=user_id, latest_at=now, latest_ids=highest)
    if visit:
        latest = LastVisit(visit.latest_at, visit.latest_ids)
        if now - latest.at <= _SAME_VISIT and not any(map(latest.missed, shown)):
            return
        fresh.previous_at, fresh.previous_ids = latest.at, latest.highest_ids
    with suppress(DatabaseBusyError), hub.db.write(patience=0) as session:
        session.merge(fresh)
