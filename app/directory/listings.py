"""Keeping each listed server's part of the public documents, and their `updatedAt`, up to date."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.directory.shapes import server_shape, to_json
from app.directory.states import State
from app.directory.visibility import is_visible, refresh_visibility
from app.models.base import MILLISECOND
from app.models.directory import Document, Listing, Person, Server
from app.models.state import mark_changed


def later_than(previous: datetime, now: datetime) -> datetime:
    """A new `updatedAt` always differs from the last, even if the clock stands still or steps back."""
    return max(now, previous + MILLISECOND)


def relist(session: Session, server: Server, now: datetime) -> None:
    """Call after any change to a server or its people, in the same transaction."""
    refresh_visibility(session, server)
    listing = session.get(Listing, server.id)
    old = (listing.server_json, listing.people_json) if listing else ("", "")
    listed = server.state == State.LISTED
    new = (to_json(server_shape(server)), _people_json(session, server)) if listed else ("", "")

    if old != new:
        mark_changed(session)
    for name, before, after in zip(("servers", "people"), old, new, strict=True):
        if before != after:
            document = session.get_one(Document, name)
            document.updated_at = later_than(document.updated_at, now)
    if listing is None and listed:
        session.add(Listing(server_id=server.id, updated_at=now, server_json=new[0], people_json=new[1]))
    elif listing and not listed:
        session.delete(listing)
    elif listing and old != new:
        listing.server_json, listing.people_json = new
        listing.updated_at = later_than(listing.updated_at, now)


def _people_json(session: Session, server: Server) -> str:
    people = select(Person.public_json).where(Person.server_id == server.id, is_visible(Person))
    return ",".join(session.connection().scalars(people.order_by(Person.handle)))
