"""Queries for visible people, their feeds and their shares.

Previews and timelines read a listed person's feed from its stored shares, with no fetch.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from posixpath import normpath
from typing import Any
from urllib.parse import unquote

from sqlalchemy import Row, Select, case, exists, func, or_, select
from sqlalchemy.orm import Session, aliased, selectinload

from app.db.sql import among, among_parameter
from app.directory.browse.paging import Page, page_bounds
from app.directory.browse.servers import LISTED, network_totals
from app.directory.state_machine import State
from app.directory.trends.score import interleave
from app.directory.visibility import ServerState, is_visible, load_hidden
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.topics import PersonLanguage
from app.parsing.alerts import in_force
from app.parsing.model import Card, card_to_json
from app.protocol.fields import JsonObject
from app.protocol.urls import origin_of

PEOPLE_ORDERS = {
    "active": (Person.active_at.desc(), Person.id.desc()),
    "name": (Person.sort_name, Person.id),
    "newest": (Person.id.desc(),),
}
_LANGUAGE_ORDERS = {
    "active": (PersonLanguage.active_at.desc(), PersonLanguage.person_id.desc()),
    "name": (PersonLanguage.sort_name, PersonLanguage.person_id),
    "newest": (PersonLanguage.person_id.desc(),),
}
_CANDIDATES = 200

# In another reader, a feed called "Saved" needs its owner's name, so one that lacks it gets a prefix.
_TITLE_NAMES_OWNER = or_(
    *(
        func.lower(func.substr(SharedFeed.title, 1, func.length(name) + 1)).in_(
            [func.lower(name + after) for after in ("", " ", "’", "'", ":")]
        )
        for name in (Person.display_name, Person.handle)
    )
)
NAMED_FEEDS = (
    select(
        Server.name,
        case((_TITLE_NAMES_OWNER, SharedFeed.title), else_=Person.display_name + " · " + SharedFeed.title),
    )
    .add_columns(SharedFeed.xml_url, SharedFeed.html_url)
    .join_from(Server, Person)
    .join(SharedFeed, SharedFeed.person_id == Person.id)
    .where(is_visible(Person), ~SharedFeed.hidden)
)
_HAS_FEED = exists().where(SharedFeed.person_id == Person.id, ~SharedFeed.hidden)
NAMED_PEOPLE = (
    select(Server.name, Person.handle, Person.display_name)
    .join_from(Server, Person)
    .where(is_visible(Person), _HAS_FEED)
)
CARD_COLUMNS = (
    select(Share.id, Share.guid, Share.copy_url, Share.title, Share.url, Share.excerpt, Share.image_url)
    .add_columns(Share.shared_at, Share.details, Article.key, SharedFeed.language)
    .join_from(Share, Article)
    .join(SharedFeed)
)
_IN_IDS = among_parameter(Person.id, "ids")
_PEOPLE = select(Person).where(_IN_IDS)
_DOMAINS = select(Person.id, Server.domain).join(Server).where(_IN_IDS, is_visible(Person))
_WITH_FEEDS = select(Person.id).where(_IN_IDS, _HAS_FEED)


def find_person(session: Session, server: str, handle: str) -> Person | None:
    server_id = select(Server.id).where(Server.name == server).correlate(None).scalar_subquery()
    person = session.scalar(select(Person).where(Person.server_id == server_id, Person.handle == handle))
    return person if person and person.visible else None


def people_by_id(session: Session, ids: Iterable[int], *, with_feeds: bool = False) -> dict[int, Person]:
    people = _PEOPLE.options(selectinload(Person.feeds)) if with_feeds else _PEOPLE
    found = session.scalars(people, {"ids": list(set(ids))})
    return {person.id: person for person in found if person.visible}


def people_in_order(session: Session, ids: Sequence[int]) -> list[Person]:
    people = people_by_id(session, ids)
    return [people[id] for id in ids if id in people]


def first_feeds(session: Session, ids: Collection[int], limit: int) -> dict[int, list[SharedFeed]]:
    """Each of these people's first few feeds, by the person's id."""
    feeds = select(SharedFeed).where(
        SharedFeed.person_id.in_(ids), SharedFeed.position < limit, ~SharedFeed.hidden
    )
    found: dict[int, list[SharedFeed]] = {id: [] for id in ids}
    for feed in session.scalars(feeds.order_by(SharedFeed.position)):
        found[feed.person_id].append(feed)
    return found


def feed_counts(session: Session, ids: Collection[int]) -> Counter[int]:
    counts = select(SharedFeed.person_id, func.count()).where(
        SharedFeed.person_id.in_(ids), ~SharedFeed.hidden
    )
    return Counter(dict(session.execute(counts.group_by(SharedFeed.person_id)).all()))


def list_people(
    session: Session, order: str, server: Server | None, page: int, size: int, language: str = ""
) -> Page[Person]:
    if language:
        ids = select(PersonLanguage.person_id).where(PersonLanguage.language == language)
        ids = ids.where(*([PersonLanguage.server_id == server.id] if server else []))
        total = session.scalar(ids.with_only_columns(func.count())) or 0
        ids = ids.order_by(*_LANGUAGE_ORDERS[order])
    else:
        total = server.people_count if server else network_totals(session).people
        ids = _visible_ids(order).where(*([Person.server_id == server.id] if server else []))
    number, offset = page_bounds(page, size, total)
    # Skipping to a deep page walks the index alone; only that page's people are loaded.
    return Page(
        people_in_order(session, session.scalars(ids.offset(offset).limit(size)).all()), number, size, total
    )


def people_interleaved(session: Session, weights: Counter[int], count: int) -> list[Person]:
    """The top people by `weights`, keyed by id. A domain's third follows every other domain's first two."""
    candidates = [id for id, _ in weights.most_common(_CANDIDATES)]
    domains = dict(session.execute(_DOMAINS, {"ids": candidates}).all())
    interleaved = interleave([id for id in candidates if id in domains], domains.get, 2)
    return people_in_order(session, interleaved[:count])


def ids_with_feeds(session: Session, ids: Collection[int]) -> set[int]:
    """The ids of those people who have a feed to follow."""
    return set(session.scalars(_WITH_FEEDS, {"ids": list(ids)}))


def people_to_follow(session: Session, count: int) -> list[Person]:
    """Recently active people, from as many servers as possible."""
    recent = session.execute(_visible_ids("active").add_columns(Person.server_id).limit(_CANDIDATES)).all()
    return people_in_order(
        session, [row.id for row in interleave(list(recent), lambda row: row.server_id, 1)[:count]]
    )


def similar_people(
    session: Session, person: Person, articles: Iterable[Article], count: int
) -> list[tuple[Person, int]]:
    """People who recently shared the most of these articles, each with their total articles in common."""
    overlap = Counter(id for article in articles for id in article.latest_sharers if id != person.id)
    others, own = people_interleaved(session, overlap, count), aliased(Share)
    in_common = (
        select(Share.person_id, func.count(Share.article_id.distinct()))
        .join(Article)
        .where(Share.person_id.in_([other.id for other in others]), is_visible(Article))
        .where((Share.article_id + 0).in_(select(own.article_id).where(own.person_id == person.id)))
    )
    counts = dict(session.execute(in_common.group_by(Share.person_id)).all())
    return sorted(
        ((other, counts[other.id]) for other in others if other.id in counts), key=lambda pair: -pair[1]
    )


def active_addresses(session: Session, count: int) -> Sequence[tuple[str, str]]:
    """(server, handle) of the most recently active people."""
    server = select(Server.name).where(Server.id == Person.server_id).scalar_subquery()
    return session.execute(_visible_ids("active").with_only_columns(server, Person.handle).limit(count)).all()


def visible_feeds(
    session: Session, of: Server | Person | None, language: str = ""
) -> Iterator[Row[str, str, str, str | None]]:
    """(server, title, feed URL, page URL) of one person's feeds, one server's, or everyone's."""
    return _streamed(
        session, NAMED_FEEDS.order_by(Server.name, Person.handle, SharedFeed.position), of, language
    )


