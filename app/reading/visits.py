"""The released names for an account's mark, which is now moved only by `marks.catch_up`."""

from dataclasses import dataclass
from datetime import datetime

from app.hub import Hub
from app.models.reading import Reader
from app.reading.marks import catch_up
from app.reading.sources import sources_of
from app.reading.streams import Place


@dataclass(frozen=True)
class LastVisit:
    at: datetime
    highest_ids: list[int]  # by stream

    def missed(self, place: Place) -> bool:
        return place.id > self.highest_ids[place.stream]


def last_visit(hub: Hub, user_id: int) -> LastVisit | None:
    """When the account last caught up with everything."""
    with hub.db.read() as session:
        reader, streams = session.get(Reader, user_id), sources_of(session, user_id).unmuted.feeds
        marks = [min((source.mark for source in feeds.values()), default=0) for feeds in streams]
        return LastVisit(reader.caught_up_at, marks) if reader and reader.caught_up_at else None


def note_visit(hub: Hub, user_id: int, shown: list[Place]) -> None:
    catch_up(hub, user_id)
