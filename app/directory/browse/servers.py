"""Queries for listed servers, and for any server's status."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session, undefer_group

from app.db.base import EPOCH
from app.directory.browse.paging import Page, paged
from app.directory.state_machine import State
from app.directory.visibility import is_taken_down, is_visible, load_hidden
from app.models.directory import Listing, Person, Server, SharedFeed

LISTED = Server.state == State.LISTED
SERVER_ORDERS = {
    "people": (Server.people_count.desc(), Server.id.desc()),
    "name": (Server.sort_title, Server.id),
    "newest": (Server.state_since.desc(), Server.id.desc()),
}
_MAX_FAILING_FEEDS = 100


class Totals(NamedTuple):
    servers: int
    people: int


def network_totals(session: Session) -> Totals:
    servers, people = session.execute(select(func.count(), func.sum(Server.people_count)).where(LISTED)).one()
    return Totals(servers, int(people or 0))


def find_server(session: Session, name: str) -> Server | None:
    """Find a server in any state, loading its validators and warnings too."""
    return session.scalar(select(Server).where(Server.name == name).options(undefer_group("read")))


def find_listed(session: Session, name: str) -> Server | None:
    return session.scalar(select(Server).where(Server.name == name, LISTED))


def listed_at(session: Session, server: Server) -> datetime | None:
    """When a server's listing last changed."""
    return session.scalar(select(Listing.updated_at).where(Listing.server_id == server.id))


def list_servers(session: Session, order: str, page: int, size: int) -> Page[Server]:
    return paged(session, select(Server).where(LISTED).order_by(*SERVER_ORDERS[order]), page, size)


def public_warnings(session: Session, server: Server) -> list[str]:
    """The warnings about a server's documents, except any that name a hidden person."""
    if is_taken_down(server):
        return []
    stored = [warning for document in server.warnings.values() for warning in document]
    handles = {warning["text"]: warning["handle"] for warning in stored}
    return load_hidden(session).public_warnings([warning["text"] for warning in stored], handles, server.name)


def failing_feeds(session: Session, server: Server) -> Page[SharedFeed]:
    """Visible people's feeds that failed or lost items at their last read."""
    conditions = (
        SharedFeed.server_id == server.id,
        SharedFeed.troubled,
        ~SharedFeed.hidden,
        is_visible(Person),
    )
    feeds = select(SharedFeed).join(Person, Person.id == SharedFeed.person_id).where(*conditions)
    return paged(session, feeds.order_by(SharedFeed.id), 1, _MAX_FAILING_FEEDS)


def has_unread_feeds(session: Session, server: Server) -> bool:
    unread = exists().where(SharedFeed.server_id == server.id, SharedFeed.read_at == EPOCH)
    return bool(session.scalar(select(unread)))
