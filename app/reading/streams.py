"""Merging many feeds' rows, newest first, while touching only the few that can reach the page."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, and_, func, or_, select, true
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
        of_one_feed = select(self.at).where(self.feed_id == self.feed_table_id, earlier)
        newest = of_one_feed.order_by(self.at.desc()).limit(1)

        # One seek a feed finds its newest row. Only the `count` feeds with the newest can reach the page.
        heads = (
            select(self.feed_table_id.label("id"), newest.scalar_subquery().label("at"))
            .where(among(session.connection(), self.feed_table_id, feed_ids))
            .cte()
            .prefix_with("MATERIALIZED")  # or each seek is made again wherever `at` is named
        )
        last_place = select(heads.c.at).where(heads.c.at.is_not(None)).order_by(heads.c.at.desc())
        floor = func.coalesce(last_place.offset(count - 1).limit(1).scalar_subquery(), heads.c.at)
        leading = session.execute(select(heads).where(heads.c.at >= floor).order_by(heads.c.at.desc())).all()
        feeds = [head.id for head in leading]
        floors = [leading[-1].at] if len(leading) >= count else []
        # Nor can anything older than the `count`th row of a single feed get in.
        deepest = select(newest.offset(count - 1).scalar_subquery())
        floors += filter(None, session.scalars(deepest.where(self.feed_table_id.in_(feeds[:count]))))

        rows = select(self.at, self.id).where(self.feed_id.in_(feeds), earlier)
        if floors:
            rows = rows.where(self.at >= max(floors))
        found = session.execute(rows.order_by(self.at.desc(), self.id.desc()).limit(count))
        return [Place(at, self.number, id) for at, id in found]

    def earliest(self, session: Session, feed_ids: Collection[int], copies: Select[str]) -> dict[str, Place]:
        """The first place in these feeds of each story. `copies` selects the story of each of its rows."""
        if not feed_ids:
            return {}
        turn = func.row_number().over(partition_by=copies.selected_columns[0], order_by=(self.at, self.id))
        # The "+ 0" keeps the planner on the story's index, rather than on every followed feed's.
        followed = among(session.connection(), self.feed_id + 0, feed_ids)
        numbered = copies.add_columns(self.at, self.id, turn.label("turn")).where(followed).subquery()
        firsts = session.execute(select(numbered).where(numbered.c.turn == 1))
        return {story: Place(at, self.number, id) for story, at, id, _ in firsts}

    def _before(self, place: Place | None) -> ColumnElement[bool]:
        if place is None:
            return true()
        if place.stream == self.number:
            return and_(self.at <= place.at, or_(self.at < place.at, self.id < place.id))
        return and_(self.at <= place.at if self.number < place.stream else self.at < place.at)


SHARES = Stream(0, SharedFeed.id, Share.id, Share.feed_id, Share.shared_at)
WEB_ITEMS = Stream(1, WebFeed.id, WebItem.id, WebItem.feed_id, WebItem.sort_at)
