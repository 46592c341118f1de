"""Listing, finding and describing an account's subscriptions."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from app.db.base import EPOCH
from app.db.sql import among, among_parameter, fetch_rows
from app.directory.browse.suggestions import sites_of
from app.directory.search_terms import MAX_QUERY_TERMS, fold
from app.directory.topics import topic_key
from app.feeds.person_feeds import Claim, find_claims
from app.feeds.sections import SITE_WIDE
from app.feeds.store import FeedState, retry_time
from app.fetch.schedule import CRAWL_INTERVAL, FeedSchedule
from app.models.directory import Person, Server, SharedFeed
from app.models.feeds import WebFeed
from app.models.timeline import PersonFollow, Subscription
from app.models.topics import PersonSite
from app.protocol.urls import parse_address, publisher_of

_GONE_ERROR = "its owner has left the network, no longer lists it, or is not shown on this hub"
_WAS_HTTP_HINT = ". Its address was http:, and the hub reads only https, which this site may not offer"

_SITES_BORROWED = 50

_BASE = select(
    *(Subscription.id, Subscription.public_id.label("public_id"), Subscription.title.label("own_title")),
    *(Subscription.folder, Subscription.muted),
)
_TO_WEB_FEEDS = (
    _BASE.add_columns(
        Subscription.was_http, Subscription.site_wide, WebFeed.url, WebFeed.state, WebFeed.error
    )
    .add_columns(WebFeed.about, WebFeed.schedule, WebFeed.read_at, WebFeed.read_url, WebFeed.failures)
    .add_columns(WebFeed.backing_off, WebFeed.in_directory)
    .join_from(Subscription, WebFeed)
    .where(Subscription.basename.is_(None), among_parameter(Subscription.id, "ids"))
)
_TO_PEOPLE = (
    _BASE.add_columns(Subscription.server, Subscription.handle, Subscription.basename, Subscription.feed_id)
    .add_columns(Subscription.url, PersonFollow.user_id, SharedFeed.xml_url, SharedFeed.html_url)
    .add_columns(SharedFeed.title, SharedFeed.error, SharedFeed.read_at, SharedFeed.hidden, SharedFeed.topic)
    .add_columns(Person.display_name, Person.avatar_url, Server.failures)
    .outerjoin_from(Subscription, PersonFollow, PersonFollow.has_subscription())
    .outerjoin(SharedFeed, SharedFeed.id == Subscription.shared_feed_id)
    .outerjoin(Person, Person.id == SharedFeed.person_id)
    .outerjoin(Server, Server.id == SharedFeed.server_id)
    .where(Subscription.basename.is_not(None), among_parameter(Subscription.id, "ids"))
)
_IS_OWN = Subscription.user_id == bindparam("user")
_COUNT = select(func.count()).where(_IS_OWN)
_PEOPLE = select(func.aggregate_strings(Subscription.handle + "@" + Subscription.server, " ")).where(_IS_OWN)


@dataclass(frozen=True, slots=True)
class Owner:
    """The person who owns a shared feed."""

    server: str
    handle: str
    basename: str  # of this feed
    display_name: str
    is_followed: bool  # the person is followed, including feeds that they add later

    @property
    def address(self) -> str:
        return f"{self.handle}@{self.server}"


@dataclass(frozen=True)
class Followed:
    """A subscription, with details from its stored feed or from the directory."""

    id: int
    url: str
    title: str
    own_title: str | None
    folder: list[str]
    state: str
    error: str | None
    interval: timedelta = CRAWL_INTERVAL
    read_at: datetime | None = None
    site_url: str | None = None
    icon_url: str | None = None
    rights: str | None = None
    person: Owner | None = None
    muted: bool = False
    notice: str | None = None
    retry_at: datetime | None = None  # when its follower may first retry it

    @property
    def name(self) -> str:
        """The label above its cards."""
        return self.own_title or (self.person.display_name if self.person else self.title)


def list_follows(session: Session, user_id: int) -> list[Followed]:
    """An account's subscriptions, sorted by folder and then title."""
    ids = session.scalars(select(Subscription.id).filter_by(user_id=user_id)).all()
    followed = describe(session, ids).values()
    return sorted(
        followed, key=lambda each: ([name.casefold() for name in each.folder], each.title.casefold(), each.id)
    )


def matching(follows: list[Followed], query: str) -> list[Followed]:
    """The follows whose title, owner, address or folder contain every word of the query."""
    words = fold(query).split()[:MAX_QUERY_TERMS]

    def matches(each: Followed) -> bool:
        owner = each.person.display_name if each.person else ""
        text = fold(" ".join([each.title, owner, each.url, *each.folder]))
        return all(word in text for word in words)

    return list(filter(matches, follows)) if words else follows


def describe_by_id(session: Session, user_id: int, public_ids: Collection[int]) -> dict[int, Followed]:
    """Describe an account's subscriptions, keyed by public id."""
    ids = select(Subscription.id).where(
        Subscription.user_id == user_id, among(Subscription.public_id, public_ids)
    )
    return {each.id: each for each in describe(session, session.scalars(ids).all()).values()}


def count_follows(session: Session, user_id: int) -> int:
    return session.connection().scalar(_COUNT, {"user": user_id}) or 0


def count_unfetched(session: Session, user_id: int) -> int:
    unfetched = select(func.count()).join_from(Subscription, WebFeed).where(WebFeed.read_at.is_(None))
    return session.scalar(unfetched.where(Subscription.user_id == user_id)) or 0


