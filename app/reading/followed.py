"""An account's follows, as they are shown to it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.directory.terms import MAX_QUERY_TERMS, fold
from app.directory.topics import topic_key
from app.fetch.schedule import CRAWL_INTERVAL, Pace
from app.models.base import EPOCH
from app.models.directory import Person, Server, SharedFeed
from app.models.in_list import among_parameter
from app.models.prepared import Prepared
from app.models.reading import Follow, WebFeed
from app.protocol.fields import JsonObject, present
from app.protocol.names import parse_address
from app.protocol.urls import publisher_of
from app.reading.adoption import Claim, find_claims
from app.reading.copies import FeedState, retry_time
from app.reading.sections import SITE_WIDE
from app.reading.sources import Source, sources_of
from app.reading.streams import SHARES, WEB_ITEMS

_GONE = "its owner has left the network, no longer lists it, or is not shown on this hub"
_WAS_HTTP = ". Its address was http:, and the hub reads only https, which this site may not offer"

_WEB_FEEDS = Prepared(
    select(
        WebFeed.id, WebFeed.url, WebFeed.state, WebFeed.error, WebFeed.about, WebFeed.pace, WebFeed.read_at
    )
    .add_columns(WebFeed.read_url, WebFeed.failures, WebFeed.resting, WebFeed.in_directory)
    .where(among_parameter(WebFeed.id, "ids"))
)
_SHARED_FEEDS = Prepared(
    select(SharedFeed.id, SharedFeed.xml_url, SharedFeed.html_url, SharedFeed.title, SharedFeed.error)
    .add_columns(SharedFeed.read_at, Person.display_name, Person.avatar_url, Server.failures)
    .add_columns(SharedFeed.hidden, SharedFeed.topic)
    .join_from(SharedFeed, Person, Person.id == SharedFeed.person_id)
    .join(Server, Server.id == SharedFeed.server_id)
    .where(among_parameter(SharedFeed.id, "ids"))
)


@dataclass(frozen=True, slots=True)
class Owner:
    """The person whose feed it is."""

    server: str
    handle: str
    display_name: str
    is_followed: bool  # as a whole, with whatever feeds they add

    @property
    def address(self) -> str:
        return f"{self.handle}@{self.server}"


@dataclass(frozen=True)
class Followed:
    """A follow, with whatever the feed's copy or the directory says about it."""

    id: int
    url: str
    title: str
    own_title: str | None
    folder: list[str]
    state: str
    error: str | None
    interval: timedelta
    read_at: datetime | None = None
    site_url: str | None = None
    icon_url: str | None = None
    rights: str | None = None
    person: Owner | None = None
    muted: bool = False
    notice: str | None = None
    retry_at: datetime | None = None  # from when its follower may have it tried again

    @property
    def name(self) -> str:
        """The label above its cards."""
        return self.own_title or (self.person.display_name if self.person else self.title)

    def shape(self) -> JsonObject:
        return present(
            id=self.id,
            feedUrl=self.url,
            title=self.title,
            state=self.state,
            folder=self.folder or None,
            error=self.error,
            notice=self.notice,
            person=self.person.address if self.person and self.person.is_followed else None,
            muted=self.muted or None,
        )


def list_follows(session: Session, user_id: int) -> list[Followed]:
    """By folder, then by title."""
    followed = describe(session, sources_of(session, user_id).by_id.values())
    return sorted(
        followed, key=lambda each: ([name.casefold() for name in each.folder], each.title.casefold(), each.id)
    )


def matching(follows: list[Followed], query: str) -> list[Followed]:
    """Those whose names, folder or address hold every word."""
    words = fold(query).split()[:MAX_QUERY_TERMS]

    def matches(each: Followed) -> bool:
        text = fold(" ".join([each.title, each.name, each.url, *each.folder]))
        return all(word in text for word in words)

    return list(filter(matches, follows)) if words else follows


def describe_by_id(session: Session, user_id: int, ids: Iterable[int]) -> dict[int, Followed]:
    sources = sources_of(session, user_id).by_id
    return {each.id: each for each in describe(session, [sources[id] for id in set(ids) if id in sources])}


def followed_feeds_of(session: Session, user_id: int, person_ids: Iterable[int]) -> dict[int, set[str]]:
    """For each of these people that the account follows, the addresses of the feeds that it follows."""
    people, feeds = set(person_ids), sources_of(session, user_id).all.feeds[SHARES.number]
    result: dict[int, set[str]] = {}
    if ids := [id for id, source in feeds.items() if source.person_id in people]:
        for person_id, url in session.execute(
            select(SharedFeed.person_id, SharedFeed.xml_url).where(SharedFeed.id.in_(ids))
        ):
            result.setdefault(person_id, set()).add(url)
    return result


