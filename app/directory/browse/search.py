"""One search over people, servers and articles."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from app.directory.browse.articles import Story, articles_by_id, find_article, stories
from app.directory.browse.people import find_person, people_in_order
from app.directory.browse.servers import LISTED
from app.directory.terms import index_terms, query_terms
from app.directory.visibility import is_visible
from app.models.directory import Article, Person, Server, Share
from app.models.fulltext import Searchable, newest_matches
from app.protocol.article_key import article_key
from app.protocol.names import parse_address
from app.protocol.urls import serialise

MAX_QUERY = 2048
CANDIDATES = 200  # only the newest matches are ranked, so that a common word costs no more than a rare one


@dataclass(frozen=True)
class Results:
    people: list[Person] = field(default_factory=list)
    servers: list[Server] = field(default_factory=list)
    stories: list[Story] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.people or self.servers or self.stories)


def exact_match(session: Session, typed: str) -> Person | Article | None:
    """The person of a `handle@server`, or the article of any copy of its address."""
    if address := parse_address(typed):
        return find_person(session, address[1], address[0])
    key = article_key(typed) or (article_key(f"https://{typed}") if "/" in typed else None)
    return (find_article(session, key) or _by_own_copy(session, typed)) if key else None


def search(session: Session, typed: str, limit: int) -> Results:
    terms = query_terms(typed[:MAX_QUERY])
    if not terms:
        return Results()

    def best(model: Searchable, shown: ColumnElement[bool], name: Any, weight: Any) -> list[int]:
        """Those named by the query before those that only mention it, and then the weightiest."""
        ids = session.scalars(newest_matches(session, model, terms, CANDIDATES, shown)).all()
        rows = session.execute(
            select(model.id, name).where(model.id.in_(ids)).order_by(weight.desc(), model.id)
        )
        return [id for id, _ in sorted(rows, key=lambda row: _distance(terms, row[1]))[:limit]]

    person_ids = best(Person, is_visible(Person), Person.display_name + " " + Person.handle, Person.active_at)
    server_ids = best(Server, LISTED, Server.title + " " + Server.name, Server.people_count)
    article_ids = best(Article, is_visible(Article), Article.title, Article.reach)
    servers = {
        server.id: server for server in session.scalars(select(Server).where(Server.id.in_(server_ids)))
    }
    articles = articles_by_id(session, article_ids)
    return Results(
        people_in_order(session, person_ids),
        [servers[id] for id in server_ids if id in servers],
        stories(session, [articles[id] for id in article_ids if id in articles]),
    )


def _distance(terms: list[str], name: str) -> tuple[int, int]:
    """How many terms begin no word of the name, and how many are not whole words of it."""
    words = f" {index_terms(name)} "
    return sum(f" {term}" not in words for term in terms), sum(f" {term} " not in words for term in terms)


def _by_own_copy(session: Session, typed: str) -> Article | None:
    """A sharer's copy lies in their folder, which says whose shares to look through."""
    href = serialise(typed) or ""
    shares_url, found, rest = href.partition("/shares/")
    if not found:
        return None
    servers = select(Server.id).where(Server.shares_url == shares_url)
    owner = select(Person.id).where(Person.server_id.in_(servers), Person.handle == rest.partition("/")[0])
    copies = select(Share.article_id).where(Share.copy_url == href)
    ids = session.scalars(copies.where(Share.person_id.in_(owner.where(is_visible(Person)))).limit(1))
    return next(iter(articles_by_id(session, ids.all()).values()), None)
