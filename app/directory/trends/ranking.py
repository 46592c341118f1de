"""Working out each window's ranking and storing it, so that no page view has to."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import delete, select, text
from sqlalchemy.orm import Session

from app.directory.listings import later_than
from app.directory.shapes import article_shape, to_json
from app.directory.trends.score import (
    PLACES,
    REACH_OF_TWO_DOMAINS,
    WINDOWS,
    Contender,
    bars_of_full_domains,
    freshness,
    rank,
    score,
)
from app.directory.visibility import is_visible
from app.hub import Hub
from app.models.directory import Article, Document, Person, Server, Share, Trend
from app.models.state import hub_state, mark_changed

_ARTICLES_AT_ONCE, _REACH_AT_ONCE = 200, 1000


def store_rankings(hub: Hub) -> None:
    now = hub.now()
    with hub.db.read() as session:
        generation = hub_state(session).generation
        rankings = {name: _rank_window(session, window, now) for name, window in WINDOWS.items()}
    with hub.db.write() as session:
        state = hub_state(session)
        if state.ranked_generation > generation:
            return  # it would bring back whatever a later ranking has left out
        state.ranked_generation, state.published_at = generation, now
        session.flush()
        session.execute(delete(Trend))
        for name, ranking in rankings.items():
            _store(session, name, ranking, now)
        mark_changed(session)


class _Bars:
    """What an article from one domain alone must score, once that domain has taken all its places."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._by_domain: dict[str, float] = {}
        self._domains: dict[int, str] = {}  # by person id, for full domains only

    def facing(self, person_id: int) -> float:
        return self._by_domain.get(self._domains.get(person_id, ""), 0)

    def raise_to(self, placed: list[Contender]) -> None:
        for domain, bar in bars_of_full_domains(placed).items():
            if domain not in self._by_domain:
                people = select(Person.id).join(Server).where(Server.domain == domain)
                self._domains |= dict.fromkeys(self._session.connection().scalars(people), domain)
            self._by_domain[domain] = bar


def _rank_window(session: Session, window: timedelta, now: datetime) -> list[Contender]:
    """Score articles in order of their ceiling, until none that is left could take a place."""
    candidates = (
        select(Article.id, Article.key, Article.reach, Article.latest_sharers)
        .where(text("reach > 1"), Article.last_shared_at >= now - window)  # as the partial index is written
        .order_by(Article.reach.desc())
    )
    placed: list[Contender] = []
    batch: dict[int, str] = {}
    reach_of_batch, bars = 0.0, _Bars(session)
    # The session would load every candidate first; the connection gives them as they are asked for.
    with session.connection().execute(candidates) as rows:
        for article_id, key, reach, sharers in rows:
            if len(placed) == PLACES and reach < placed[-1].score:
                break
            # One large server fills only ten places, and all the rest of its articles would be scored.
            if reach < REACH_OF_TWO_DOMAINS and reach < bars.facing(sharers[0]):
                continue
            batch[article_id] = key
            reach_of_batch += reach
            if len(batch) == _ARTICLES_AT_ONCE or reach_of_batch >= _REACH_AT_ONCE:
                placed = rank(placed + _score(session, batch, window, now))
                batch, reach_of_batch = {}, 0.0
                bars.raise_to(placed)
    return rank(placed + _score(session, batch, window, now))


def _score(session: Session, keys: dict[int, str], window: timedelta, now: datetime) -> list[Contender]:
    rows = session.connection().execute(
        select(Share.article_id, Share.person_id, Person.server_id, Server.domain, Share.shared_at)
        .join(Person, Person.id == Share.person_id)
        .join(Server, Server.id == Person.server_id)
        .where(Share.article_id.in_(keys), Share.shared_at >= now - window, is_visible(Person))
    )
    by_article: dict[int, dict[int, Any]] = defaultdict(dict)
    for article_id, person_id, *share in rows:
        by_article[article_id][person_id] = share
    return [
        Contender(
            article_id=article_id,
            key=keys[article_id],
            score=score((domain, freshness(now - at, window)) for _, domain, at in people.values()),
            people=len(people),
            servers=len({server_id for server_id, _, _ in people.values()}),
            domains=frozenset(domain for _, domain, _ in people.values()),
            last_shared_at=max(at for _, _, at in people.values()),
        )
        for article_id, people in by_article.items()
    ]


def _store(session: Session, window: str, ranking: list[Contender], now: datetime) -> None:
    found = session.scalars(select(Article).where(Article.id.in_([each.article_id for each in ranking])))
    articles = {article.id: article for article in found if article.visible}
    ranking = [each for each in ranking if each.article_id in articles]
    session.add_all(
        Trend(
            window=window,
            place=place,
            article_id=each.article_id,
            people_count=each.people,
            server_count=each.servers,
            domain_count=len(each.domains),
            last_shared_at=each.last_shared_at,
        )
        for place, each in enumerate(ranking, start=1)
    )
    shapes = (
        article_shape(each.key, articles[each.article_id], each.people, each.servers) for each in ranking
    )
    content = ",".join(map(to_json, shapes))
    document = session.get_one(Document, window)
    if document.content != content:
        document.content, document.updated_at = content, later_than(document.updated_at, now)
