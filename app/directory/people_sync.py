"""Making a server's stored people and feeds match its roster, writing only what differs.

That takes one transaction, so visitors see all of the old people or all of the new. What would make it long
is done in short ones: before it by `registration.staging`, and after it by `unsettled`.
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
from app.directory.dirty import UNREAD, mark_articles_dirty, mark_people_dirty
from app.directory.search_terms import person_terms, sort_key
from app.directory.shapes import person_shape
from app.directory.topics import feed_topic, is_one_of, topic_key
from app.directory.visibility import Hidden, load_hidden
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.protocol.documents import PERSON_COLUMNS, FeedEntry, PersonEntry
from app.protocol.json_types import to_json

# When each (person id, articleKey) was shared, for shares that were just removed. An article that turns
# up in another of the person's feeds during the same crawl has stayed shared, and keeps its time.
ShareTimes = dict[tuple[int, str], datetime]

_FEED_WORDING = ("title", "description", "html_url", "hidden")
_FEED = ("position", "xml_url", *_FEED_WORDING, "topic")
_ERASED_AT_ONCE = 300


@dataclass
class Entry:
    """A person of a roster, with values derived from them, each computed on first use."""

    server: str
    person: PersonEntry
    feeds_staged: bool = False  # their feeds' rows are written already

    @cached_property
    def json(self) -> str:
        return to_json(person_shape(self.server, self.person))

    @cached_property
    def terms(self) -> str:
        return person_terms(self.server, self.person, self.person.feeds)

    @cached_property
    def profile(self) -> dict[str, Any]:
        """Their row of `people`, as far as the roster decides it."""
        person = self.person
        return {name: getattr(person, name) for name in PERSON_COLUMNS} | {
            "sort_name": sort_key(person.display_name) or person.handle,
            "terms": self.terms,
            "public_json": self.json,
        }

    def derive(self) -> int:
        """Compute every value now, while no lock is held. Returns the length of the JSON."""
        return len(self.profile["public_json"])


def sync_people(
    session: Session, server: Server, entries: Sequence[Entry], in_doubt: bool = False
) -> ShareTimes:
    """`in_doubt`: another roster was partly staged, so other columns may differ where the JSON does not."""
    connection = session.connection()
    rows = select(Person.handle, Person.id, Person.public_json, Person.published, Person.active_at)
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
    if stored or changed or staged:
        server.stored_bytes = stored_bytes_of(session, server.id)
    return departed


def insert_people(session: Session, server_id: int, entries: Sequence[Entry], published: bool) -> None:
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
    theirs = session.execute(select(Person.id, Person.active_at).where(Person.server_id == server.id)).all()
    _remove_people(session, [id for id, _ in theirs], any(active_at > EPOCH for _, active_at in theirs))
    server.validators, server.warnings = {}, {}
    server.staging_token = server.trimmed_at = None
    server.roster_size = server.stored_bytes = 0


def stored_bytes_of(session: Session, server_id: int) -> int:
    total = select(func.sum(SharedFeed.stored_bytes)).join(Person, Person.id == SharedFeed.person_id)
    return int(session.scalar(total.where(SharedFeed.server_id == server_id, Person.published)) or 0)


def times_of(session: Session, shares: ColumnElement[bool]) -> ShareTimes:
    """By key, because an article's row goes with its last share and may come back under another id."""
    rows = session.execute(select(Share.person_id, Article.key, Share.shared_at).join(Article).where(shares))
    return {(person_id, key): at for person_id, key, at in rows}


def remove_shares(session: Session, shares: ColumnElement[bool]) -> ShareTimes:
    departed = times_of(session, shares)
    mark_articles_dirty(session, select(Share.article_id).where(shares))
    delete_shares(session, shares)
    refresh_activity(session, {person_id for person_id, _ in departed})
    return departed


def refresh_activity(session: Session, person_ids: Collection[int]) -> None:
    newest = select(func.max(Share.shared_at)).where(Share.person_id == Person.id).scalar_subquery()
    change = update(Person).values(active_at=func.coalesce(newest, literal(EPOCH, Instant)))
    connection = session.connection()
    connection.execute(change.where(among(Person.id, person_ids)))
    mark_people_dirty(session, person_ids)


