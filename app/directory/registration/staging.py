"""The slow part of storing a listed server's roster, done beforehand in short transactions.

None of it changes who is shown. `mirror_people` finishes whatever is left, or is undone meanwhile.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from app.directory.browse.servers import LISTED
from app.directory.people_mirror import Entry, ShareTimes, insert_people, mirror_listed_feeds, remove_shares
from app.directory.registration.publication import Publication
from app.directory.unsettled import SHARES_PER_WRITE, UNREAD
from app.hub import Hub
from app.models.directory import Person, Server, Share, SharedFeed
from app.models.in_list import among

_UPDATE_PERSON = update(Person).where(Person.id == bindparam("person"))
_BYTES_PER_WRITE = 300_000  # of public JSON
_SHARE_BYTES_AT_ONCE = 2_000_000
_FEEDS_AT_ONCE = 20_000  # beyond this, feeds are staged too, a few people at a time
_MAX_TIMES_KEPT = 100_000


class _OvertakenError(Exception):
    """The server was stored, erased or staged by someone else meanwhile."""


@dataclass
class _Stage:
    hub: Hub
    server_id: int
    validators: dict[str, Any]  # the server's, when staging began
    expected_token: str | None  # the server's, unless someone else has touched it
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    @contextmanager
    def write(self) -> Iterator[Session]:
        ours = Server.id == self.server_id
        with self.hub.db.write() as session:
            stored = session.execute(
                select(Server.validators, Server.staging_token).where(ours, LISTED)
            ).first()
            if stored != (self.validators, self.expected_token):
                raise _OvertakenError
            self.expected_token = self.token
            session.execute(update(Server).where(ours).values(staging_token=self.token))
            yield session


def stage_roster(hub: Hub, found: Publication) -> ShareTimes:
    with hub.db.read() as session:
        server = session.execute(
            select(Server.id, Server.last_good_at, Server.validators, Server.staging_token).where(
                Server.name == found.server, LISTED
            )
        ).first()
        if server is None or found.read_at < server.last_good_at <= hub.now():
            return {}
        in_doubt = server.staging_token is not None
        people = select(Person.handle, Person.id, Person.public_json).where(Person.server_id == server.id)
        stored = {row.handle: row for row in session.connection().execute(people)}
        new = [entry for entry in found.entries if entry.person.handle not in stored]
        changed = {
            row.id: entry
            for entry in found.entries
            if (row := stored.get(entry.person.handle)) and (in_doubt or row.public_json != entry.json)
        }
        del stored
        dropped = _dropped_feeds(session, changed)

    departed: ShareTimes = {}
    if sum(dropped.values()) > _SHARE_BYTES_AT_ONCE:
        departed = _remove_shares_in_batches(hub, list(dropped))
    if sum(entry.derive() for entry in (*new, *changed.values())) > _BYTES_PER_WRITE:
        stage = _Stage(hub, server.id, server.validators, server.staging_token)
        with suppress(_OvertakenError):
            for some in _portions(new):
                _insert_unpublished(stage, some)
            ids = {entry.person.handle: id for id, entry in changed.items()}
            feed_count = sum(len(entry.person.feeds) for entry in changed.values())
            with_feeds = in_doubt or feed_count > _FEEDS_AT_ONCE  # an interrupted staging may have left some
            for some in _portions(list(changed.values())):  # the full-text index is most of a person's cost
                by_id = {ids[each.person.handle]: each for each in some}
                with stage.write() as session:
                    terms = [{"person": id, "terms": each.terms} for id, each in by_id.items()]
                    session.connection().execute(_UPDATE_PERSON, terms)
                    if with_feeds:
                        departed |= mirror_listed_feeds(session, server.id, by_id)
                for each in some:
                    each.feeds_staged = with_feeds
        found.staging_token = stage.token
    return departed


def _portions(entries: list[Entry]) -> Iterator[list[Entry]]:
    start = size = 0
    for end, entry in enumerate(entries, 1):
        size += len(entry.json)
        if size >= _BYTES_PER_WRITE or end == len(entries):
            yield entries[start:end]
            start, size = end, 0


def _insert_unpublished(stage: _Stage, entries: list[Entry]) -> None:
    with stage.write() as session:
        insert_people(session, stage.server_id, entries, published=False)


def _dropped_feeds(session: Session, changed: dict[int, Entry]) -> dict[int, int]:
    """The size of each feed with shares that these people no longer list, by its id."""
    connection = session.connection()
    feeds = select(SharedFeed.id, SharedFeed.person_id, SharedFeed.basename, SharedFeed.stored_bytes)
    rows = connection.execute(feeds.where(among(SharedFeed.person_id, changed), SharedFeed.stored_bytes > 0))
    listed = {(id, feed.basename) for id, entry in changed.items() for feed in entry.person.feeds}
    return {id: size for id, person_id, basename, size in rows if (person_id, basename) not in listed}


def _remove_shares_in_batches(hub: Hub, feed_ids: list[int]) -> ShareTimes:
    departed: ShareTimes = {}
    while True:
        with hub.db.write() as session:
            connection = session.connection()
            shares = select(Share.id, Share.feed_id).where(among(Share.feed_id, feed_ids))
            feeds_by_share = dict(connection.execute(shares.limit(SHARES_PER_WRITE)).all())
            if not feeds_by_share:
                return departed
            touched = among(SharedFeed.id, set(feeds_by_share.values()))
            # If the feeds stay after all, they must be read in full again.
            connection.execute(update(SharedFeed).where(touched).values(UNREAD))
            times = remove_shares(session, among(Share.id, feeds_by_share))
            if len(departed) < _MAX_TIMES_KEPT:
                departed |= times
