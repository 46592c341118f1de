"""The marker between what is new in a timeline and what was there at the last visit."""

from datetime import datetime, timedelta

from app.hub import Hub
from app.models.reading import Visit

_SAME_VISIT = timedelta(minutes=30)


def last_visit(hub: Hub, user_id: int) -> datetime | None:
    with hub.db.read() as session:
        visit = session.get(Visit, user_id)
    return visit.previous_at if visit else None


def note_visit(hub: Hub, user_id: int, newest_item_at: datetime) -> None:
    """A reload that brings nothing new is the same visit, and leaves the marker where it is."""
    now = hub.now()
    with hub.db.read() as session:
        visit = session.get(Visit, user_id)
    if visit is None or newest_item_at > visit.latest_at or now - visit.latest_at > _SAME_VISIT:
        with hub.db.write() as session:
            session.merge(
                Visit(user_id=user_id, latest_at=now, previous_at=visit.latest_at if visit else None)
            )
