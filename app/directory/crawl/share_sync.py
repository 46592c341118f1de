"""Syncing stored shares with a batch of fetched feeds, and trimming servers to their quota.

Only differences are written. Cached pages are not invalidated until the aggregate step, since nearly every
feed that gains a share also drops one.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, select, true, update
from sqlalchemy.orm import Session

from app.db.sql import among, insert_rows
from app.directory.departed_shares import delete_shares, reclaim_ids
from app.directory.dirty import SHARES_PER_WRITE, mark_articles_dirty
from app.directory.people_sync import (
    ShareTimes,
    refresh_activity,
    remove_shares,
    share_times_where,
    stored_bytes_of,
)
from app.directory.shared_feed import Item, ParsedFeed, early_drop_warning
from app.directory.state_machine import State
from app.directory.trends.articles import ShareRow, insert_articles
from app.hub import Hub
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.state import mark_changed
from app.models.timeline import Subscription, update_newest

_TRIM_TARGET = 0.95  # of the quota, so that not every batch needs a trim

_TEXT_COLUMNS = Item._fields[1:]  # the columns of `Item.text`
_StoredTimes = dict[tuple[int, int], datetime]  # by person id and article id

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FeedRead:
    """One fetched and parsed feed, ready to store."""

    feed_id: int
    url: str
    parsed: ParsedFeed
    departed: ShareTimes  # shared by all the reads of one server's task
    downloaded_at: datetime | None


class _Feed(NamedTuple):
    """A feed's stored row, with its owner's visibility and domain."""

    id: int
    xml_url: str
    warning: str | None
    person_id: int
    server_id: int
    ends_early: bool
    digest: str | None
    stored_bytes: int
    language: str | None
    topic: str | None
    visible: bool
    domain: str


def sync_shares(
    session: Session, reads: list[FeedRead], now: datetime, only: Collection[str] | None = None
) -> None:
    """Store a batch of reads, skipping any whose feed was removed or server unlisted during the fetch.

    With `only`, the reads speak for the articles with those keys, and the feeds' other shares stay.
    """
    rows = session.execute(
        select(
            SharedFeed.id, SharedFeed.xml_url, SharedFeed.warning, SharedFeed.person_id, SharedFeed.server_id
        )
        .add_columns(
            SharedFeed.ends_early,
            SharedFeed.digest,
            SharedFeed.stored_bytes,
            SharedFeed.language,
            SharedFeed.topic,
            Person.visible,
            Server.domain,
            Server.state,
        )
        .join(Person, Person.id == SharedFeed.person_id)
        .join(Server, Server.id == SharedFeed.server_id)
        .where(among(SharedFeed.id, [read.feed_id for read in reads]), Person.published)
    )
    feeds = {row.id: _Feed(*row[:-1]) for row in rows if row.state == State.LISTED}
    usable = (read for read in reads if read.feed_id in feeds and _applies(read, feeds[read.feed_id]))
    wanted = list({read.feed_id: read for read in usable}.values())  # a restore can have a feed read twice
    changed = [read for read in wanted if read.parsed.items is not None]
    scope = (
        true() if only is None else Share.article_id.in_(select(Article.id).where(among(Article.key, only)))
    )
    kept_bytes = _bytes_outside(session, scope, feeds) if only is not None else {}
    drop_warnings = _ShareSync(session, changed, feeds, now).write(scope) if changed else {}
    sizes = {
        read.feed_id: _stored_bytes(read, feeds[read.feed_id]) + kept_bytes.get(read.feed_id, 0)
        for read in wanted
    }
    if wanted:
        updates = [
            _feed_update(read, feeds[read.feed_id], drop_warnings.get(read.feed_id), now)
            | {"stored_bytes": sizes[read.feed_id]}
            for read in wanted
        ]
        session.connection().execute(update(SharedFeed).where(SharedFeed.id == bindparam("feed")), updates)
    growth = Counter[int]()
    for read in changed:
        feed = feeds[read.feed_id]
        growth[feed.server_id] += sizes[feed.id] - feed.stored_bytes
    if changes := [{"server": id, "more": more} for id, more in growth.items() if more]:
        grow = update(Server).values(stored_bytes=Server.stored_bytes + bindparam("more"))
        session.connection().execute(grow.where(Server.id == bindparam("server")), changes)


def trim_servers(hub: Hub) -> None:
    """Remove the oldest shares of every server that is over its quota. The hub's own refuses more instead."""
    quota = hub.settings.server_quota_mb * 10**6
    with hub.db.read() as session:
        over = session.execute(
            select(Server.id, Server.name, Server.stored_bytes).where(
                Server.stored_bytes > quota, ~Server.local
            )
        ).all()
    for server_id, name, stored in over:
        log.warning(
            "%s is over its quota of %s MB, so its oldest shares go", name, hub.settings.server_quota_mb
        )
        excess = stored - int(quota * _TRIM_TARGET)
        while excess > 0 and (freed := _remove_oldest(hub, server_id, excess)):
            excess -= freed


