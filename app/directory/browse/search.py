"""Site search over people, servers, topics and articles."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any
from urllib.parse import urlsplit

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import Session

from app.db.base import begins_with
from app.db.sql import among
from app.directory.addresses import Address, addresses_in, recognise
from app.directory.browse.articles import Story, articles_by_id, count_articles, find_article, stories_by_id
from app.directory.browse.people import find_person, people_in_order
from app.directory.browse.servers import LISTED, find_listed
from app.directory.browse.topics import find_topic, topics_with_prefix
from app.directory.search_terms import Spellings, index_terms, query_terms, sort_key
from app.directory.visibility import is_visible
from app.models.directory import IS_CANDIDATE, Article, Person, Server, Share
from app.models.fulltext import Searchable, has_terms, newest_matches, terms_model
from app.models.topics import PersonLanguage, Topic
from app.parsing.text import clip
from app.protocol.article_key import key_of, normalise
from app.protocol.urls import publisher_of
from app.publisher.addresses import clean_address

MAX_QUERY = 2048
CANDIDATES = 500  # only this many of the newest matches are ranked, so that common words stay cheap
KINDS = ("people", "servers", "articles")

# When there are more matches than CANDIDATES, the most shared articles are scanned too.
_POPULAR_SCANNED = 2000
_MAX_SCAN_MATCHES = 100  # the matches that such a scan may add
_SHARES_READ, _MAX_TOPICS = 500, 8
_COPIES_COMPARED, _TRACKED_SCANNED = 500, 2000
_FILE_ENDING = re.compile(r"\.(?:json|rss|opml)$")
_DOCUMENT = re.compile(r"/(?:\.well-known/rssnetwork\.json|server\.json|shares(?:/|/shares\.json)?)")


@dataclass(frozen=True)
class Results:
    people: list[Person] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    stories: list[Story] = field(default_factory=list)
    topics: list[Topic] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)  # by kind
    capped: set[str] = field(default_factory=set)  # the kinds that have more matches than were ranked
    reasons: dict[int, str] = field(default_factory=dict)  # by id, for people who match only by a share
    kinds: Sequence[str] = KINDS  # with that of the best match first

    def __bool__(self) -> bool:
        return bool(self.totals.total() or self.topics)


def exact_match(session: Session, typed: str) -> Person | Article | None:
    """The person or article whose address is in a text, in any spelling or as a sharer's own copy."""
    return next(filter(None, (_named_by(session, address) for address in addresses_in(typed))), None)


def hub_page(session: Session, typed: str, own_origin: str) -> Server | Topic | str | None:
    """The server, topic or publisher whose page on the hub is named in a text.

    Many sites have /topics/ and /publishers/, so those count only at the hub's own address.
    """
    address = recognise(typed)
    if not (address and address.url):
        return None
    is_own, host = publisher_of(address.url) == publisher_of(own_origin), address.page_host or ""
    if address.topic and is_own:
        return find_topic(session, address.topic) or find_topic(session, _FILE_ENDING.sub("", address.topic))
    if "/publishers/" in address.url:
        return host if is_own and count_articles(session, host := host.removeprefix("www.")) else None
    return find_listed(session, host) if host else None


def server_at(session: Session, address: Address) -> Server | None:
    """The server whose own host or shares host an address names, bare or with a protocol document."""
    if not (address.url and (address.is_site or _DOCUMENT.fullmatch(urlsplit(address.url).path))):
        return None
    by_shares_host = select(Server).where(Server.shares_url == f"https://{address.host}", LISTED)
    return find_listed(session, address.host or "") or session.scalar(by_shares_host.limit(1))


