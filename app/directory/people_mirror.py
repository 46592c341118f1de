"""Making a server's stored people and feeds match its roster, writing only what differs."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, delete, func, insert, literal, select, update
from sqlalchemy.orm import Session

from app.directory.terms import index_terms, sort_key
from app.directory.trends.unsettled import unsettle
from app.models.base import EPOCH, Instant
from app.models.bulk import among
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.protocol.roster import PersonEntry, Roster

# When each (person id, articleKey) was shared, for shares that were just removed. An article that turns
# up in another of the person's feeds during the same crawl has stayed shared, and keeps its time.
ShareTimes = dict[tuple[int, str], datetime]

_UNREAD = {"etag": None, "last_modified": None, "digest": None, "read_at": EPOCH}


def mirror_people(session: Session, server: Server, roster: Roster) -> ShareTimes:
    ids = _mirror_profiles(session, server, roster.people)
    return _mirror_feeds(session, server, roster.people, ids)


def erase_people(session: Session, server: Server) -> None:
    """Remove a server's people, feeds and shares, and forget having read them."""
    _mirror_profiles(session, server, [])
    server.validators, server.warnings = {}, {}


def times_of(session: Session, shares: ColumnElement[bool]) -> ShareTimes:
    """By key, because an article's row goes with its last share and may come back under another id."""
    rows = session.execute(select(Share.person_id, Article.key, Share.shared_at).join(Article).where(shares))
    return {(person_id, key): at for person_id, key, at in rows}


def refresh_activity(session: Session, person_ids: Collection[int]) -> None:
    newest = select(func.max(Share.shared_at)).where(Share.person_id == Person.id).scalar_subquery()
    change = update(Person).values(active_at=func.coalesce(newest, literal(EPOCH, Instant)))
    connection = session.connection()
    connection.execute(change.where(among(connection, Person.id, person_ids)))


def _mirror_profiles(session: Session, server: Server, people: list[PersonEntry]) -> dict[str, int]:
    """Returns each handle's id."""
    rows = session.execute(select(Person.__table__).where(Person.server_id == server.id))
    stored = {row.handle: row for row in rows}
    ids, added, changed = {}, [], []
    for person in people:
        values = {
            "display_name": person.display_name,
            "sort_name": sort_key(person.display_name) or person.handle,
            "bio": person.bio,
            "website": person.website,
            "links": person.links,
            "avatar_url": person.avatar_url,
            "terms": index_terms(person.display_name, person.handle, person.bio),
        }
        if row := stored.pop(person.handle, None):
            ids[person.handle] = row.id
            if _differs(row, values):
                changed.append(values | {"id": row.id})
        else:
            added.append(values | {"server_id": server.id, "handle": person.handle})

    connection = session.connection()
    if gone := [row.id for row in stored.values()]:
        unsettle(session, select(Share.article_id).where(among(connection, Share.person_id, gone)))
        connection.execute(delete(Person).where(among(connection, Person.id, gone)))
    if changed:
        session.execute(update(Person), changed)
    if added:
        ids |= dict(connection.execute(insert(Person).returning(Person.handle, Person.id), added).all())
    return ids


def _mirror_feeds(
    session: Session, server: Server, people: list[PersonEntry], ids: dict[str, int]
) -> ShareTimes:
    rows = session.execute(select(SharedFeed.__table__).where(SharedFeed.server_id == server.id))
    stored = {(row.person_id, row.basename): row for row in rows}
    added, changed = [], []
    for person in people:
        person_id = ids[person.handle]
        for position, feed in enumerate(person.feeds):
            values = {
                "position": position,
                "title": feed.title,
                "description": feed.description,
                "xml_url": feed.xml_url,
                "html_url": feed.html_url,
            }
            row = stored.pop((person_id, feed.basename), None)
            if row is None:
                added.append(
                    values | {"server_id": server.id, "person_id": person_id, "basename": feed.basename}
                )
            elif _differs(row, values):
                changed.append(values | {"id": row.id} | (_UNREAD if row.xml_url != feed.xml_url else {}))

    departed: ShareTimes = {}
    connection = session.connection()
    if gone := [row.id for row in stored.values()]:
        their_shares = among(connection, Share.feed_id, gone)
        departed = times_of(session, their_shares)
        unsettle(session, select(Share.article_id).where(their_shares))
        connection.execute(delete(SharedFeed).where(among(connection, SharedFeed.id, gone)))
        refresh_activity(session, {person_id for person_id, _ in departed})
    if changed:
        session.execute(update(SharedFeed), changed)
    if added:
        connection.execute(insert(SharedFeed), added)
    return departed


def _differs(row: Row[Any], values: dict[str, Any]) -> bool:
    return any(getattr(row, name) != value for name, value in values.items())