def find_source(session: Session, sources: Collection[Source], url: str) -> Source | None:
    """By the address that its feed has now, or else by one that it had."""
    addresses = select(WebFeed.moved_to, WebFeed.read_url, WebFeed.in_directory)
    web = session.execute(addresses.where(WebFeed.url == url)).first()
    onward = web and (web.read_url if web.in_directory else web.moved_to)
    by_feed = {(source.stream, source.feed_id): source for source in sources if source.feed_id}
    for address in filter(None, (url, onward)):
        current = [by_feed[feed] for feed in _feeds_at(session, address) if feed in by_feed]
        if found := current or [source for source in sources if source.follow.url == address]:
            return found[0]
    return None


def _feeds_at(session: Session, url: str) -> list[tuple[int, int]]:
    shared = session.scalars(select(SharedFeed.id).where(SharedFeed.xml_url == url)).all()
    web = session.scalars(select(WebFeed.id).where(WebFeed.url == url)).all()
    return [*((SHARES.number, id) for id in shared), *((WEB_ITEMS.number, id) for id in web)]


def is_following(session: Session, user_id: int, url: str) -> bool:
    """`url` may also be a person's `handle@server`."""
    sources = sources_of(session, user_id)
    if person := parse_address(url):
        return (person[1], person[0]) in sources.people
    return find_source(session, sources.by_id.values(), url) is not None


def folders_of(session: Session, user_id: int) -> list[list[str]]:
    return sources_of(session, user_id).folders


def count_unread(session: Session, user_id: int) -> int:
    """Web feeds that have yet to be fetched."""
    unfetched = select(func.count()).join_from(Follow, WebFeed).where(WebFeed.read_at.is_(None))
    return session.scalar(unfetched.where(Follow.user_id == user_id)) or 0


def describe(session: Session, sources: Collection[Source]) -> list[Followed]:
    feeds: dict[tuple[int, int | None], Any] = {}
    for stream, query in ((SHARES, _SHARED_FEEDS), (WEB_ITEMS, _WEB_FEEDS)):
        if ids := [source.feed_id for source in sources if source.stream == stream.number and source.feed_id]:
            feeds |= {(stream.number, row[0]): row for row in query(session, ids=ids)}
    web = [row for (stream, _), row in feeds.items() if stream == WEB_ITEMS.number]
    claims = find_claims(session, [url for row in web for url in (row.url, row.read_url)])
    described = []
    for source in sources:
        follow, feed = source.follow, feeds.get((source.stream, source.feed_id))
        facts = (
            _web_facts(source, feed, claims.get(feed.url) or claims.get(feed.read_url))
            if source.stream == WEB_ITEMS.number and feed
            else _shared_facts(source, feed)
        )
        own_title, url = follow.title if source.has_row else None, facts.pop("url")
        hidden_topic = feed.topic if source.stream == SHARES.number and feed and feed.hidden else None
        if own_title and hidden_topic and topic_key(hidden_topic) in topic_key(own_title):
            own_title = None  # an import of the hub's own OPML stores the feed's title as the account's
        title = facts.pop("title") or publisher_of(url)
        described.append(
            Followed(
                source.id, url, own_title or title, own_title, follow.folder, muted=follow.muted, **facts
            )
        )
    return described


def _web_facts(source: Source, feed: Any, claim: Claim | None) -> JsonObject:
    if claim.feed_id is None if claim else feed.in_directory:
        return {
            "url": feed.url,
            "title": None,
            "state": FeedState.GONE,
            "error": _GONE,
            "interval": CRAWL_INTERVAL,
        }
    about, never_worked = feed.about, feed.read_url is None
    return {
        "url": feed.url,
        "title": about.get("title"),
        "state": feed.state,
        "error": feed.error and feed.error + (_WAS_HTTP if source.follow.was_http and never_worked else ""),
        "interval": Pace(**feed.pace).interval,
        "read_at": feed.read_at,
        "site_url": about.get("siteUrl"),
        "icon_url": about.get("iconUrl"),
        "rights": about.get("rights"),
        "notice": SITE_WIDE if source.follow.site_wide else None,
        "retry_at": retry_time(feed),
    }


def _shared_facts(source: Source, feed: Any) -> JsonObject:
    follow = source.follow
    if feed is None:
        owner = Owner(follow.server, follow.handle, follow.handle, source.with_person)
        gone = {"state": FeedState.GONE, "error": _GONE, "interval": CRAWL_INTERVAL, "person": owner}
        return gone | {"url": follow.url, "title": f"{owner.address} · {source.basename}"}
    _, url, page, title, error, read_at, name, avatar_url, server_failures, *_ = feed
    error, unread = error or ("its server is failing" if server_failures else None), read_at == EPOCH
    return {
        "url": follow.url if follow.feed_id else url,  # the address that redirects to it, if any
        "title": title,
        "state": FeedState.FAILING if error else FeedState.UNREAD if unread else FeedState.OK,
        "error": error,
        "interval": CRAWL_INTERVAL,
        "read_at": None if unread else read_at,
        "site_url": page,
        "icon_url": avatar_url,
        "person": Owner(follow.server, follow.handle, name, source.with_person),
    }
