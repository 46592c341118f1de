"""Listed people's feeds, as previews and timelines see them: from the stored shares, with no fetch."""

from collections.abc import Iterable
from posixpath import normpath
from urllib.parse import unquote

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.directory.browse.people import people_by_id
from app.directory.states import State
from app.directory.visibility import is_visible, load_hidden
from app.models.base import chunks
from app.models.bulk import among
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.protocol.fields import JsonObject, present
from app.protocol.times import timestamp
from app.protocol.urls import origin_of


def claimed_feeds(session: Session, urls: Iterable[str]) -> dict[str, int | None]:
    """Which of these addresses are the directory's: each one's feed id, or None where it is withheld."""
    folders = {url: parts for url in urls if (parts := _as_served(url).partition("/shares/"))[1]}
    if not folders:
        return {}
    hidden, claimed = load_hidden(session), dict[str, int | None]()
    withheld_origins, names = set(), dict[str, list[str]]()
    for origins in chunks({origin for origin, _, _ in folders.values()}):
        servers = select(Server.shares_url, Server.name, Server.state, Server.dormant)
        for origin, name, state, dormant in session.execute(servers.where(Server.shares_url.in_(origins))):
            names.setdefault(origin, []).append(name)
            if state == State.SUSPENDED or (state == State.LISTED and dormant):
                withheld_origins.add(origin)
    for url, (origin, _, rest) in folders.items():
        handle = rest.partition("/")[0]
        if origin in withheld_origins or any(
            hidden.covers_person(handle, name) for name in names.get(origin, ())
        ):
            claimed[url] = None
    feeds = select(SharedFeed.xml_url, SharedFeed.id).join(Person, Person.id == SharedFeed.person_id)
    on_servers = [url for url, (origin, _, _) in folders.items() if origin in names]
    theirs = among(session.connection(), SharedFeed.xml_url, on_servers)
    claimed.update(session.execute(feeds.where(theirs, is_visible(Person))).all())
    return claimed


def _as_served(url: str) -> str:
    """Web servers decode escapes and merge slashes, so many spellings reach one person's folder."""
    if "%" not in url and url.count("//") == 1:
        return url
    origin = origin_of(url)
    return origin + normpath("/" + unquote(url[len(origin) :].partition("?")[0]).lstrip("/"))


def feeds_with_owners(session: Session, ids: Iterable[int]) -> dict[int, tuple[SharedFeed, Person]]:
    feeds = session.scalars(select(SharedFeed).where(SharedFeed.id.in_(set(ids)))).all()
    people = people_by_id(session, (feed.person_id for feed in feeds))
    return {feed.id: (feed, people[feed.person_id]) for feed in feeds if feed.person_id in people}


def newest_cards(session: Session, feed_id: int, limit: int | None) -> list[JsonObject]:
    shares = select(Share, Article.key).join(Article).where(Share.feed_id == feed_id, is_visible(Article))
    rows = session.execute(shares.order_by(Share.shared_at.desc(), Share.id).limit(limit))
    return [share_card(share, key) for share, key in rows]


def share_card(share: Share, key: str) -> JsonObject:
    return present(
        id=share.guid or share.copy_url or share.url,
        title=share.title,
        url=share.url,
        articleKey=key,
        excerpt=share.excerpt,
        imageUrl=share.image_url,
        publishedAt=timestamp(share.shared_at),
    )
