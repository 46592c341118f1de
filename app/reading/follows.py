"""Following and unfollowing. Every function here takes the account, and touches no other's follows."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.directory.browse.people import find_person
from app.directory.browse.shared_feeds import owners_of
from app.hub import Hub
from app.models.directory import Person, SharedFeed
from app.models.reading import Follow, WebFeed
from app.protocol.fields import quoted
from app.protocol.names import parse_address
from app.protocol.roster import MAX_FEEDS
from app.reading.addresses import feed_address
from app.reading.adoption import adopt_claimed
from app.reading.copies import allow_retry, ensure_copy
from app.reading.discovery import discover
from app.reading.errors import Fault, ReadingError
from app.reading.filing import MAX_TITLE as MAX_TITLE
from app.reading.filing import tidy, tidy_folder
from app.reading.followed import Followed, describe, find_source
from app.reading.platforms import platform_feed
from app.reading.quotas import count_new_follows, last_storage, measure_if_full, trim_followers
from app.reading.rows import own_row
from app.reading.sources import MAX_FOLLOWS as MAX_FOLLOWS
from app.reading.sources import Source, Sources, follows_changed, resolve, sources_of
from app.reading.streams import SHARES, WEB_ITEMS, highest_ids

AT_THE_LIMIT = f"An account can follow {MAX_FOLLOWS:,} feeds; unfollow some first."
HUB_IS_FULL = "This hub has no room for more follows. Unfollow some feeds, or ask its owner to make room."


def follow(hub: Hub, user_id: int, typed: str, title: str | None = None) -> Followed:
    """Find the feed, reading it if it is due, or follow `handle@server`.

    Following again changes nothing but a given title, and tries a failing feed once more if that is allowed.
    """
    if address := parse_address(typed.strip()):
        return _follow_person(hub, user_id, address[1], address[0], title)
    url, site_wide = platform_feed(feed_address(typed)), False
    with hub.db.read() as session:
        known = find_source(session, sources_of(session, user_id).by_id.values(), url)
    if known and known.stream == WEB_ITEMS.number:
        allow_retry(hub, known.follow.feed_id)
    try:
        if not (known and known.stream == SHARES.number):
            found = discover(hub, typed)
            url, site_wide = found.url, found.site_wide
    except ReadingError:
        if not known:
            raise
    measure_if_full(hub, 1)
    with hub.db.write() as session:
        sources = resolve(session, user_id)
        source = find_source(session, sources.by_id.values(), url)
        if source is None:
            _require_room(session, hub, sources, 1)
            row = _add(session, user_id, url, hub.now())
            if row.feed_id:
                trim_followers(session, row.feed_id, hub.settings.account_quota_mb, hub.now())
        else:
            row = own_row(session, source, hub.now())
            if row.server and row.feed_id and owners_of(session, [url]):  # it no longer depends on a redirect
                row.feed_id, row.url = None, url
        row.title, row.site_wide = tidy(title, MAX_TITLE) or row.title, site_wide or row.site_wide
        return _changed(session, row)


def follow_person(hub: Hub, user_id: int, person: Person) -> None:
    _follow_person(hub, user_id, person.server.name, person.handle, None)


def unfollow(hub: Hub, user_id: int, which: str) -> Followed:
    """One feed, by its id or address; or a person, by `handle@server`."""
    with hub.db.write() as session:
        sources = resolve(session, user_id)
        if address := parse_address(which.strip()):
            chosen = [
                each for each in sources.by_id.values() if (each.follow.handle, each.follow.server) == address
            ]
        else:
            chosen = list(filter(None, [_find(session, sources, which.strip())]))
        if not chosen:
            raise _not_followed(which.strip())
        [followed] = describe(session, chosen[:1])
        _remove(session, user_id, sources, chosen, hub.now())
    return followed


def unfollow_many(hub: Hub, user_id: int, ids: Collection[int]) -> int:
    """How many of these were followed."""
    with hub.db.write() as session:
        sources = resolve(session, user_id)
        chosen = [sources.by_id[id] for id in set(ids) if id in sources.by_id]
        _remove(session, user_id, sources, chosen, hub.now())
    return len(chosen)


def unfollow_person(hub: Hub, user_id: int, person: Person) -> None:
    with hub.db.write() as session:
        _forget_person(session, user_id, person.server.name, person.handle)
        follows_changed(session, [user_id])


def edit_follow(hub: Hub, user_id: int, follow_id: int, title: str, folder: Sequence[str]) -> None:
    with hub.db.write() as session:
        source = resolve(session, user_id).by_id.get(follow_id)
        if source is None:
            raise _not_followed(str(follow_id))
        row = own_row(session, source, hub.now())
        row.title, row.folder = tidy(title, MAX_TITLE), tidy_folder(folder)
        follows_changed(session, [user_id])


def count_follows(session: Session, user_id: int) -> int:
    return len(sources_of(session, user_id).by_id)


def find_follow(session: Session, user_id: int, which: str) -> int:
    """The id of a followed feed, given that or its address."""
    source = _find(session, sources_of(session, user_id), which.strip())
    if source is None:
        raise _not_followed(which.strip())
    return source.id


def _follow_person(hub: Hub, user_id: int, server: str, handle: str, title: str | None) -> Followed:
    """Each current feed gets a row, so that it stays listed if the person leaves. Returns the first."""
    measure_if_full(hub, MAX_FEEDS)
    with hub.db.write() as session:
        now, sources = hub.now(), resolve(session, user_id)
        person = find_person(session, server, handle)
        if person is None:
            raise ReadingError(Fault.NOT_FOUND, f"Nobody is listed here as {handle}@{server}.")
        listed = select(SharedFeed.basename, SharedFeed.xml_url).where(SharedFeed.person_id == person.id)
        feeds = dict(session.execute(listed.order_by(SharedFeed.position)).all())
        if not feeds:
            raise ReadingError(Fault.NO_FEED, f"{person.display_name} has no feed to follow yet.")
        had = {each.basename: each for each in sources.by_id.values() if each.person_id == person.id}
        _require_room(session, hub, sources, len(feeds.keys() - had.keys()))
        rows = [
            own_row(session, had[basename], now)
            if basename in had
            else _add_named(session, user_id, (server, handle, basename), url, now)
            for basename, url in feeds.items()
        ]
        if (server, handle) not in sources.people:
            _add_named(session, user_id, (server, handle, None), None, now).folder = rows[0].folder
        rows[0].title = tidy(title, MAX_TITLE) or rows[0].title
        return _changed(session, rows[0])


def _add(session: Session, user_id: int, url: str, now: datetime) -> Follow:
    if owner := owners_of(session, [url]).get(url):
        return _add_named(session, user_id, owner, url, now)
    feed: WebFeed = ensure_copy(session, url, now)
    backlog = highest_ids(session)[WEB_ITEMS.number]
    row = Follow(user_id=user_id, feed_id=feed.id, created_at=now, backlog_through=backlog)
    session.add(row)
    session.flush()
    adopt_claimed(session, [feed.id], now)
    return row


def _add_named(
    session: Session, user_id: int, name: tuple[str, str, str | None], url: str | None, now: datetime
) -> Follow:
    server, handle, basename = name
    named = {"user_id": user_id, "server": server, "handle": handle, "basename": basename}
    session.execute(delete(Follow).filter_by(**named))  # any existing row is an exclusion
    row = Follow(**named, url=url, created_at=now, backlog_through=highest_ids(session)[SHARES.number])
    session.add(row)
    session.flush()
    return row


def _changed(session: Session, row: Follow) -> Followed:
    follows_changed(session, [row.user_id])
    return describe(session, [resolve(session, row.user_id).by_id[row.listed_as or row.id]])[0]


def _remove(session: Session, user_id: int, sources: Sources, chosen: list[Source], now: datetime) -> None:
    """A followed person's feed is marked excluded. Removing their last feed unfollows the person."""
    ids = {source.id for source in chosen}
    staying = {
        (each.follow.server, each.follow.handle) for each in sources.by_id.values() if each.id not in ids
    }
    deleted, people = [], set()
    for source in chosen:
        person = source.follow.server, source.follow.handle
        if not source.with_person:
            deleted.append(source.follow.id)
        elif person in staying:
            row = own_row(session, source, now)
            row.excluded, row.feed_id = True, None
        else:
            people.add(person)
    session.connection().execute(delete(Follow).where(Follow.id.in_(deleted)))
    for server, handle in people:
        _forget_person(session, user_id, server, handle)
    follows_changed(session, [user_id])


def _forget_person(session: Session, user_id: int, server: str, handle: str) -> None:
    session.connection().execute(delete(Follow).filter_by(user_id=user_id, server=server, handle=handle))


def _require_room(session: Session, hub: Hub, sources: Sources, more: int) -> None:
    if more and len(sources.by_id) + more > MAX_FOLLOWS:
        raise ReadingError(Fault.BAD_REQUEST, AT_THE_LIMIT)
    if more and more > last_storage(session, hub).follows_left:
        raise ReadingError(Fault.BAD_REQUEST, HUB_IS_FULL)
    count_new_follows(session, more)


def _find(session: Session, sources: Sources, which: str) -> Source | None:
    if which.isascii() and which.isdigit():
        return sources.by_id.get(int(which)) if len(which) < 19 else None
    with suppress(ReadingError):
        url, followed = feed_address(which), sources.by_id.values()
        return find_source(session, followed, url) or find_source(session, followed, platform_feed(url))
    return None


def _not_followed(which: str) -> ReadingError:
    return ReadingError(Fault.NOT_FOUND, f"You follow no feed with the id or address {quoted(which)}.")
