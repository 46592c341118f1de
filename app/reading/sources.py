"""Resolving an account's follows to feeds. Each process caches the result for recent accounts."""

import json
import secrets
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from sqlalchemy import Row, and_, bindparam, select, update
from sqlalchemy.orm import Session

from app.directory.visibility import is_visible
from app.models.base import EPOCH, MILLISECOND
from app.models.directory import Document, Person, Server, SharedFeed
from app.models.in_list import among
from app.models.reading import Follow, Reader
from app.reading.streams import SHARES, STREAMS, WEB_ITEMS, Head, Viewer

MAX_FOLLOWS = 2000
# A feed that a followed person added later has no row, and is listed as this plus the feed's own id.
LATER_FEEDS = 10**12

_MAX_CACHED = 40_000  # sources, of all accounts together


@dataclass(frozen=True, slots=True)
class Source:
    """One line of an account's list of feeds."""

    id: int
    follow: Any  # its row of `follows`, or its person's if it has none
    stream: int
    feed_id: int | None  # None while a person's feed is not in the directory
    person_id: int | None
    basename: str | None
    since_follow: int  # the id of the follow that brought it in
    with_person: bool = False  # the account follows its person too

    @property
    def mark(self) -> int:
        """Whatever is beyond this id is new, unless it has been seen."""
        mark: int = max(self.follow.backlog_through, self.follow.seen_through)
        return mark

    @property
    def has_row(self) -> bool:
        return bool(self.follow.basename == self.basename)


