"""Suggesting people by the sites that they share from. Nothing is stored or fetched.

A person scores for each of the visitor's sites that they share from, and more for a site that few people do.
Each site's stored list of people gives the candidates, who are then scored exactly.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from math import log, sqrt
from typing import NamedTuple

from sqlalchemy import Text, cast, func, select
from sqlalchemy.orm import Session

from app.db.sql import among_parameter, fetch_rows
from app.directory.browse.servers import network_totals
from app.directory.trends.score import interleave, round_numbers
from app.directory.visibility import is_visible
from app.models.directory import Article, Person, Server
from app.models.topics import PersonSite, Site
from app.protocol.urls import publisher_of, registrable_domain, serialise

MAX_SUGGESTED = 50
MAX_SITES = 5000
HEADLINES_PER_PERSON = 3

_PER_ROUND, _PER_DOMAIN = 3, 10
_LISTS_READ, _CANDIDATES_SEEN, _CANDIDATES_SCORED = 200, 400, 70
_USUAL_BREADTH = 50  # sites; someone who shares from more is likelier to match by chance

_PLAIN_HOST = re.compile(r"https?://(?:www\.)?([a-z0-9.-]+[a-z])(?:/|$)")  # needs no parser

_SITES = select(Site.id, Site.name, Site.people_count)
_SITES_BY_NAME = _SITES.where(among_parameter(Site.name, "values"))
_SITES_BY_ID = _SITES.where(among_parameter(Site.id, "values"))
_LISTS = select(Site.name, Site.people).where(among_parameter(Site.id, "ids"))
_PEOPLE = (
    select(Person.id, Server.domain, Server.name, Person.handle, Person.display_name)
    .join_from(Person, Server)
    .where(among_parameter(Person.id, "ids"), is_visible(Person))
)
# As words, three to a site: thousands of rows would take longer than all the rest.
_SITE_WORDS = (
    PersonSite.site
    + " "
    + cast(PersonSite.share_count, Text)
    + " "
    + cast(PersonSite.latest_article_id, Text)
)
_THEIR_SITES = (
    select(PersonSite.person_id, func.aggregate_strings(_SITE_WORDS, " ").label("words"))
    .where(among_parameter(PersonSite.person_id, "ids"))
    .group_by(PersonSite.person_id)
)
_HEADLINES = select(Article.id, Article.key, Article.title, Article.url).where(
    among_parameter(Article.id, "ids"), is_visible(Article)
)


class KnownSite(NamedTuple):
    """One of the visitor's sites that somebody here shares from."""

    id: int
    name: str
    people_count: int


class Headline(NamedTuple):
    key: str
    title: str
    url: str


class Suggestion(NamedTuple):
    person_id: int
    server: str
    handle: str
    display_name: str
    sites: list[str]  # the rarest first
    shares_count: int  # from those sites
    headlines: list[Headline]  # from other sites, and so new to the visitor


def sites_of(subscriptions: Iterable[tuple[str | None, str | None]]) -> set[str]:
    """The sites of (feed address, site address) pairs, up to MAX_SITES.

    Without a site address it is the feed's registrable domain. The feed's own host counts too, for an author
    on a platform that the Public Suffix List does not know.
    """
    sites: set[str] = set()
    for feed_url, site_url in subscriptions:
        if host := _host(site_url):
            sites.add(host)
        elif host := _host(feed_url):
            sites.update((host, registrable_domain(host)))
        if len(sites) >= MAX_SITES:
            break
    return sites


def known_sites(session: Session, names_or_ids: Collection[str] | Collection[int]) -> list[KnownSite]:
    """Those of the sites that anyone shares from, the rarest first."""
    query = _SITES_BY_ID if isinstance(next(iter(names_or_ids), ""), int) else _SITES_BY_NAME
    rows = fetch_rows(session.connection(), query, {"values": list(names_or_ids)})
    return sorted(map(KnownSite._make, rows), key=lambda site: (site.people_count, site.name))


def suggest_people(
    session: Session, sites: list[KnownSite], exclude: Collection[str] = (), limit: int = MAX_SUGGESTED
) -> list[Suggestion]:
    """The best matches, with domains taking turns. `exclude` names people as handle@server."""
    connection, everyone = session.connection(), network_totals(session).people
    weights = {site.name: log(1 + everyone / site.people_count) for site in sites}
    rough: dict[int, float] = defaultdict(float)
    for name, ids in fetch_rows(connection, _LISTS, {"ids": [site.id for site in sites[:_LISTS_READ]]}):
        weight = weights[name]
        for id in ids:
            rough[id] += weight
    seen = sorted(rough, key=rough.__getitem__, reverse=True)[: _CANDIDATES_SEEN + len(exclude)]
    people = {row[0]: row for row in fetch_rows(connection, _PEOPLE, {"ids": seen})}
    seen = [id for id in seen if id in people and f"{people[id][3]}@{people[id][2]}" not in exclude]
    candidates = interleave(seen, lambda id: people[id][1], _PER_DOMAIN)[:_CANDIDATES_SCORED]

    common, others = {}, {}
    for id, text in fetch_rows(connection, _THEIR_SITES, {"ids": candidates}):
        words = text.split()
        theirs = list(zip(words[::3], words[1::3], words[2::3], strict=True))
        common[id] = {site: int(count) for site, count, _ in theirs if site in weights}
        others[id] = [int(article_id) for site, _, article_id in theirs if site not in weights]
    scores = {id: _score(common[id], weights, len(others[id])) for id in common if common[id]}
    best = sorted(scores, key=lambda id: (-scores[id], id))
    rounds = round_numbers(best, lambda id: people[id][1], _PER_DOMAIN)
    best = [id for id, number in zip(best, rounds, strict=True) if not number]
    best = interleave(best, lambda id: people[id][1], _PER_ROUND)[:limit]

    newest = {id: sorted(others[id], reverse=True)[:HEADLINES_PER_PERSON] for id in best}
    rows = fetch_rows(connection, _HEADLINES, {"ids": [each for ids in newest.values() for each in ids]})
    headlines = {id: Headline(*rest) for id, *rest in rows}
    rarest_first = {site.name: place for place, site in enumerate(sites)}
    return [
        Suggestion(
            id,
            people[id][2],
            people[id][3],
            people[id][4],
            sorted(common[id], key=rarest_first.__getitem__),
            sum(common[id].values()),
            [headlines[each] for each in newest[id] if each in headlines],
        )
        for id in best
    ]


def _score(common: dict[str, int], weights: dict[str, float], other_sites: int) -> float:
    """Sharing much from one site adds a fifth at most, so that it never counts as another site."""
    total = sum(weights[site] * (1.2 - 0.2 / count) for site, count in common.items())
    return total / sqrt(max((len(common) + other_sites) / _USUAL_BREADTH, 1))


def _host(address: str | None) -> str | None:
    """The host of an address as another reader wrote it, less "www."."""
    text = (address or "").strip().removeprefix("feed:")
    if plain := _PLAIN_HOST.match(text):
        return plain[1]
    url = text and serialise(text if "://" in text else f"https://{text.lstrip('/')}")
    return publisher_of(url) if url else None