def search(session: Session, typed: str, limit: int, page: int = 1, language: str = "") -> Results:
    """One page of results, with up to `limit` of each kind. `language` filters the people and articles."""
    terms = query_terms(typed[:MAX_QUERY])
    if not terms:
        return Results()
    finder, start = _Finder(session, terms, language), (page - 1) * limit
    articles, server_ids = finder.articles(), finder.servers()
    named = finder.people(typed)
    shared = finder.sharers(articles, set(named))
    person_ids, shown = [*named, *shared], slice(start, start + limit)
    servers = {
        each.id: each for each in session.scalars(select(Server).where(Server.id.in_(server_ids[shown])))
    }
    people, stories = (
        people_in_order(session, person_ids[shown]),
        stories_by_id(session, [row.id for row in articles[shown]]),
    )
    names = {
        "people": [name for each in people for name in (each.display_name, each.handle)],
        "servers": [name for each in servers.values() for name in (each.title, each.name)],
        "articles": [name for each in stories for name in (each.article.title, each.article.publisher)],
    }
    return Results(
        people,
        [servers[id] for id in server_ids[shown]],
        stories,
        topics_with_prefix(session, typed, _MAX_TOPICS) if page == 1 else [],
        Counter(people=len(person_ids), servers=len(server_ids), articles=len(articles)),
        finder.capped,
        {id: f"Shared “{clip(shared[id], 70)}”" for id in person_ids[shown] if id in shared},
        sorted(KINDS, key=lambda kind: finder.best_match(names[kind]), reverse=True),
    )


@dataclass
class _Finder:
    """Runs the queries of one search, noting in `capped` the kinds with too many matches to rank."""

    session: Session
    terms: list[Spellings]
    language: str
    capped: set[str] = field(default_factory=set)

    def articles(self) -> list[Any]:
        """Matching articles, most shared first. A match in the headline counts as several sharers."""
        in_language = [Article.language + "" == self.language] if self.language else []
        ids = self._newest(Article, is_visible(Article), *in_language)
        if "articles" in self.capped:
            most_shared = select(Article.id).where(IS_CANDIDATE).order_by(Article.max_score.desc())
            ids += self._scan(Article, most_shared, _POPULAR_SCANNED, *in_language)
        rows = self._rows(Article, ids, Article.title, Article.max_score, Article.people_count)
        return sorted(rows, key=lambda row: (-row[2] * self._name_match(row[1]), -row.id))

    def servers(self) -> list[int]:
        rows = self._rows(
            Server, self._newest(Server, LISTED), Server.title + " " + Server.name, Server.people_count
        )
        return self._named_first(rows)

    def people(self, typed: str) -> list[int]:
        ids = self._newest(Person, *self._people_filters())
        if "people" in self.capped:
            name = sort_key(typed)
            by_name = select(Person.id).where(Person.visible, begins_with(Person.sort_name, name))
            ids += self._scan(Person, by_name.order_by(Person.sort_name), CANDIDATES, *self._people_filters())
        return self._named_first(
            self._rows(Person, ids, Person.display_name + " " + Person.handle, Person.active_at)
        )

    def sharers(self, articles: list[Any], exclude: set[int]) -> dict[int, str]:
        """People who shared the top articles, most matches first, each with their best article's headline."""
        enough = bisect_left(list(accumulate(row.people_count for row in articles)), _SHARES_READ) + 1
        places = {row.id: place for place, row in enumerate(articles[:enough])}
        connection, best = self.session.connection(), defaultdict(set)
        shares = (
            select(Share.person_id, Share.article_id)
            .join(Person, Person.id == Share.person_id)
            .where(among(Share.article_id, places), *self._people_filters())
        )
        rows = connection.execute(shares.limit(2 * _SHARES_READ)).all()
        if enough < len(articles) or len(rows) == 2 * _SHARES_READ:
            self.capped.add("people")
        for person_id, article_id in rows:
            if person_id not in exclude:
                best[person_id].add(places[article_id])
        in_order = sorted(best, key=lambda id: (-len(best[id]), min(best[id]), id))
        return {id: articles[min(best[id])].title for id in in_order}

    def _people_filters(self) -> list[ColumnElement[bool]]:
        shares_in_language = exists().where(
            PersonLanguage.language == self.language, PersonLanguage.person_id == Person.id
        )
        return [is_visible(Person), *([shares_in_language] if self.language else [])]

    def _newest(self, model: Searchable, *shown: ColumnElement[bool]) -> list[int]:
        matches = newest_matches(self.session, model, self.terms).where(*shown).limit(CANDIDATES + 1)
        ids = list(self.session.connection().scalars(matches))
        if len(ids) > CANDIDATES:
            self.capped.add(model.__tablename__)
        return ids[:CANDIDATES]

    def _scan(
        self, model: Searchable, ids: Any, scan_limit: int, *shown: ColumnElement[bool]
    ) -> Sequence[int]:
        """The first matches in the order of `ids`, found without the full-text index."""
        first, indexed = ids.limit(scan_limit).subquery(), terms_model(model)
        # Scalar subqueries, since PostgreSQL turns EXISTS into a join, which loses the order.
        matches = select(first.c.id).where(
            select(has_terms(model, self.terms)).where(indexed.id == first.c.id).scalar_subquery(),
            *(select(each).where(model.id == first.c.id).scalar_subquery() for each in shown),
        )
        return self.session.connection().scalars(matches.limit(_MAX_SCAN_MATCHES)).all()

    def _rows(self, model: Searchable, ids: list[int], *columns: Any) -> Sequence[Any]:
        connection = self.session.connection()
        return connection.execute(select(model.id, *columns).where(among(model.id, ids))).all()

    def _named_first(self, rows: Sequence[Any]) -> list[int]:
        """Ids ordered by how well the name (second column) matches the query, then by the third column."""
        return [
            row.id
            for row in sorted(rows, key=lambda row: (self._name_match(row[1]), row[2], -row.id), reverse=True)
        ]

    def _name_match(self, name: str) -> float:
        """From 1, if no term begins a word of the name, to 4 if each is a whole word of it."""
        words = f" {index_terms(name)} "
        scores = (
            max(2 * (f" {each}" in words) + (f" {each} " in words) for each in term) for term in self.terms
        )
        return 1 + sum(scores) / len(self.terms)

    def best_match(self, names: Iterable[str]) -> tuple[float, int]:
        """How well the best of these names matches. Of two that hold every term, the shorter does."""
        return max(((self._name_match(name), -len(query_terms(name))) for name in names), default=(0, 0))


