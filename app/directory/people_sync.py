"""Syncing a server's stored people and feeds with its roster, writing only what differs.

The sync is one transaction, so visitors see either the old roster or the new one. Slow work runs in short
transactions instead: beforehand in `registration.store.stage_roster`, and afterwards through the `dirty`
queues.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, bindparam, delete, func, insert, literal, select, update
from sqlalchemy.orm import Session

from app.db.base import EPOCH, Instant
from app.db.sql import among
from app.directory.departed_shares import delete_shares
from app.directory.dirty import FORCE_REFETCH, mark_articles_dirty, mark_people_dirty
from app.directory.search_terms import person_terms, sort_key
from app.directory.shapes import person_shape
from app.directory.topics import feed_topic, is_topic_in, topic_key
from app.directory.visibility import Hidden, load_hidden
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.protocol.documents import PERSON_COLUMNS, FeedEntry, PersonEntry
from app.protocol.json_types import to_json

# When each (person id, articleKey) was shared, for shares that were just removed. An article that turns
# up in another of the person's feeds during the same crawl keeps its timestamp.
ShareTimes = dict[tuple[int, str], datetime]

_FEED_TEXT_COLUMNS = ("title", "description", "html_url", "hidden")
_FEED_COLUMNS = ("position", "xml_url", *_FEED_TEXT_COLUMNS, "topic")
_MAX_INLINE_DELETES = 300


@dataclass
class RosterEntry:
    """A person from a roster, with lazily computed values derived from them."""

    server: str
    person: PersonEntry
    feeds_staged: bool = False  # staging has already written their feeds' rows

    @cached_property
    def json(self) -> str:
        return to_json(person_shape(self.server, self.person))

    @cached_property
    def terms(self) -> str:
        return person_terms(self.server, self.person, self.person.feeds)

    @cached_property
    def profile(self) -> dict[str, Any]:
        """The columns of their `people` row that come from the roster."""
        person = self.person
        return {name: getattr(person, name) for name in PERSON_COLUMNS} | {
            "sort_name": sort_key(person.display_name) or person.handle,
            "terms": self.terms,
            "public_json": self.json,
        }

    def precompute(self) -> int:
        """Compute every cached value ahead of the write lock. Returns the length of the JSON."""
        return len(self.profile["public_json"])


def sync_people(
    session: Session,
    server: Server,
    entries: Sequence[RosterEntry],
    in_doubt: bool = False,
    only: str | None = None,
) -> ShareTimes:
    """Add, update and remove a server's people to match `entries`. Returns the removed shares' times.

    Set `in_doubt` if another roster was partly staged, so other columns may differ where the JSON does not.
    With `only`, the entries stand for that one handle, and everyone else is left alone.
    """
    connection = session.connection()
    rows = select(Person.handle, Person.id, Person.public_json, Person.published, Person.active_at)
    rows = rows.where(Person.handle == only) if only else rows
    bytes_before = stored_bytes_of(session, server.id, only) if only else 0
    stored = {row.handle: row for row in connection.execute(rows.where(Person.server_id == server.id))}
    added, changed, staged = [], {}, []
    for entry in entries:
        row = stored.pop(entry.person.handle, None)
        if row is None:
            added.append(entry)
            continue
        if in_doubt or row.public_json != entry.json:
            changed[row.id] = entry
        if not row.published:
            staged.append(row.id)

    _remove_people(
        session, [row.id for row in stored.values()], any(row.active_at > EPOCH for row in stored.values())
    )
    connection.execute(update(Person).where(among(Person.id, staged)).values(published=True))
    if profiles := [each.profile | {"person": id} for id, each in changed.items()]:
        connection.execute(update(Person).where(Person.id == bindparam("person")), profiles)
    insert_people(session, server.id, added, published=True)
    unstaged = {id: entry for id, entry in changed.items() if in_doubt or not entry.feeds_staged}
    departed = sync_listed_feeds(session, server.id, unstaged)
    mark_people_dirty(session, changed)
    if only:
        server.stored_bytes = Server.stored_bytes + (stored_bytes_of(session, server.id, only) - bytes_before)
        session.flush()
    elif stored or changed or staged:
        server.stored_bytes = stored_bytes_of(session, server.id)
    return departed


def insert_people(session: Session, server_id: int, entries: Sequence[RosterEntry], published: bool) -> None:
    if not entries:
        return
    rows = [entry.profile for entry in entries]
    add = insert(Person).values(server_id=server_id, published=published).returning(Person.handle, Person.id)
    ids = dict(session.connection().execute(add, rows).all())
    hidden = load_hidden(session)
    feeds = [
        (ids[entry.person.handle], feed.basename, *_feed_values(entry.person, position, feed, hidden))
        for entry in entries
        for position, feed in enumerate(entry.person.feeds)
    ]
    _insert_feeds(session, server_id, feeds)


def erase_people(session: Session, server: Server) -> None:
    """Remove a server's people, feeds and shares, and the validators of its documents."""
    people = session.execute(select(Person.id, Person.active_at).where(Person.server_id == server.id)).all()
    _remove_people(session, [id for id, _ in people], any(active_at > EPOCH for _, active_at in people))
    server.validators, server.warnings = {}, {}
    server.staging_token = server.trimmed_at = None
    server.roster_size = server.stored_bytes = 0


