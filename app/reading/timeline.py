"""One account's timeline: web feeds' items and listed people's shares, newest first, one card a story."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import claimed_feeds, share_card
from app.directory.visibility import is_visible, load_hidden
from app.hub import Hub
from app.models.base import EPOCH, MILLISECOND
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
        follows = _follows(session, user_id, follow_id, folder)
        claimed = claimed_feeds(session, (url for _, _, url in follows))
        # Each maps a feed's id to the follow's.
        self._web = {feed_id: id for id, feed_id, url in follows if url not in claimed}
        self._shared = {shared_id: id for id, _, url in follows if (shared_id := claimed.get(url))}
        self._first: dict[str, Place] = {}  # where each story met so far first appeared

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
        """In the same order, less what is hidden or has expired."""
        rows = {row.place: row for row in (*self._web_rows(places), *self._shared_rows(places))}
        return [row for place in places if (row := rows.get(place)) and not is_hidden(row.card, self._hidden)]

    def _web_rows(self, places: list[Place]) -> Iterator[_Row]:
        if wanted := {place.id: place for place in places if place.stream == WEB_ITEMS.number}:
            for item in self._session.scalars(select(WebItem).where(WebItem.id.in_(wanted), self._current)):
                yield _Row(wanted[item.id], item.story, self._web[item.feed_id], item.card, item.read_from)

    def _shared_rows(self, places: list[Place]) -> Iterator[_Row]:
        if wanted := {place.id: place for place in places if place.stream == SHARES.number}:
            shares = select(Share, Article.key).join(Article).where(Share.id.in_(wanted))
            for share, key in self._session.execute(shares):
                yield _Row(wanted[share.id], key, self._shared[share.feed_id], share_card(share, key), None)

    def _first_of_each_story(self, rows: list[_Row]) -> list[_Row]:
        """A story stands where it first appeared: it is on one page only and re-shares do not move it."""
        stories = {row.story for row in rows} - self._first.keys()
        items = select(WebItem.story).where(WebItem.story.in_(stories), self._current)
        shares = select(Article.key).join_from(Article, Share).where(Article.key.in_(stories))
        for stream, copies, feeds in ((WEB_ITEMS, items, self._web), (SHARES, shares, self._shared)):
            for story, place in stream.earliest(self._session, feeds, copies).items():
                self._first[story] = min(place, self._first.get(story, place))
        return [row for row in rows if self._first[row.story] == row.place]


def _follows(
    session: Session, user_id: int, follow_id: int | None, folder: list[str] | None
) -> Sequence[tuple[int, int, str]]:
    """(id, feed id, address) of the follows that pass the filters."""
    theirs = select(Follow.id, Follow.feed_id, WebFeed.url).join(WebFeed).where(Follow.user_id == user_id)
    if follow_id is not None:
        theirs = theirs.where(Follow.id == follow_id)
    if not folder:
        return session.connection().execute(theirs).all()
    filed = session.connection().execute(theirs.add_columns(Follow.folder))
    return [(id, feed_id, url) for id, feed_id, url, path in filed if path[: len(folder)] == folder]