def _named_by(session: Session, address: Address) -> Person | Article | None:
    if address.person and (person := find_person(session, address.person[1], address.person[0])):
        return person
    if address.is_bare_name:
        return None
    articles = filter(None, (find_article(session, key) for key in address.keys))
    return next(articles, None) or _by_own_copy(session, address) or _by_cleaned_address(session, address)


def _by_cleaned_address(session: Session, address: Address) -> Article | None:
    """Find a recent article that its sharer's server published with a tracking parameter of its own."""
    if address.url is None:
        return None
    recent = select(Article.id, Article.url).where(
        Article.publisher == publisher_of(address.url), Article.visible
    )
    newest = recent.order_by(Article.last_shared_at.desc()).limit(_TRACKED_SCANNED).subquery()
    path = urlsplit(address.url).path.rstrip("/")
    tracked = select(newest).where(newest.c.url.contains("="), newest.c.url.contains(path, autoescape=True))
    ids = [id for id, url in session.execute(tracked) if key_of(clean_address(url)) in address.keys]
    return next(iter(articles_by_id(session, ids).values()), None)


def _by_own_copy(session: Session, address: Address) -> Article | None:
    """Find an article by the URL of a sharer's copy. The folder in that URL says whose shares to search."""
    normal = normalise(address.url) if address.url else ""
    origin, found, rest = normal.partition("/shares/")
    if not found:
        return None
    servers = select(Server.id).where(Server.shares_url.in_([origin, origin.replace("//", "//www.", 1)]))
    owner = select(Person.id).where(Person.server_id.in_(servers), Person.handle == rest.partition("/")[0])
    copies = select(Share.article_id, Share.copy_url).where(
        Share.person_id.in_(owner.where(is_visible(Person))),
        Share.copy_url.contains(rest.partition("?")[0], autoescape=True),
    )
    ids = [
        id for id, url in session.execute(copies.limit(_COPIES_COMPARED)) if url and normalise(url) == normal
    ]
    return next(iter(articles_by_id(session, ids).values()), None)