def _applies(read: FeedRead, feed: _Feed) -> bool:
    """Whether a read still matches the stored feed.

    A read without items only confirms the version that it asked about, which a restore may have replaced.
    """
    same_version = read.parsed.items is not None or read.parsed.validators.digest == feed.digest
    return same_version and feed.xml_url == read.url


def _feed_update(read: FeedRead, feed: _Feed, drop_warning: str | None, now: datetime) -> dict[str, object]:
    """The parameters that update a feed's row after a read."""
    parsed = read.parsed
    warning = (
        feed.warning
        if parsed.items is None
        else "; ".join(filter(None, (parsed.warning, drop_warning))) or None
    )
    state = {
        "read_at": now,
        "error": parsed.error,
        "warning": warning,
        "troubled": bool(parsed.error or warning),
    }
    return {
        "feed": read.feed_id,
        **parsed.validators._asdict(),
        **state,
        "downloaded_at": read.downloaded_at,
        "language": feed.language if parsed.items is None else parsed.language,
        "ends_early": feed.ends_early if parsed.items is None else parsed.ends_early,
    }


def _stored_bytes(read: FeedRead, feed: _Feed) -> int:
    if read.parsed.items is None:
        return feed.stored_bytes
    return read.parsed.stored_bytes + (feed.stored_bytes if _caught_mid_write(read.parsed, feed) else 0)


def _bytes_outside(session: Session, scope: ColumnElement[bool], feeds: dict[int, _Feed]) -> dict[int, int]:
    """The size of each feed's shares that are not in `scope`, by feed id."""
    sizes = {id: feed.stored_bytes for id, feed in feeds.items()}
    shares = select(Share.feed_id, *(getattr(Share, name) for name in Item._fields))
    for feed_id, *item in session.execute(shares.where(among(Share.feed_id, feeds), scope)):
        sizes[feed_id] -= Item._make(item).stored_bytes
    return sizes


def _caught_mid_write(parsed: ParsedFeed, feed: _Feed) -> bool:
    """Whether a file is newly truncated. That removes no shares; being truncated twice in a row does."""
    return parsed.ends_early and not feed.ends_early


