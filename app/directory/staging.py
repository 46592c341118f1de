"""The slow part of storing a listed server's roster, done beforehand in short transactions.

None of it changes who is shown. Whatever it leaves undone, or another process undoes, `mirror_people` does.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from app.directory.browse.servers import LISTED
from app.directory.people_mirror import Entry, ShareTimes, insert_people, remove_shares
from app.directory.trends.unsettled import SHARES_PER_WRITE, UNREAD
from app.hub import Hub
from app.models.bulk import among, update_rows
from app.models.directory import Person, Server, Share, SharedFeed

_BYTES_PER_WRITE = 300_000  # of public JSON
_SHARE_BYTES_AT_ONCE = 2_000_000
_MOST_TIMES_KEPT = 100_000


def stage_roster(hub: Hub, name: str, entries: Sequence[Entry], read_at: datetime) -> ShareTimes:
    with hub.db.read() as session:
        server = session.execute(
            select(Server.id, Server.last_good_at).where(Server.name == name, LISTED)
        ).first()
        if server is None or read_at < server.last_good_at <= hub.now():
            return {}
        people = select(Person.handle, Person.id, Person.public_json).where(Person.server_id == server.id)
        stored = {row.handle: row for row in session.connection().execute(people)}
        new = [entry for entry in entries if entry.person.handle not in stored]
        changed = {
            row.id: entry
            for entry in entries
            if (row := stored.get(entry.person.handle)) and row.public_json != entry.json
        }
        del stored
        dropped = _dropped_feeds(session, changed)

    if sum(entry.derive() for entry in (*new, *changed.values())) > _BYTES_PER_WRITE:
        for some in _portions(new):
            _insert_unpublished(hub, server.id, some)
        ids = {entry.person.handle: id for id, entry in changed.items()}
        for some in _portions(list(changed.values())):  # the full-text index is most of a person's cost
            with hub.db.write() as session:
                update_rows(
                    session.connection(),
                    Person,
                    ["terms"],
                    [(each.terms, ids[each.person.handle]) for each in some],
                )
    return _drain(hub, list(dropped)) if sum(dropped.values()) > _SHARE_BYTES_AT_ONCE else {}


def _portions(entries: list[Entry]) -> Iterator[list[Entry]]:
    start = size = 0
    for end, entry in enumerate(entries, 1):
        size += len(entry.json)
        if size >= _BYTES_PER_WRITE or end == len(entries):
            yield entries[start:end]
            start, size = end, 0


def _insert_unpublished(hub: Hub, server_id: int, entries: list[Entry]) -> None:
    with hub.db.write() as session:
        if session.scalar(select(Server.id).where(Server.id == server_id, LISTED)):
            handles = among(session.connection(), Person.handle, [entry.person.handle for entry in entries])
            taken = set(session.scalars(select(Person.handle).where(Person.server_id == server_id, handles)))
            insert_people(
                session, server_id, [each for each in entries if each.person.handle not in taken], False
            )


def _dropped_feeds(session: Session, changed: dict[int, Entry]) -> dict[int, int]:
    """The size of each feed with shares that these people no longer list, by its id."""
    connection = session.connection()
    feeds = select(SharedFeed.id, SharedFeed.person_id, SharedFeed.basename, SharedFeed.stored_bytes)
    rows = connection.execute(
        feeds.where(among(connection, SharedFeed.person_id, changed), SharedFeed.stored_bytes > 0)
    )
    listed = {(id, feed.basename) for id, entry in changed.items() for feed in entry.person.feeds}
    return {id: size for id, person_id, basename, size in rows if (person_id, basename) not in listed}


def _drain(hub: Hub, feed_ids: list[int]) -> ShareTimes:
    departed: ShareTimes = {}
    while True:
        with hub.db.write() as session:
            connection = session.connection()
            shares = select(Share.id, Share.feed_id).where(among(connection, Share.feed_id, feed_ids))
            feeds_by_share = dict(connection.execute(shares.limit(SHARES_PER_WRITE)).all())
            if not feeds_by_share:
                return departed
            touched = among(connection, SharedFeed.id, set(feeds_by_share.values()))
            connection.execute(
                update(SharedFeed).where(touched).values(UNREAD)
            )  # in case they stay after all
            times = remove_shares(session, among(connection, Share.id, feeds_by_share))
            if len(departed) < _MOST_TIMES_KEPT:
                departed |= times
