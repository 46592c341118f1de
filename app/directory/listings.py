"""The precomputed JSON behind the public documents, and its `updatedAt` timestamps.

Each listed server has a `Listing` row with its part of the servers and people documents. Small lists, such as
the rankings and topics, are stored whole in `Document` rows by the aggregate step.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.db.base import EPOCH, MILLISECOND, begins_with
from app.directory import shapes
from app.directory.state_machine import State
from app.directory.subscription_sync import sync_server
from app.directory.visibility import is_visible, load_hidden, refresh_visibility
from app.models.directory import Document, Listing, Person, Server, SharedFeed
from app.models.state import mark_changed
from app.protocol.json_types import to_json

# Names of stored lists. Each ranking is stored too, under its window's name.
TOPICS, FEATURED, LANGUAGES, LOCKSTEP = "topics", "featured", "languages", "lockstep"


def later_than(previous: datetime, now: datetime) -> datetime:
    """The next `updatedAt`: always after the previous one, even if the clock stands still or steps back."""
    return max(now, previous + MILLISECOND)


def rebuild_listing(session: Session, server: Server, now: datetime, only: str | None = None) -> None:
    """Bring a server's visibility, subscriptions and stored JSON up to date.

    Call after any change to a server or its people, in the same transaction. The hub's own server names
    the `only` handle that changed.
    """
    refresh_visibility(session, server, only)
    sync_server(session, server.name, only)
    listing = session.get(Listing, server.id)
    old = (listing.server_json, listing.people_json) if listing else ("", "")
    listed = server.state == State.LISTED
    new = (to_json(shapes.server_shape(server)), _people_json(session, server)) if listed else ("", "")
    changed = {"servers": old[0] != new[0], "people": old[1] != new[1] or server.local}

    if any(changed.values()):
        mark_changed(session)
    for name, has_changed in changed.items():
        if has_changed:
            document = session.get_one(Document, name)
            document.updated_at = later_than(document.updated_at, now)
    if listing is None and listed:
        session.add(Listing(server_id=server.id, updated_at=now, server_json=new[0], people_json=new[1]))
    elif listing and not listed:
        session.delete(listing)
    elif listing and any(changed.values()):
        listing.server_json, listing.people_json = new
        listing.updated_at = later_than(listing.updated_at, now)


def people_as_json(session: Session, condition: ColumnElement[bool]) -> dict[int, str]:
    """The JSON of the matching visible people, without hidden feeds, keyed by id and ordered by handle."""
    connection, hidden = session.connection(), defaultdict(set)
    stored = select(Person.id, Person.public_json).where(condition, is_visible(Person))
    people = dict(connection.execute(stored.order_by(Person.handle)).all())
    if load_hidden(session).topics:
        feeds = select(Person.id, SharedFeed.basename).join(SharedFeed, SharedFeed.person_id == Person.id)
        for id, basename in connection.execute(feeds.where(condition, is_visible(Person), SharedFeed.hidden)):
            hidden[id].add(basename)
    for id, basenames in hidden.items():
        person = msgspec.json.decode(people[id], type=shapes.Person)
        person.feeds = [feed for feed in person.feeds if feed.basename not in basenames]
        people[id] = to_json(person)
    return people


def joined_people(session: Session, server_id: int) -> str:
    return ",".join(people_as_json(session, Person.server_id == server_id).values())


def store_lists(session: Session, name: str, by_language: Mapping[str, list[Any]], now: datetime) -> None:
    """Store a named list per language, where "" means all languages.

    A language that is absent keeps an empty list, so that its `updatedAt` moves.
    """
    contents = {
        _document_name(name, code): ",".join(map(to_json, items)) for code, items in by_language.items()
    }
    for document in session.scalars(select(Document).where(begins_with(Document.name, name))).all():
        content = contents.pop(document.name, "")
        if document.content != content:
            document.content, document.updated_at = content, later_than(document.updated_at, now)
    session.add_all(Document(name=new, updated_at=now, content=content) for new, content in contents.items())


def stored_text(session: Session, name: str, language: str = "") -> tuple[str, datetime]:
    """A stored list's items as JSON without the brackets, and when they last changed."""
    if document := session.get(Document, _document_name(name, language)):
        return document.content or "", document.updated_at
    # The list has always been empty, so use the hub's oldest date.
    return "", session.scalar(select(func.min(Document.updated_at))) or EPOCH


def stored_list(session: Session, name: str, language: str = "") -> list[Any]:
    items: list[Any] = json.loads(f"[{stored_text(session, name, language)[0]}]")
    return items


def _people_json(session: Session, server: Server) -> str:
    return "" if server.local else joined_people(session, server.id)


def _document_name(name: str, language: str) -> str:
    return f"{name}/{language}" if language else name
