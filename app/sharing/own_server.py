"""The hub's own server: its row in the directory, its protocol documents, and its people's feeds.

Feeds are written by the publisher's code and stored by the crawl's, so this hub shows what another would.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from hashlib import sha256

import msgspec
from sqlalchemy import ColumnElement, delete, exists, func, select, update
from sqlalchemy.orm import Session

from app.db.base import EPOCH
from app.directory.aggregate import aggregate_after_change
from app.directory.browse.servers import find_server
from app.directory.crawl.share_sync import FeedRead, sync_shares
from app.directory.listings import later_than, people_as_json, rebuild_listing
from app.directory.people_sync import RosterEntry, erase_people, sync_people
from app.directory.registration.store import store_profile
from app.directory.shared_feed import read_shared_feed
from app.directory.state_machine import State
from app.directory.topics import is_topic_in
from app.directory.visibility import Hidden, TargetKind, load_hidden
from app.fetch.response import FetchResponse, Validators
from app.hub import Hub
from app.models.accounts import User
from app.models.directory import Person, Server, SharedFeed
from app.models.moderation import Report, Restriction
from app.models.sharing import LocalProfile, LocalShare, ReservedHandle
from app.models.state import mark_changed
from app.models.timeline import PersonFollow, Subscription
from app.parsing.model import MAX_ITEMS
from app.protocol.documents import (
    MAX_FEEDS,
    MAX_NAME,
    MAX_PEOPLE,
    MAX_ROSTER_BYTES,
    FeedEntry,
    PersonEntry,
    Profile,
)
from app.protocol.fields import JsonObject
from app.protocol.json_types import timestamp, to_json
from app.protocol.urls import dns_name, host_of, registrable_domain
from app.publisher import documents
from app.publisher.config import About
from app.publisher.person_files import Feed, Topics, list_feeds, topic_basename, write_feeds
from app.publisher.shares import Share
from app.settings import Settings

_PROFILES_PER_WRITE = 20
_NEWEST_SHARES = (
    select(LocalShare.key, LocalShare.url, LocalShare.title, LocalShare.excerpt, LocalShare.image_url)
    .add_columns(LocalShare.topics, LocalShare.shared_at, LocalShare.remark)
    .order_by(LocalShare.id.desc())
    .limit(MAX_ITEMS)
)


def own_server(session: Session) -> Server | None:
    """It exists once a profile has been public, and is delisted while sharing is off."""
    return session.scalar(select(Server).where(Server.local == True))  # noqa: E712 (to use the index)


def why_off(session: Session, settings: Settings) -> str | None:
    """Why nobody can share on this hub, or None if they can."""
    if settings.sharing == "off":
        return "Sharing is switched off on this hub."
    other = find_server(session, settings.host)
    if other and not other.local and not _is_forgotten(session, other):
        return (
            f"Sharing is off on this hub, since a reader server is registered under its name, {other.name}."
        )
    return None


def can_join_other_hubs(server: Server) -> bool:
    """The protocol needs a bare https origin on a DNS name."""
    return bool(dns_name(server.name)) and server.shares_url == f"https://{server.name}"


def handle_digest(handle: str) -> str:
    return sha256(handle.encode()).hexdigest()


def follow_settings(hub: Hub) -> None:
    """Bring the directory in line with SHARING, BASE_URL and SITE_NAME. Only the site may call this.

    A command may have been run without those settings, so it uses the stored row instead.
    """
    with hub.db.read() as session:
        if _is_as_set(session, hub.settings):
            return
    with hub.db.write() as session:
        apply_settings(session, hub.settings, hub.now())
    aggregate_after_change(hub)


def apply_settings(session: Session, settings: Settings, now: datetime) -> None:
    if _is_as_set(session, settings):
        return
    server = own_server(session)
    if why_off(session, settings):
        assert server
        server.state = State.DELISTED
        erase_people(session, server)
    else:
        server = _list_server(session, server, settings, now)
    server.state_since = server.last_good_at = later_than(server.state_since, now)
    mark_changed(session)
    rebuild_listing(session, server, now)


def sync_dirty_profiles(hub: Hub, batches: int | None = None) -> None:
    """Copy queued profiles to the directory, in short transactions."""
    dirty = select(LocalProfile).where(LocalProfile.dirty == True).limit(_PROFILES_PER_WRITE)  # noqa: E712
    done = 0
    while done != batches:
        with hub.db.read() as session:
            if session.scalar(dirty) is None:
                break
        with hub.db.write() as session:
            for profile in session.scalars(dirty).all():
                sync_profile(session, profile, hub.now())
        done += 1
    if done:
        aggregate_after_change(hub)


def sync_profile(session: Session, profile: LocalProfile, now: datetime, key: str | None = None) -> None:
    """Make the directory's copy of a profile match it, and of its share of the article `key`.

    Its other shares are copied only to feeds that are new, or if it is dirty, since that holds the write lock
    for long.
    """
    is_dirty, profile.dirty = profile.dirty, False
    session.flush()
    server = own_server(session)
    if server is None or server.state != State.LISTED or profile.handle is None:
        return
    if profile.state != State.LISTED or session.get_one(User, profile.user_id).disabled:
        remove_person(session, profile.handle, now)
        return
    feeds = _feeds(session, server, profile)
    person = PersonEntry(
        handle=profile.handle,
        display_name=profile.display_name,
        bio=profile.bio,
        website=profile.website,
        links=[],
        feeds=[FeedEntry(**feed.listing._asdict()) for feed in feeds],
    )
    entry, named = RosterEntry(server.name, person), _named(server, profile.handle)
    if session.scalar(select(Person.public_json).where(*named)) != entry.json:
        session.merge(ReservedHandle(digest=handle_digest(profile.handle), user_id=profile.user_id))
        sync_people(session, server, [entry], only=profile.handle)
        rebuild_listing(session, server, now, only=profile.handle)
    stored = select(SharedFeed.xml_url, SharedFeed.id, SharedFeed.digest).join(Person).where(*named)
    rows = session.execute(stored).all()
    ids, copied = (
        {row.xml_url: row.id for row in rows},
        {row.xml_url for row in rows if row.digest and not is_dirty},
    )
    whole = [feed for feed in feeds if feed.listing.xml_url not in copied]
    partly = [feed for feed in feeds if key and feed.listing.xml_url in copied]
    # One share more or less also moves the oldest out of the feeds, or back in.
    edge = select(LocalShare.key).where(LocalShare.profile_id == profile.id).order_by(LocalShare.id.desc())
    keys = {key, *session.scalars(edge.offset(MAX_ITEMS - 1).limit(2))} if key else set()
    for feed in partly:
        feed.shares = [share for share in feed.shares if share.key in keys]
    write_feeds(_folder(server, profile), whole + partly)
    for some, only in ((whole, None), (partly, keys)):
        if reads := [_read(feed, ids[feed.listing.xml_url], now) for feed in some]:
            sync_shares(session, reads, now, only)
            mark_changed(session)


def remove_person(session: Session, handle: str, now: datetime) -> None:
    """Take a handle and its shares out of the directory."""
    server = own_server(session)
    if server and session.scalar(select(Person.id).where(*_named(server, handle))):
        sync_people(session, server, [], only=handle)
        rebuild_listing(session, server, now, only=handle)


def feed_document(session: Session, server: Server, profile: LocalProfile, basename: str) -> bytes | None:
    """One of a profile's feeds, less what moderators have hidden."""
    feeds = _feeds(session, server, profile, load_hidden(session))
    wanted = [feed for feed in feeds if feed.listing.basename == basename]
    write_feeds(_folder(server, profile), wanted)
    return wanted[0].content if wanted else None