def stored_bytes_of(session: Session, server_id: int, only: str | None = None) -> int:
    total = select(func.sum(SharedFeed.stored_bytes)).join(Person, Person.id == SharedFeed.person_id)
    whose = (
        (Person.server_id == server_id, Person.handle == only)
        if only
        else (SharedFeed.server_id == server_id,)
    )
    return int(session.scalar(total.where(*whose, Person.published)) or 0)


def share_times_where(session: Session, shares: ColumnElement[bool]) -> ShareTimes:
    """The matching shares' times, by article key: an article that is deleted may return under another id."""
    rows = session.execute(select(Share.person_id, Article.key, Share.shared_at).join(Article).where(shares))
    return {(person_id, key): at for person_id, key, at in rows}


def remove_shares(session: Session, shares: ColumnElement[bool]) -> ShareTimes:
    """Delete the matching shares and mark their articles dirty. Returns their times."""
    departed = share_times_where(session, shares)
    mark_articles_dirty(session, select(Share.article_id).where(shares))
    delete_shares(session, shares)
    refresh_activity(session, {person_id for person_id, _ in departed})
    return departed


def refresh_activity(session: Session, person_ids: Collection[int]) -> None:
    """Set each person's `active_at` to their newest share, and mark them dirty."""
    newest = select(func.max(Share.shared_at)).where(Share.person_id == Person.id).scalar_subquery()
    change = update(Person).values(active_at=func.coalesce(newest, literal(EPOCH, Instant)))
    connection = session.connection()
    connection.execute(change.where(among(Person.id, person_ids)))
    mark_people_dirty(session, person_ids)


def sync_listed_feeds(session: Session, server_id: int, entries: dict[int, RosterEntry]) -> ShareTimes:
    """Sync the feeds of `entries`, which are keyed by person id. Returns the removed shares' times."""
    if not entries:
        return {}
    connection = session.connection()
    columns = select(
        SharedFeed.id,
        SharedFeed.person_id,
        SharedFeed.basename,
        *(getattr(SharedFeed, name) for name in _FEED_COLUMNS),
    )
    rows = connection.execute(columns.where(among(SharedFeed.person_id, entries)))
    stored = {(row[1], row[2]): row for row in rows}
    added, changed, moved, topic_changed = [], [], [], []
    hidden = load_hidden(session)
    for person_id, entry in entries.items():
        for position, feed in enumerate(entry.person.feeds):
            row = stored.pop((person_id, feed.basename), None)
            values = _feed_values(entry.person, position, feed, hidden)
            if row is None:
                added.append((person_id, feed.basename, *values))
            elif row[3:] != values:
                changed.append(dict(zip(_FEED_COLUMNS, values, strict=True), feed=row.id))
                if row.xml_url != feed.xml_url:
                    moved.append(row.id)
                if row.topic != values[-1]:
                    topic_changed.append(person_id)

    departed: ShareTimes = {}
    if gone := [row.id for row in stored.values()]:
        departed = remove_shares(session, among(Share.feed_id, gone))
        connection.execute(delete(SharedFeed).where(among(SharedFeed.id, gone)))
    if changed:
        connection.execute(update(SharedFeed).where(SharedFeed.id == bindparam("feed")), changed)
    connection.execute(update(SharedFeed).where(among(SharedFeed.id, moved)).values(FORCE_REFETCH))
    with_shares = update(Person).where(among(Person.id, topic_changed), Person.active_at > EPOCH)
    connection.execute(with_shares.values(dirty=True))
    _insert_feeds(session, server_id, added)
    return departed


