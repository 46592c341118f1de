"""Listed people's feeds, as previews and timelines see them: from the stored shares, with no fetch."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from posixpath import normpath
from typing import Any
from urllib.parse import unquote

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.directory.browse.people import people_by_id
from app.directory.states import State
from app.directory.visibility import ServerState, is_visible, load_hidden
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.in_list import among
from app.parsing.card_json import card_to_json
from app.parsing.model import Card
from app.protocol.fields import JsonObject
from app.protocol.urls import origin_of

CARD_COLUMNS = (
    select(Share.id, Share.guid, Share.copy_url, Share.title, Share.url, Share.excerpt, Share.image_url)
    .add_columns(Share.shared_at, Share.details, Article.key, SharedFeed.language)
    .join_from(Share, Article)
    .join(SharedFeed)
)


def claimed_feeds(session: Session, urls: Iterable[str]) -> dict[str, int | None]:
    """Which of these addresses are the directory's: each one's feed id, or None where it is withheld."""
    folders = {url: folder for url in urls if (folder := _folder_of(url))}
    if not folders:
        return {}
    connection, servers_at = session.connection(), defaultdict(list)
    servers = select(Server.shares_url, Server.name, Server.state, Server.dormant)
    origins = {origin for origin, _ in folders.values()}
    for origin, *server in connection.execute(servers.where(among(Server.shares_url, origins))):
        servers_at[origin].append(ServerState._make(server))
    folders = {url: folder for url, folder in folders.items() if folder[0] in servers_at}
    if not folders:
        return {}

    feeds = select(SharedFeed.xml_url, SharedFeed.id).join(Person, Person.id == SharedFeed.person_id)
    shown = feeds.where(among(SharedFeed.xml_url, folders), is_visible(Person))
    claimed: dict[str, int | None] = dict(connection.execute(shown).all())
    hidden = load_hidden(session)
    for url in folders.keys() - claimed.keys():
        origin, handle = folders[url]
        if any(hidden.withholds(server, handle) for server in servers_at[origin]):
            claimed[url] = None
    return claimed


def _folder_of(url: str) -> tuple[str, str] | None:
    """The origin and handle of an address that lies where a person's folder would."""
    origin, found, rest = _as_served(url).partition("/shares/")
    return (origin, rest.partition("/")[0]) if found else None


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


def feed_addresses(session: Session, ids: list[int]) -> dict[int, str]:
    """For feeds whose owners are already known to be visible."""
    feeds = select(SharedFeed.id, SharedFeed.xml_url).where(SharedFeed.id.in_(ids))
    return dict(session.execute(feeds).all())


def share_times(session: Session, url: str) -> dict[str, datetime]:
    """When each article stored for a feed was shared, by articleKey."""
    shares = select(Article.key, Share.shared_at).join_from(SharedFeed, Share).join(Article)
    return dict(session.execute(shares.where(SharedFeed.xml_url == url)).all())


def newest_cards(session: Session, feed_id: int, limit: int | None) -> list[JsonObject]:
    shares = CARD_COLUMNS.where(Share.feed_id == feed_id, is_visible(Article))
    return list(
        map(share_card, session.execute(shares.order_by(Share.shared_at.desc(), Share.id).limit(limit)))
    )


def share_card(share: Sequence[Any]) -> JsonObject:
    """From a row of CARD_COLUMNS. Its address is the article's, and its date is when it was shared."""
    _, guid, copy_url, title, url, excerpt, image_url, shared_at, details, key, language = share
    card = Card(
        guid or copy_url or url,
        title,
        url,
        excerpt,
        image_url,
        None,
        shared_at,
        language=language,
        article_key=key,
    )
    return card_to_json(card) | json.loads(details) if details else card_to_json(card)


def owners_of(session: Session, urls: Collection[str]) -> dict[str, tuple[str, str, str]]:
    """The server, handle and basename of each address that a listed server's roster names."""
    feeds = select(SharedFeed.xml_url, Server.name, Person.handle, SharedFeed.basename).select_from(
        SharedFeed
    )
    joined = feeds.join(Person, Person.id == SharedFeed.person_id).join(
        Server, Server.id == SharedFeed.server_id
    )
    named = joined.where(
        among(SharedFeed.xml_url, urls),
        Person.published,
        Server.state + "" == State.LISTED,
    )
    return {url: (server, handle, basename) for url, server, handle, basename in session.execute(named)}
