"""Merging many feeds' rows, newest first, while touching only the few that can reach the page."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, or_, select, true
from sqlalchemy.orm import Session

from app.models.bulk import among
from app.models.directory import Share, SharedFeed
from app.models.reading import WebFeed, WebItem


class Place(NamedTuple):
    """Where a row stands in a timeline. No two rows share one, so it serves as a cursor."""

    at: datetime
    stream: int
    id: int


@dataclass(frozen=True, eq=False)
class Stream:
    number: int
    feed_table_id: Any
    id: Any
    feed_id: Any
    at: Any

    def newest(
        self, session: Session, feed_ids: Collection[int], before: Place | None, count: int
    ) -> list[Place]:
        if not feed_ids:
            return []
        earlier = self._before(before)
        times = (
            select(self.at)
            .where(self.feed_id == self.feed_table_id, earlier)
            .order_by(self.at.desc())
            .limit(1)
        )

        # One seek a feed finds its newest row. Only the `count` feeds with the newest can reach the page.
        heads = select(self.feed_table_id, times.scalar_subquery()).where(
            among(session.connection(), self.feed_table_id, feed_ids)
        )
        leading = sorted(((at, id) for id, at in session.execute(heads) if at), reverse=True)
        floors = [at for at, _ in leading[count - 1 : count]]
        feeds = [id for at, id in leading if not floors or at >= floors[0]]
        # Nor can anything older than the `count`th row of a single feed get in.
        deepest = select(times.offset(count - 1).scalar_subquery()).where(
            self.feed_table_id.in_(feeds[:count])
        )
        floors += filter(None, session.scalars(deepest))

        rows = select(self.at, self.id).where(
            self.feed_id.in_(feeds), earlier, *([self.at >= max(floors)] if floors else [])
        )
        found = session.execute(rows.order_by(self.at.desc(), self.id.desc()).limit(count))
        return [Place(at, self.number, id) for at, id in found]

    def _before(self, place: Place | None) -> ColumnElement[bool]:
        if place is None:
            return true()
        if place.stream == self.number:
            return and_(self.at <= place.at, or_(self.at < place.at, self.id < place.id))
        return and_(self.at <= place.at if self.number < place.stream else self.at < place.at)


SHARES = Stream(0, SharedFeed.id, Share.id, Share.feed_id, Share.shared_at)
WEB_ITEMS = Stream(1, WebFeed.id, WebItem.id, WebItem.feed_id, WebItem.sort_at)