def visible_people(
    session: Session, of: Server | Person | None, language: str = ""
) -> Iterator[Row[str, str, str]]:
    """(server, handle, name) of the people whose feeds `visible_feeds` gives."""
    return _streamed(session, NAMED_PEOPLE.order_by(Server.name, Person.handle), of, language)


def directory_feed_ids(session: Session, urls: Iterable[str]) -> dict[str, int | None]:
    """The URLs that belong to the directory, each with its feed id, or None if the feed is withheld."""
    folders = {url: folder for url in urls if (folder := _folder_of(url))}
    if not folders:
        return {}
    connection, servers_at = session.connection(), defaultdict(list)
    servers = select(Server.shares_url, Server.name, Server.state, Server.dormant, Server.local)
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
        # The hub never fetches itself.
        if any(server.local or hidden.withholds(server, handle) for server in servers_at[origin]):
            claimed[url] = None
    return claimed


def feeds_with_owners(session: Session, ids: Iterable[int]) -> dict[int, tuple[SharedFeed, Person]]:
    feeds = session.scalars(select(SharedFeed).where(SharedFeed.id.in_(set(ids)))).all()
    people = people_by_id(session, (feed.person_id for feed in feeds))
    return {feed.id: (feed, people[feed.person_id]) for feed in feeds if feed.person_id in people}


def feed_addresses(session: Session, ids: list[int]) -> dict[int, str]:
    """Feed URLs by id. The caller must already know that their owners are visible."""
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


def shown_share(card: JsonObject, now: datetime) -> JsonObject:
    """A shared card as it is displayed: an expired alert becomes a plain share."""
    return in_force(card, now) or {key: value for key, value in card.items() if key != "alert"}


def share_card(share: Sequence[Any]) -> JsonObject:
    """Build a card from a row of `CARD_COLUMNS`, with the article's URL and the share's date."""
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
    """(server, handle, basename) for each of these URLs that is in a listed server's roster."""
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


def _streamed(session: Session, query: Any, of: Server | Person | None, language: str) -> Iterator[Any]:
    query = query.where(LISTED, *([type(of).id == of.id] if of else []))
    if language:
        query = query.where(
            exists().where(PersonLanguage.language == language, PersonLanguage.person_id == Person.id)
        )
    with session.connection().execute(query.execution_options(yield_per=1000)) as rows:
        yield from rows


def _visible_ids(order: str) -> Select[int]:
    return select(Person.id).where(Person.visible).order_by(*PEOPLE_ORDERS[order])


def _folder_of(url: str) -> tuple[str, str] | None:
    """The origin and handle of a URL under `/shares/<handle>`, or None for any other."""
    origin, found, rest = _as_served(url).partition("/shares/")
    return (origin, rest.partition("/")[0]) if found else None


def _as_served(url: str) -> str:
    """Decode escapes and merge slashes as web servers do, since many spellings reach one person's folder."""
    if "%" not in url and url.count("//") == 1:
        return url
    origin = origin_of(url)
    return origin + normpath("/" + unquote(url[len(origin) :].partition("?")[0]).lstrip("/"))