def _remove_people(session: Session, ids: list[int], any_shares: bool) -> None:
    connection = session.connection()
    mark_people_dirty(session, ids)
    if any_shares or len(ids) > _ERASED_AT_ONCE:
        leaving = update(Person).values(published=False, unsettled=True)
        connection.execute(leaving.where(among(Person.id, ids)))
    elif ids:
        connection.execute(delete(Person).where(among(Person.id, ids)))


def sync_listed_feeds(session: Session, server_id: int, entries: dict[int, Entry]) -> ShareTimes:
    """`entries` are by person id."""
    if not entries:
        return {}
    connection = session.connection()
    columns = select(
        SharedFeed.id,
        SharedFeed.person_id,
        SharedFeed.basename,
        *(getattr(SharedFeed, name) for name in _FEED),
    )
    rows = connection.execute(columns.where(among(SharedFeed.person_id, entries)))
    stored = {(row[1], row[2]): row for row in rows}
    added, changed, moved, refiled = [], [], [], []
    hidden = load_hidden(session)
    for person_id, entry in entries.items():
        for position, feed in enumerate(entry.person.feeds):
            row, values = (
                stored.pop((person_id, feed.basename), None),
                _feed_values(entry.person, position, feed, hidden),
            )
            if row is None:
                added.append((person_id, feed.basename, *values))
            elif row[3:] != values:
                changed.append(dict(zip(_FEED, values, strict=True), feed=row.id))
                if row.xml_url != feed.xml_url:
                    moved.append(row.id)
                if row.topic != values[-1]:
                    refiled.append(person_id)

    departed: ShareTimes = {}
    if gone := [row.id for row in stored.values()]:
        departed = remove_shares(session, among(Share.feed_id, gone))
        connection.execute(delete(SharedFeed).where(among(SharedFeed.id, gone)))
    if changed:
        connection.execute(update(SharedFeed).where(SharedFeed.id == bindparam("feed")), changed)
    connection.execute(update(SharedFeed).where(among(SharedFeed.id, moved)).values(UNREAD))
    with_shares = update(Person).where(among(Person.id, refiled), Person.active_at > EPOCH)
    connection.execute(with_shares.values(unsettled=True))
    _insert_feeds(session, server_id, added)
    return departed


def reword_topic_feeds(session: Session, key: str) -> set[int]:
    """Call when a topic is hidden or shown again. Returns the ids of the servers whose feeds it names."""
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
        # A feed that is staged ahead of its roster is not in there yet.
        staged = FeedEntry(basename=basename, title=basename, xml_url=url)
        feed = next((each for each in person.feeds if each.basename == basename), staged)
        wording = _wording(person.display_name, feed, key in hidden.topics)
        changed.append(dict(zip(_FEED_WORDING, wording, strict=True), feed=id))
        servers.add(server_id)
    if changed:
        connection.execute(update(SharedFeed).where(SharedFeed.id == bindparam("feed")), changed)
    return servers


def _insert_feeds(session: Session, server_id: int, feeds: list[tuple[Any, ...]]) -> None:
    """Each is its person's id, its basename and its values."""
    if rows := [dict(zip(("person_id", "basename", *_FEED), feed, strict=True)) for feed in feeds]:
        session.connection().execute(insert(SharedFeed).values(server_id=server_id), rows)


def _feed_values(person: PersonEntry, position: int, feed: FeedEntry, hidden: Hidden) -> tuple[Any, ...]:
    topic = feed_topic(feed.basename, feed.title, person.handle, person.display_name)
    return (
        position,
        feed.xml_url,
        *_wording(person.display_name, feed, is_one_of(topic, hidden.topics)),
        topic,
    )


def _wording(owner: str, feed: FeedEntry, is_hidden: bool) -> tuple[Any, ...]:
    """A hidden topic's name is kept out of the columns, so that nothing which reads them can show it."""
    if is_hidden:
        return f"{owner} · shares", None, None, True
    return feed.title, feed.description, feed.html_url, False