def rewrite_topic_feeds(session: Session, key: str) -> set[int]:
    """Rewrite the text of a topic's feeds after it is hidden or unhidden. Returns their servers' ids."""
    connection, hidden = session.connection(), load_hidden(session)
    names = connection.scalars(select(SharedFeed.topic).where(SharedFeed.topic.is_not(None)).distinct())
    spellings = [name for name in names if name and topic_key(name) == key]
    feeds = (
        select(
            SharedFeed.id, SharedFeed.server_id, SharedFeed.basename, SharedFeed.xml_url, Person.public_json
        )
        .join(Person, Person.id == SharedFeed.person_id)
        .where(among(SharedFeed.topic, spellings))
    )
    changed, servers = [], set()
    for id, server_id, basename, url, stored in connection.execute(feeds):
        person = msgspec.json.decode(stored, type=PersonEntry)
        # A feed that is staged ahead of its roster is not in the person's JSON yet.
        staged = FeedEntry(basename=basename, title=basename, xml_url=url)
        feed = next((each for each in person.feeds if each.basename == basename), staged)
        text = _feed_text(person.display_name, feed, key in hidden.topics)
        changed.append(dict(zip(_FEED_TEXT_COLUMNS, text, strict=True), feed=id))
        servers.add(server_id)
    if changed:
        connection.execute(update(SharedFeed).where(SharedFeed.id == bindparam("feed")), changed)
    return servers


def _insert_feeds(session: Session, server_id: int, feeds: list[tuple[Any, ...]]) -> None:
    """Insert feeds given as (person id, basename, *`_FEED_COLUMNS`)."""
    if rows := [dict(zip(("person_id", "basename", *_FEED_COLUMNS), feed, strict=True)) for feed in feeds]:
        session.connection().execute(insert(SharedFeed).values(server_id=server_id), rows)


def _feed_values(person: PersonEntry, position: int, feed: FeedEntry, hidden: Hidden) -> tuple[Any, ...]:
    topic = feed_topic(feed.basename, feed.title, person.handle, person.display_name)
    return (
        position,
        feed.xml_url,
        *_feed_text(person.display_name, feed, is_topic_in(topic, hidden.topics)),
        topic,
    )


def _feed_text(owner: str, feed: FeedEntry, is_hidden: bool) -> tuple[Any, ...]:
    """The values of `_FEED_TEXT_COLUMNS`. A hidden topic's name is left out, so that no query can leak it."""
    if is_hidden:
        return f"{owner} · shares", None, None, True
    return feed.title, feed.description, feed.html_url, False


def _remove_people(session: Session, ids: list[int], any_shares: bool) -> None:
    """Delete people at once if that is cheap, or else unpublish them for the dirty queue to delete."""
    connection = session.connection()
    mark_people_dirty(session, ids)
    if any_shares or len(ids) > _MAX_INLINE_DELETES:
        leaving = update(Person).values(published=False, dirty=True)
        connection.execute(leaving.where(among(Person.id, ids)))
    elif ids:
        connection.execute(delete(Person).where(among(Person.id, ids)))