def followed_people(session: Session, user_id: int) -> set[str]:
    """The `handle@server` of everyone with a feed that the account follows."""
    return set((session.connection().scalar(_PEOPLE, {"user": user_id}) or "").split())


def followed_sites(session: Session, user_id: int) -> set[str]:
    """The sites of the account's web feeds. If it has none, those that its people share from."""
    own = Subscription.user_id == user_id
    feeds = select(WebFeed.url, WebFeed.about).join(Subscription).where(own, Subscription.basename.is_(None))
    people = select(SharedFeed.person_id).join(Subscription).where(own)
    theirs = select(PersonSite.site).where(PersonSite.person_id.in_(people)).group_by(PersonSite.site)
    return sites_of((url, about.get("siteUrl")) for url, about in session.execute(feeds)) or set(
        session.scalars(theirs.order_by(func.sum(PersonSite.share_count).desc()).limit(_SITES_BORROWED))
    )


def followed_feeds_of(session: Session, user_id: int, person_id: int) -> set[str]:
    """The addresses of a person's feeds that the account follows."""
    feeds = select(SharedFeed.xml_url).join(Subscription).where(SharedFeed.person_id == person_id)
    return set(session.scalars(feeds.where(Subscription.user_id == user_id)))


def find_subscription(session: Session, user_id: int, url: str) -> Subscription | None:
    """Find an account's subscription by its feed's current address, or else by an earlier one."""
    addresses = select(WebFeed.moved_to, WebFeed.read_url, WebFeed.in_directory)
    web = session.execute(addresses.where(WebFeed.url == url)).first()
    own = select(Subscription).filter_by(user_id=user_id).limit(1)
    for address in filter(None, (url, web and (web.read_url if web.in_directory else web.moved_to))):
        for query in (
            own.join(SharedFeed).where(SharedFeed.xml_url == address),
            own.join(WebFeed).where(WebFeed.url == address, Subscription.basename.is_(None)),
            own.where(Subscription.url == address),
        ):
            if found := session.scalar(query):
                return found
    return None


def is_following(session: Session, user_id: int, url: str) -> bool:
    """Whether the account follows `url`, which may also be a person's `handle@server`."""
    if person := parse_address(url):
        return session.get(PersonFollow, (user_id, person[1], person[0])) is not None
    return find_subscription(session, user_id, url) is not None


def describe(session: Session, ids: Collection[int]) -> dict[int, Followed]:
    """Describe subscriptions, keyed by row id."""
    connection = session.connection()
    shared = fetch_rows(connection, _TO_PEOPLE, {"ids": list(ids)})
    web = fetch_rows(connection, _TO_WEB_FEEDS, {"ids": list(ids)}) if len(shared) < len(ids) else []
    claims = find_claims(session, [url for row in web for url in (row.url, row.read_url)])
    described = {row.id: _describe_shared_feed(row) for row in shared}
    return described | {
        row.id: _describe_web_feed(row, claims.get(row.url) or claims.get(row.read_url)) for row in web
    }


def gone_title(server: str, handle: str, basename: str) -> str:
    """The title for a person's feed that the directory does not show."""
    return " · ".join(filter(None, (f"{handle}@{server}", basename)))


def _describe_web_feed(row: Any, claim: Claim | None) -> Followed:
    if claim.feed_id is None if claim else row.in_directory:
        return _followed(row, row.own_title, row.url, None, state=FeedState.GONE, error=_GONE_ERROR)
    about, never_worked = row.about, row.read_url is None
    return _followed(
        *(row, row.own_title, row.url, about.get("title")),
        state=row.state,
        error=row.error and row.error + (_WAS_HTTP_HINT if row.was_http and never_worked else ""),
        interval=FeedSchedule(**row.schedule).interval,
        read_at=row.read_at,
        site_url=about.get("siteUrl"),
        icon_url=about.get("iconUrl"),
        rights=about.get("rights"),
        notice=SITE_WIDE if row.site_wide else None,
        retry_at=retry_time(row),
    )


def _describe_shared_feed(row: Any) -> Followed:
    owner = Owner(
        row.server, row.handle, row.basename, row.display_name or row.handle, row.user_id is not None
    )
    own_title = row.own_title
    if row.xml_url is None:
        title = gone_title(row.server, row.handle, row.basename)
        return _followed(
            row, own_title, row.url, title, state=FeedState.GONE, error=_GONE_ERROR, person=owner
        )
    if own_title and row.hidden and topic_key(row.topic) in topic_key(own_title):
        own_title = None  # an import of the hub's own OPML stores the feed's title as the account's
    error, unfetched = row.error or ("its server is failing" if row.failures else None), row.read_at == EPOCH
    url = row.url if row.feed_id else row.xml_url  # the address that redirects to it, if any
    return _followed(
        *(row, own_title, url, row.title),
        state=FeedState.FAILING if error else FeedState.UNREAD if unfetched else FeedState.OK,
        error=error,
        read_at=None if unfetched else row.read_at,
        site_url=row.html_url,
        icon_url=row.avatar_url,
        person=owner,
    )


def _followed(row: Any, own_title: str | None, url: str, title: str | None, **fields: Any) -> Followed:
    title = own_title or title or publisher_of(url)
    return Followed(row.public_id, url, title, own_title, row.folder, muted=row.muted, **fields)