class _ShareSync:
    """Diffs a batch of changed feeds against their stored shares, and writes the differences."""

    def __init__(
        self, session: Session, reads: list[FeedRead], feeds: dict[int, _Feed], now: datetime
    ) -> None:
        self._session, self._reads, self._feeds, self._now = session, reads, feeds, now
        self._connection = session.connection()
        self._people = {feeds[read.feed_id].person_id for read in reads}
        self._touched: set[int] = set()  # stored articles whose shares change
        self._article_ids = self._stored_articles()
        self._drop_warnings: dict[int, str | None] = {}

    def write(self, scope: ColumnElement[bool]) -> dict[int, str | None]:
        """Write the differences. Returns, by feed id, any warning about shares dropped too early."""
        stored_times = self._stored_times()
        times = self._earliest_times(stored_times)
        added, changed, removed = self._differences(times, scope)
        self._add_articles(added)
        if removed:
            delete_shares(self._session, among(Share.id, removed))
        if changed:
            self._connection.execute(update(Share).where(Share.id == bindparam("share")), changed)
        self._backdate(stored_times, times)
        self._insert(added)
        mark_articles_dirty(self._session, select(Article.id).where(among(Article.id, self._touched)))
        if added or self._touched:
            refresh_activity(self._session, self._people)
        return self._drop_warnings

    def _insert(self, added: list[tuple[_Feed, str, Item]]) -> None:
        former_ids = reclaim_ids(self._session, [(feed.id, key) for feed, key, _ in added])
        new, returning = [], []
        for feed, key, item in added:
            row = (feed.id, feed.person_id, self._article_ids[key], *item)
            if id := former_ids.get((feed.id, key)):
                returning.append((id, *row))
            else:
                new.append(row)
        columns = ("feed_id", "person_id", "article_id", *Item._fields)
        insert_rows(self._connection, Share, columns, new)
        insert_rows(self._connection, Share, ("id", *columns), returning)
        if added:
            update_newest(
                self._session, among(Subscription.shared_feed_id, {feed.id for feed, _, _ in added})
            )

    def _stored_articles(self) -> dict[str, int]:
        keys = {key for read in self._reads for key in read.parsed.items or ()}
        articles = select(Article.key, Article.id).where(among(Article.key, keys))
        return dict(self._connection.execute(articles).all())

    def _stored_times(self) -> _StoredTimes:
        """When these people shared these articles, through any of their feeds."""
        # The "+ 0" keeps the planner on the person's index: an article can have far more shares.
        these = among(Share.article_id + 0, self._article_ids.values())
        times = select(Share.person_id, Share.article_id, Share.shared_at)
        rows = self._connection.execute(times.where(among(Share.person_id, self._people), these))
        return {(person_id, article_id): at for person_id, article_id, at in rows}

    def _earliest_times(self, stored: _StoredTimes) -> ShareTimes:
        """One timestamp per person and article, by (person id, key). It never moves forward."""
        times: ShareTimes = {}
        first_seen: ShareTimes = {}  # used only where nothing else is known: the clock may be behind
        for read in self._reads:
            person_id, undated = self._feeds[read.feed_id].person_id, read.parsed.undated
            for key, item in (read.parsed.items or {}).items():
                pair, article_id = (person_id, key), self._article_ids.get(key, 0)
                stated = None if key in undated else item.shared_at
                known = (
                    stated,
                    times.get(pair),
                    stored.get((person_id, article_id)),
                    read.departed.get(pair),
                )
                if at := min(filter(None, known), default=None):
                    times[pair] = at
                else:
                    first_seen.setdefault(pair, item.shared_at)
        return first_seen | times

    def _differences(
        self, times: ShareTimes, scope: ColumnElement[bool]
    ) -> tuple[list[tuple[_Feed, str, Item]], list[dict[str, Any]], list[int]]:
        """Shares to add as (feed, key, item), changes of text, and ids to remove."""
        stored: dict[int, dict[int | None, Any]] = defaultdict(dict)
        feed_ids = [read.feed_id for read in self._reads]
        for row in self._session.execute(
            select(Share.__table__).where(among(Share.feed_id, feed_ids), scope)
        ):
            stored[row.feed_id][row.article_id] = row

        added, changed, removed = [], [], []
        for read in self._reads:
            feed, old = self._feeds[read.feed_id], stored[read.feed_id]
            before, items = len(old), read.parsed.items or {}
            if read.parsed.language != feed.language:  # the fallback when an article's cannot be detected
                self._touched.update(share.article_id for share in old.values())
            for key, item in items.items():
                share = old.pop(self._article_ids.get(key), None)
                if share is None:
                    at = times[feed.person_id, key]
                    added.append((feed, key, item if at == item.shared_at else item._replace(shared_at=at)))
                elif tuple(getattr(share, name) for name in _TEXT_COLUMNS) != item.text:
                    changed.append(dict(zip(_TEXT_COLUMNS, item.text, strict=True), share=share.id))
                    self._touched.add(share.article_id)
            if old and not _caught_mid_write(read.parsed, feed):
                ids = [share.id for share in old.values()]
                removed += ids
                gone = [share.shared_at for share in old.values()]
                self._drop_warnings[feed.id] = early_drop_warning(before, gone, items, self._now)
                read.departed.update(share_times_where(self._session, among(Share.id, ids)))
                self._touched.update(share.article_id for share in old.values())
        return added, changed, removed

    def _add_articles(self, added: list[tuple[_Feed, str, Item]]) -> None:
        """Insert new articles, which have no other shares to count. Note existing ones as touched."""
        new: dict[str, list[ShareRow]] = defaultdict(list)
        languages = {read.feed_id: read.parsed.language for read in self._reads}
        for feed, key, item in added:
            if key in self._article_ids:
                self._touched.add(self._article_ids[key])
            else:
                sharer = feed.person_id, feed.server_id, feed.domain, feed.visible
                metadata = feed.topic, item.topics, languages[feed.id], item.details
                new[key].append(ShareRow(*sharer, item.shared_at, item.article_text, *metadata))
        if new:
            self._article_ids |= insert_articles(self._session, new)

    def _backdate(self, stored: _StoredTimes, times: ShareTimes) -> None:
        """Backdate stored shares for which an earlier time has been found."""
        moves: list[dict[str, Any]] = [
            {"person": person_id, "article": self._article_ids[key], "shared_at": at}
            for (person_id, key), at in times.items()
            if at < stored.get((person_id, self._article_ids[key]), at)
        ]
        if moves:
            pair = (Share.person_id == bindparam("person"), Share.article_id == bindparam("article"))
            self._connection.execute(update(Share).where(*pair), moves)
            self._touched.update(move["article"] for move in moves)


def _remove_oldest(hub: Hub, server_id: int, excess: int) -> int:
    """Remove one batch of a server's oldest shares, up to about `excess` bytes. Returns the bytes freed."""
    with hub.db.read() as session:  # the slow part, which needs no lock
        share_ids = select(Share.id).join(SharedFeed).where(SharedFeed.server_id == server_id)
        oldest = session.scalars(share_ids.order_by(Share.shared_at, Share.id).limit(SHARES_PER_WRITE)).all()
    with hub.db.write() as session:
        connection, ids, freed = session.connection(), [], Counter[int]()
        shares = select(Share.id, Share.feed_id, *(getattr(Share, name) for name in Item._fields))
        total = 0
        for id, feed_id, *item in connection.execute(
            shares.where(among(Share.id, oldest)).order_by(Share.shared_at, Share.id)
        ).all():
            ids.append(id)
            size = Item._make(item).stored_bytes
            freed[feed_id] += size
            if (total := total + size) >= excess:
                break
        remove_shares(session, among(Share.id, ids))
        if freed:
            shrink = update(SharedFeed).where(SharedFeed.id == bindparam("feed"))
            changes = [{"feed": feed_id, "freed": size} for feed_id, size in freed.items()]
            connection.execute(
                shrink.values(stored_bytes=SharedFeed.stored_bytes - bindparam("freed")), changes
            )
        server = update(Server).where(Server.id == server_id)
        connection.execute(
            server.values(stored_bytes=stored_bytes_of(session, server_id), trimmed_at=hub.now())
        )
        mark_changed(session)
    return total