def move_decisions(session: Session, old: str, new: str) -> None:
    """After a change of handle, reports and hidden remarks go on naming the same `handle@server`."""
    connection = session.connection()
    # Any hidden under the new handle were about shares that are erased.
    left_over = Restriction.target.startswith(f"{new}/", autoescape=True)
    connection.execute(delete(Restriction).where(Restriction.kind == TargetKind.REMARK, left_over))
    for model in (Restriction, Report):
        theirs = (model.kind == TargetKind.REMARK) & model.target.startswith(f"{old}/", autoescape=True)
        connection.execute(update(model).where(theirs).values(target=func.replace(model.target, old, new)))
    on_them = Report.kind == TargetKind.PERSON, Report.target == old
    connection.execute(update(Report).where(*on_them).values(target=new))


def record_document(server: Server) -> JsonObject:
    return documents.record_document(server.name, server.shares_url, server.requested_at)


def profile_document(server: Server) -> JsonObject:
    document = documents.profile_document(
        server.name, About(server.title, server.website), server.description
    )
    return documents.with_updated_at(document, timestamp(server.state_since))


def roster_document(session: Session, server: Server, updated_at: datetime) -> JsonObject:
    """The longest-listed people who fit in the protocol's limits, since a larger roster would fail whole."""
    stored = people_as_json(session, Person.server_id == server.id)
    people, room = {}, MAX_ROSTER_BYTES - 1024
    for id in sorted(stored)[:MAX_PEOPLE]:
        person = msgspec.json.decode(stored[id], type=PersonEntry)
        feeds = [documents.FeedListing(f.basename, f.title, f.xml_url, f.html_url) for f in person.feeds]
        entry = documents.person_entry(About(person.display_name, person.website), feeds, person.bio)
        if (size := len(to_json({person.handle: entry}).encode())) <= room:
            people[person.handle], room = entry, room - size
    return documents.with_updated_at(documents.roster_document(server.name, people), timestamp(updated_at))


