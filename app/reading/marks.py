"""Marking items as seen. Loading a page marks nothing."""

import re
import secrets
from collections.abc import Collection
from typing import NamedTuple, Self

from sqlalchemy import delete, insert, select, update

from app.hub import Hub
from app.models.in_list import among
from app.models.reading import Follow, Reader, SeenStory
from app.reading.errors import Fault, ReadingError
from app.reading.rows import own_row
from app.reading.sources import Source, follows_changed, resolve
from app.reading.streams import STREAMS, Copy, highest_ids

MAX_SEEN = 20_000  # stories per account that are marked one by one

_IDENTITY = re.compile(r"[\w:-]{1,80}", re.ASCII)


class Latest(NamedTuple):
    """The last share, item and follow that an answer could draw on."""

    share: int
    item: int
    follow: int

    def __str__(self) -> str:
        return f"{self.share}.{self.item}.{self.follow}"

    @classmethod
    def parse(cls, text: str) -> Self:
        if not re.fullmatch(r"[0-9]{1,18}(?:\.[0-9]{1,18}){2}", text):
            raise ReadingError(
                Fault.BAD_REQUEST, 'That is not an earlier answer\'s "latest". Pass it as it is.'
            )
        return cls(*map(int, text.split(".")))

    def covers(self, copy: Copy, source: Source) -> bool:
        return copy.id <= self[copy.stream] and source.since_follow <= self.follow


def catch_up(
    hub: Hub,
    user_id: int,
    latest: Latest | None = None,
    follow_id: int | None = None,
    folder: list[str] | None = None,
) -> None:
    """Mark as seen all that a view held at `latest`. What has arrived since its page was made stays new."""
    with hub.db.write() as session:
        connection, sources, highest = session.connection(), resolve(session, user_id), highest_ids(session)
        latest = latest or Latest(*highest, sources.last_follow)
        selection = sources.select(follow_id, folder)
        for stream in STREAMS:
            chosen = [
                each for each in selection.feeds[stream.number].values() if each.since_follow <= latest.follow
            ]
            ids = [
                each.follow.id if each.has_row else own_row(session, each, hub.now()).id for each in chosen
            ]
            through = min(latest[stream.number], highest[stream.number])
            behind = update(Follow).where(among(Follow.id, ids), Follow.seen_through < through)
            connection.execute(behind.values(seen_through=through))
        follows_changed(session, [user_id])
        if follow_id is None and not folder:
            connection.execute(update(Reader).where(Reader.user_id == user_id).values(caught_up_at=hub.now()))


def mark_seen(hub: Hub, user_id: int, identities: Collection[str]) -> None:
    with hub.db.write() as session:
        connection, theirs = session.connection(), SeenStory.user_id == user_id
        wanted = set(filter(_IDENTITY.fullmatch, identities))
        wanted -= set(connection.scalars(select(SeenStory.story).where(theirs, SeenStory.story.in_(wanted))))
        if not wanted:
            return
        connection.execute(
            insert(SeenStory).values(user_id=user_id, seen_at=hub.now()), [{"story": each} for each in wanted]
        )
        surplus = select(SeenStory.story).where(theirs).order_by(SeenStory.seen_at.desc()).offset(MAX_SEEN)
        connection.execute(
            delete(SeenStory).where(theirs, SeenStory.story.in_(connection.scalars(surplus).all()))
        )
        connection.execute(
            update(Reader).where(Reader.user_id == user_id).values(seen_revision=secrets.randbits(60))
        )
