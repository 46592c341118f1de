"""The hub's own server: its row in the directory, its protocol documents, and its people's feeds.

Feeds are written by the publisher's code and stored by the crawl's, so this hub shows what another would.
"""

from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256

import msgspec
from sqlalchemy import ColumnElement, exists, func, select, update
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
from app.directory.visibility import Hidden, TargetKind
from app.fetch.response import FetchResponse, Validators
from app.hub import Hub
from app.models.accounts import User
from app.models.directory import Person, Server, SharedFeed
from app.models.moderation import Report, Restriction
from app.models.sharing import LocalProfile, LocalShare, ReservedHandle
from app.models.state import mark_changed
from app.models.timeline import PersonFollow, Subscription
from app.parsing.model import MAX_ITEMS
from app.protocol.documents import MAX_NAME, MAX_PEOPLE, MAX_ROSTER_BYTES, FeedEntry, PersonEntry, Profile
from app.protocol.fields import JsonObject
from app.protocol.json_types import timestamp, to_json
from app.protocol.urls import dns_name, host_of, registrable_domain
from app.publisher import documents
from app.publisher.config import About
from app.publisher.person_files import Feed, Topics, topic_basename, write_feeds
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


def sync_profile(session: Session, profile: LocalProfile, now: datetime) -> None:
    """Make the directory's copy of a profile match it. The cost does not depend on how many others exist."""
    profile.dirty = False
    session.flush()
    server = own_server(session)
    if server is None or server.state != State.LISTED or profile.handle is None:
        return
    if profile.state != State.LISTED or session.get_one(User, profile.user_id).disabled:
        remove_person(session, profile.handle, now)
        return
    feeds = build_feeds(session, server, profile)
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
    known, reads = {row.xml_url: row for row in session.execute(stored)}, []
    for feed in feeds:
        url = feed.listing.xml_url
        response = FetchResponse(url, 200, {"Content-Type": "application/rss+xml"}, feed.content)
        parsed = read_shared_feed(response, Validators(digest=known[url].digest), now)
        if parsed.items is not None:
            reads.append(FeedRead(known[url].id, url, parsed, {}, now))
    if reads:
        sync_shares(session, reads, now)
        mark_changed(session)


def remove_person(session: Session, handle: str, now: datetime) -> None:
    """Take a handle and its shares out of the directory."""
    server = own_server(session)
    if server and session.scalar(select(Person.id).where(*_named(server, handle))):
        sync_people(session, server, [], only=handle)
        rebuild_listing(session, server, now, only=handle)


def build_feeds(
    session: Session, server: Server, profile: LocalProfile, hidden: Hidden | None = None
) -> list[Feed]:
    """A profile's feeds, of its newest shares. With `hidden`, what moderators have hidden is left out."""
    rows = session.execute(_NEWEST_SHARES.where(LocalShare.profile_id == profile.id))
    shares = [
        Share(key, url, title, excerpt, image, tuple(names), int(at.timestamp()), remark=remark)
        for key, url, title, excerpt, image, names, at, remark in rows
    ]
    topics: Topics = {}
    for share in reversed(shares):  # the first spelling names the feed
        for name in share.categories:
            topics.setdefault(topic_basename(name), (name, set()))[1].add(share.key)
    if hidden:
        shares = list(_without_hidden(shares, f"{profile.handle}@{server.name}", hidden))
    return write_feeds(f"{server.shares_url}/shares/{profile.handle}", profile.display_name, shares, topics)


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