def _named(server: Server, handle: str) -> tuple[ColumnElement[bool], ...]:
    return Person.server_id == server.id, Person.handle == handle, Person.published.is_not(False)


def _folder(server: Server, profile: LocalProfile) -> str:
    return f"{server.shares_url}/shares/{profile.handle}"


def _feeds(
    session: Session, server: Server, profile: LocalProfile, hidden: Hidden | None = None
) -> list[Feed]:
    """A profile's feeds, not yet written: its newest shares, and its most used topics among them."""
    rows = session.execute(_NEWEST_SHARES.where(LocalShare.profile_id == profile.id))
    shares = [
        Share(key, url, title, excerpt, image, tuple(names), int(at.timestamp()), remark=remark)
        for key, url, title, excerpt, image, names, at, remark in rows
    ]
    topics: Topics = {}
    basename = cache(topic_basename)
    for share in reversed(shares):  # the first spelling names the feed
        for name in share.categories:
            topics.setdefault(basename(name), (name, set()))[1].add(share.key)
    most_used = sorted(topics.items(), key=lambda pair: -len(pair[1][1]))[: MAX_FEEDS - 1]
    if hidden:
        shares = list(_without_hidden(shares, f"{profile.handle}@{server.name}", hidden))
    return list_feeds(_folder(server, profile), profile.display_name, shares, dict(most_used))


def _read(feed: Feed, feed_id: int, now: datetime) -> FeedRead:
    """A written feed, as a crawl would have read it."""
    url = feed.listing.xml_url
    response = FetchResponse(url, 200, {"Content-Type": "application/rss+xml"}, feed.content)
    return FeedRead(feed_id, url, read_shared_feed(response, Validators(), now), {}, now)


def _without_hidden(shares: list[Share], address: str, hidden: Hidden) -> Iterator[Share]:
    for share in shares:
        if not hidden.covers_article(share.key, host_of(share.url)):
            names = tuple(name for name in share.categories if not is_topic_in(name, hidden.topics))
            yield share._replace(
                categories=names, remark=hidden.shown_remark(share.remark, address, share.key)
            )


def _is_as_set(session: Session, settings: Settings) -> bool:
    server, is_off = own_server(session), why_off(session, settings)
    if server is None:
        return bool(is_off or not session.scalar(select(exists().where(LocalProfile.state == State.LISTED))))
    if is_off:
        return server.state == State.DELISTED
    wanted = State.LISTED, settings.base_url, settings.site_name[:MAX_NAME]
    return (server.state, server.shares_url, server.title) == wanted


def _is_forgotten(session: Session, server: Server) -> bool:
    """Whether a reader server has left for good, and nobody follows its people."""
    has_left = server.state == State.DELISTED and not (server.next_crawl_at or server.retired)
    in_use = exists().where(Subscription.server == server.name) | exists().where(
        Person.server_id == server.id
    )
    return has_left and not session.scalar(select(in_use))


def _list_server(session: Session, server: Server | None, settings: Settings, now: datetime) -> Server:
    if (other := find_server(session, settings.host)) and not other.local:
        session.delete(other)
        session.flush()
    server = server or Server(
        local=True, name=settings.host, state_since=EPOCH, last_good_at=now, warnings={}
    )
    if server.name != settings.host:
        _rename(session, server.name, settings.host)
    if (server.state, server.shares_url) != (State.LISTED, settings.base_url):
        session.execute(update(LocalProfile).where(LocalProfile.state == State.LISTED).values(dirty=True))
        server.requested_at = timestamp(now)
    server.name, server.domain = settings.host, registrable_domain(settings.host)
    server.state, server.shares_url = State.LISTED, settings.base_url
    description = "People who have no server of their own, and share on the hub itself."
    store_profile(
        server,
        Profile(settings.site_name[:MAX_NAME], description, None, f"{settings.base_url}/", [], None, []),
    )
    session.add(server)
    session.flush()
    return server


def _rename(session: Session, old: str, new: str) -> None:
    """After a change of BASE_URL, follows and moderators' decisions go on naming the same people."""
    for follows in (Subscription, PersonFollow):
        session.execute(update(follows).where(follows.server == old).values(server=new))
    for model in (Restriction, Report):
        of_people = model.kind.in_((TargetKind.PERSON, TargetKind.REMARK))
        on_server = model.target.endswith(f"@{old}") | model.target.contains(f"@{old}/")
        renamed = func.replace(model.target, f"@{old}", f"@{new}")
        session.connection().execute(update(model).where(of_people, on_server).values(target=renamed))