class Selection:
    """Some of an account's sources, by stream and feed id."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.feeds: tuple[dict[int, Source], ...] = tuple({} for _ in STREAMS)
        for source in sources:
            if source.feed_id is not None:
                self.feeds[source.stream][source.feed_id] = source

    @cached_property
    def feed_ids(self) -> list[str]:
        """For `Stream.repeats`."""
        return [json.dumps(list(feeds)) for feeds in self.feeds]

    @cached_property
    def person_ids(self) -> set[int]:
        return {source.person_id for source in self.feeds[SHARES.number].values() if source.person_id}

    @cached_property
    def owners(self) -> tuple[str, str]:
        """For `Stream.copies`."""
        return json.dumps(list(self.person_ids)), self.feed_ids[WEB_ITEMS.number]


class _Heads(NamedTuple):
    through: int
    newest_first: dict[int, Head]


class Sources:
    def __init__(self, listed: list[Source], people: Sequence[Any]) -> None:
        self.by_id = {source.id: source for source in listed}
        self.people = {(row.server, row.handle): row for row in people}  # the follows of whole people
        self.last_follow = max((source.since_follow for source in listed), default=0)
        self.all = Selection(listed)
        self.memo: tuple[object, Any] = None, None  # a cache key, and the counts of what is new
        self._heads = [_Heads(0, {}) for _ in STREAMS]

    def viewer(self, now: datetime) -> Viewer:
        return Viewer((now - EPOCH) // MILLISECOND, self._histories)

    @cached_property
    def _histories(self) -> str:
        return json.dumps([key for source in self.by_id.values() for key in source.follow.histories])

    @cached_property
    def unmuted(self) -> Selection:
        return Selection(source for source in self.by_id.values() if not source.follow.muted)

    @cached_property
    def folders(self) -> list[list[str]]:
        """Every folder that holds a follow, or holds a folder that does, in order."""
        paths = {tuple(source.follow.folder) for source in self.by_id.values()}
        folders = {path[:depth] for path in paths for depth in range(1, len(path) + 1)}
        return sorted(map(list, folders), key=lambda path: [name.casefold() for name in path])

    def select(self, follow_id: int | None = None, folder: list[str] | None = None) -> Selection:
        """A muted feed is left out only of Everything."""
        if follow_id is None and not folder:
            return self.unmuted
        chosen = self.by_id.values() if follow_id is None else filter(None, [self.by_id.get(follow_id)])
        return Selection(each for each in chosen if not folder or each.follow.folder[: len(folder)] == folder)

    def heads(self, session: Session, stream: int, through: int) -> dict[int, Head]:
        """By feed id, newest first. Only what has arrived since the last call is looked at."""
        known, feeds = self._heads[stream], self.all.feeds[stream]
        if feeds and through > known.through:
            heads = known.newest_first
            if risen := STREAMS[stream].heads(session, feeds, known.through, through):
                heads = heads | {
                    id: Head(max(head.at, heads.get(id, head).at), head.id) for id, head in risen.items()
                }
                heads = dict(sorted(heads.items(), key=lambda pair: pair[1], reverse=True))
            known = self._heads[stream] = _Heads(through, heads)
        return known.newest_first


_cache: OrderedDict[int, tuple[object, Sources]] = OrderedDict()
_cache_lock = threading.Lock()
# The list of people changes whenever anyone's feeds or visibility do.
_STAMP = (
    select(Reader.follows_revision, Document.updated_at)
    .join(Document, Document.name == "people")
    .where(Reader.user_id == bindparam("user"))
)


def sources_of(session: Session, user_id: int) -> Sources:
    stamp = session.connection().execute(_STAMP, {"user": user_id}).first()
    with _cache_lock:
        known, sources = _cache.get(user_id, (None, None))
        if sources and known == stamp:
            _cache.move_to_end(user_id)
            return sources
    sources = resolve(session, user_id)
    with _cache_lock:
        _cache.pop(user_id, None)
        _cache[user_id] = stamp, sources
        total = sum(len(each.by_id) + 10 for _, each in _cache.values())
        while total > _MAX_CACHED:
            total -= len(_cache.popitem(last=False)[1][1].by_id) + 10
    return sources


def follows_changed(session: Session, user_ids: Iterable[int]) -> None:
    """Call in every transaction that changes follows."""
    connection, revision, wanted = session.connection(), secrets.randbits(60), set(user_ids)
    change = update(Reader).where(among(Reader.user_id, wanted)).values(follows_revision=revision)
    for user_id in wanted - set(connection.scalars(change.returning(Reader.user_id))):
        session.add(Reader(user_id=user_id, follows_revision=revision, seen_revision=revision))
    session.flush()


def change_follows(session: Session, of_feed: int, **values: int | None) -> None:
    session.flush()
    change = update(Follow).where(Follow.feed_id == of_feed).values(values).returning(Follow.user_id)
    follows_changed(session, session.connection().scalars(change).all())


def resolve(session: Session, user_id: int) -> Sources:
    """Without the cache, for a transaction that changes follows."""
    session.flush()
    rows = (
        session.connection()
        .execute(select(Follow.__table__).where(Follow.user_id == user_id).order_by(Follow.id))
        .all()
    )
    listed = [
        Source(row.id, row, WEB_ITEMS.number, row.feed_id, None, None, row.id)
        for row in rows
        if not row.server
    ]
    named: dict[tuple[str, str], dict[str | None, Row[Any]]] = defaultdict(dict)
    for row in rows:
        if row.server:
            named[row.server, row.handle][row.basename] = row
    in_directory, later = _their_feeds(session, user_id) if named else {}, list[Source]()
    for person, follows in named.items():
        for source in _of_person(follows, in_directory.get(person, {})):
            (listed if source.has_row else later).append(source)
    people = [row for row in rows if row.server and row.basename is None]
    return Sources(listed + later[: max(MAX_FOLLOWS - len(listed), 0)], people)


def _of_person(follows: dict[str | None, Row[Any]], feeds: dict[str, tuple[int, int]]) -> Iterator[Source]:
    whole = follows.get(None)
    for basename, row in follows.items():
        if basename is not None and not row.excluded:
            feed_id, person_id = feeds.get(basename, (None, None))
            since = whole.id if whole and row.listed_as else row.id
            yield Source(
                row.listed_as or row.id, row, SHARES.number, feed_id, person_id, basename, since, bool(whole)
            )
    for basename, (feed_id, person_id) in feeds.items():
        if whole and basename not in follows:
            yield Source(
                LATER_FEEDS + feed_id, whole, SHARES.number, feed_id, person_id, basename, whole.id, True
            )


def _their_feeds(session: Session, user_id: int) -> dict[tuple[str, str], dict[str, tuple[int, int]]]:
    """By server and handle, and then by basename: the ids of the feed and its visible person."""
    feeds = (
        select(Follow.server, Follow.handle, SharedFeed.basename, SharedFeed.id, Person.id)
        .join_from(Follow, Server, Server.name == Follow.server)
        .join(Person, and_(Person.server_id == Server.id, Person.handle == Follow.handle))
        .join(SharedFeed, SharedFeed.person_id == Person.id)
        .where(Follow.user_id == user_id, is_visible(Person))
    )
    found: dict[tuple[str, str], dict[str, tuple[int, int]]] = defaultdict(dict)
    own_rows = feeds.where(SharedFeed.basename == Follow.basename)
    # The oldest first, so that those that are past the limit stay the same ones.
    of_people = feeds.where(Follow.basename.is_(None)).order_by(SharedFeed.id).limit(3 * MAX_FOLLOWS)
    for statement in (own_rows, of_people):
        for server, handle, basename, feed_id, person_id in session.connection().execute(statement):
            found[str(server), str(handle)][basename] = feed_id, person_id
    return found
