"""One account's timeline: web feeds' items and listed people's shares, newest first, one card a story."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import claimed_feeds, share_card
from app.directory.visibility import is_visible, load_hidden
from app.hub import Hub
from app.models.base import EPOCH, MILLISECOND
from app.models.bulk import among
from app.models.directory import Article, Share
from app.models.reading import Follow, WebFeed, WebItem
from app.protocol.fields import JsonObject, present
from app.reading.errors import Fault, ReadingError
from app.reading.followed import Followed, describe_by_id
from app.reading.previews import is_hidden, official_mark
from app.reading.streams import SHARES, WEB_ITEMS, Place

DEFAULT_ITEMS, MAX_ITEMS = 30, 100
_MOST_ROUNDS = 10  # past this many stretches of hidden or expired rows, a short page is returned


@dataclass(frozen=True)
class Entry:
    place: Place
    card: JsonObject
    source: Followed
    official: JsonObject | None
    people_count: int  # how many on the network shared it

    def shape(self) -> JsonObject:
        feed = {"id": self.source.id, "feedUrl": self.source.url, "title": self.source.title}
        return self.card | present(feed=feed, official=self.official, peopleCount=self.people_count or None)


class TimelinePage(NamedTuple):
    entries: list[Entry]
    cursor: str | None


class _Row(NamedTuple):
    place: Place
    story: str
    follow_id: int
    card: JsonObject
    read_from: str | None


def read_timeline(
    hub: Hub,
    user_id: int,
    limit: int = DEFAULT_ITEMS,
    cursor: str | None = None,
    follow_id: int | None = None,
    folder: list[str] | None = None,
) -> TimelinePage:
    before, limit = _place(cursor) if cursor else None, min(max(limit, 1), MAX_ITEMS)
    with hub.db.read() as session:
        rows, last = _Timeline(session, user_id, follow_id, folder, hub.now()).page(before, limit)
        sources = describe_by_id(session, user_id, (row.follow_id for row in rows))
        keys = {row.card["articleKey"] for row in rows if "articleKey" in row.card}
        shared = select(Article.key, Article.people_count).where(Article.key.in_(keys), is_visible(Article))
        counts = dict(session.execute(shared).all())
    entries = [
        Entry(
            place=row.place,
            card=row.card,
            source=sources[row.follow_id],
            official=official_mark(row.read_from, hub.settings.official_domains) if row.read_from else None,
            people_count=counts.get(row.card.get("articleKey", ""), 0),
        )
        for row in rows
    ]
    return TimelinePage(
        entries, f"{(last.at - EPOCH) // MILLISECOND}-{last.stream}-{last.id}" if last else None
    )


def _place(cursor: str) -> Place:
    match = re.fullmatch(r"([0-9]{1,14})-([01])-([0-9]{1,18})", cursor)
    if match is None:
        raise ReadingError(
            Fault.BAD_REQUEST, "That is not a cursor. Pass the one from the previous page as it is."
        )
    return Place(EPOCH + int(match[1]) * MILLISECOND, int(match[2]), int(match[3]))


class _Timeline:
    def __init__(
        self, session: Session, user_id: int, follow_id: int | None, folder: list[str] | None, now: datetime
    ) -> None:
        self._session, self._hidden = session, load_hidden(session)
        self._current = or_(WebItem.expires_at.is_(None), WebItem.expires_at > now)
        theirs = select(Follow.id, Follow.feed_id, WebFeed.url).join(WebFeed).where(Follow.user_id == user_id)
        follows = session.execute(theirs.add_columns(Follow.folder) if folder else theirs).all()
        follows = [
            row
            for row in follows
            if follow_id in (None, row[0]) and (not folder or row[3][: len(folder)] == folder)
        ]
        claimed = claimed_feeds(session, (row[2] for row in follows))
        # Each maps a feed's id to the follow's.
        self._web = {feed_id: id for id, feed_id, url, *_ in follows if url not in claimed}
        self._shared = {shared_id: id for id, _, url, *_ in follows if (shared_id := claimed.get(url))}

    def page(self, before: Place | None, limit: int) -> tuple[list[_Row], Place | None]:
        """The rows, and the place to go on from if there may be more."""
        rows: list[_Row] = []
        count = limit + 10
        for _ in range(_MOST_ROUNDS):
            places = SHARES.newest(self._session, self._shared, before, count)
            places += WEB_ITEMS.newest(self._session, self._web, before, count)
            places = sorted(places, reverse=True)[:count]
            rows += self._first_of_each_story(self._load(places))
            if len(rows) > limit:
                return rows[:limit], rows[limit - 1].place
            if len(places) < count:
                return rows, None
            before, count = places[-1], min(count * 2, 1000)
        return rows, before

    def _load(self, places: list[Place]) -> list[_Row]:
        ids = {
            stream: [place.id for place in places if place.stream == stream.number]
            for stream in (SHARES, WEB_ITEMS)
        }
        items = self._session.scalars(select(WebItem).where(WebItem.id.in_(ids[WEB_ITEMS]), self._current))
        rows = [
            _Row(
                Place(item.sort_at, WEB_ITEMS.number, item.id),
                item.story,
                self._web[item.feed_id],
                item.card,
                item.read_from,
            )
            for item in items
        ]
        shares = self._session.execute(
            select(Share, Article.key).join(Article).where(Share.id.in_(ids[SHARES]))
        )
        rows += [
            _Row(
                Place(share.shared_at, SHARES.number, share.id),
                key,
                self._shared[share.feed_id],
                share_card(share, key),
                None,
            )
            for share, key in shares
        ]
        return sorted(
            (row for row in rows if not is_hidden(row.card, self._hidden)),
            key=lambda row: row.place,
            reverse=True,
        )

    def _first_of_each_story(self, rows: list[_Row]) -> list[_Row]:
        """A story stands where it first appeared: it is on one page only and re-shares do not move it."""
        stories = {row.story for row in rows}
        # The "+ 0" keeps the planner on the story's index, rather than on every followed feed's.
        items = select(WebItem.story, WebItem.sort_at, WebItem.id).where(
            WebItem.story.in_(stories), self._current
        )
        shares = select(Article.key, Share.shared_at, Share.id).join(Article).where(Article.key.in_(stories))
        first: dict[str, Place] = {}
        for stream, copies, feeds in ((WEB_ITEMS, items, self._web), (SHARES, shares, self._shared)):
            if feeds:
                followed = among(self._session.connection(), stream.feed_id + 0, feeds)
                for story, at, id in self._session.execute(copies.where(followed)):
                    place = Place(at, stream.number, id)
                    first[story] = min(place, first.get(story, place))
        return [row for row in rows if first[row.story] == row.place]
