"""Ranking articles within each window, and storing the rankings so that page views only read them."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from itertools import product
from typing import Any

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from app.db.sql import among
from app.directory.listings import LANGUAGES, LOCKSTEP, store_lists
from app.directory.shapes import article_shape
from app.directory.trends.articles import queue_pages
from app.directory.trends.score import (
    WINDOWS,
    Candidate,
    cutoffs,
    find_lockstep,
    freshness,
    rank,
    score,
)
from app.directory.visibility import is_visible
from app.hub import Hub
from app.models.directory import IS_CANDIDATE, Article, Person, Server, Share, Trend
from app.models.state import hub_state, mark_changed
from app.models.topics import PersonLanguage

_MAX_SCORED_PER_SET = 2000  # articles per set of sharing domains
_MAX_SCORED_PER_PUBLISHER = 300  # articles, scored during a request
_ARTICLES_AT_ONCE, _PEOPLE_AT_ONCE = 200, 2000

_Rankings = dict[tuple[str, str, bool], list[Candidate]]  # by window, language and `most_shared`


class Ranker:
    """Ranks one window, scoring as few articles as it can, and each only once across rankings."""

    def __init__(self, session: Session, window: timedelta, now: datetime) -> None:
        self._session, self._window, self._now = session, window, now
        self.scored: dict[int, Candidate] = {}

    def rank(self, language: str = "", most_shared: bool = False, publisher: str = "") -> list[Candidate]:
        """Score articles in order of their maximum possible value, until none of the rest could place."""
        ceiling = Article.people_count if language or most_shared or publisher else Article.max_score
        candidates = (
            select(
                Article.id,
                Article.key,
                ceiling,
                Article.max_score,
                Article.people_count,
                Article.sharing_domains,
            )
            .where(IS_CANDIDATE, Article.last_shared_at >= self._now - self._window)
            .order_by(ceiling.desc(), Article.last_shared_at.desc())
        )
        if publisher:
            candidates = candidates.where(Article.publisher == publisher).limit(_MAX_SCORED_PER_PUBLISHER)
        if language:
            candidates = candidates.where(
                (Article.language + "" if publisher else Article.language) == language
            )

        placed: list[Candidate] = []
        batch: dict[int, str] = {}
        people_in_batch, tried = 0, Counter[int]()
        cutoff, domain_cutoffs = cutoffs(placed, most_shared)
        # The session would load every candidate first; the connection streams them.
        with self._session.connection().execute(candidates) as rows:
            for article_id, key, highest, max_score, people, domains in rows:
                if highest < cutoff:
                    break
                tried[domains] += 1
                too_many = domains and tried[domains] > _MAX_SCORED_PER_SET
                if too_many or (people if most_shared else max_score) < domain_cutoffs.get(domains, cutoff):
                    continue
                batch[article_id] = key
                people_in_batch += people
                if len(batch) == _ARTICLES_AT_ONCE or people_in_batch >= _PEOPLE_AT_ONCE:
                    placed = rank(placed + self._candidates(batch), most_shared)
                    batch, people_in_batch = {}, 0
                    cutoff, domain_cutoffs = cutoffs(placed, most_shared)
        return rank(placed + self._candidates(batch), most_shared)

    def _candidates(self, keys: dict[int, str]) -> list[Candidate]:
        if unscored := keys.keys() - self.scored.keys():
            self._score({id: keys[id] for id in unscored})
        return [self.scored[id] for id in keys if id in self.scored]

    def _score(self, keys: dict[int, str]) -> None:
        now, window = self._now, self._window
        rows = self._session.connection().execute(
            select(Share.article_id, Share.person_id, Person.server_id, Server.domain, Share.shared_at)
            .join(Person, Person.id == Share.person_id)
            .join(Server, Server.id == Person.server_id)
            .where(Share.article_id.in_(keys), Share.shared_at >= now - window, is_visible(Person))
        )
        by_article: dict[int, dict[int, Any]] = defaultdict(dict)
        for article_id, person_id, *share in rows:
            by_article[article_id][person_id] = share
        for article_id, people in by_article.items():
            servers, domains, times = zip(*people.values(), strict=True)
            self.scored[article_id] = Candidate(
                article_id=article_id,
                key=keys[article_id],
                score=score(zip(domains, (freshness(now - at, window) for at in times), strict=True)),
                people=len(people),
                servers=len(set(servers)),
                domains=frozenset(domains),
                last_shared_at=max(times),
                spread=max(times) - min(times),
            )


def store_rankings(hub: Hub) -> None:
    """Compute and store every ranking, with the lockstep and language lists."""
    now = hub.now()
    with hub.db.read() as session:
        generation = hub_state(session).generation
        languages = set(
            filter(None, session.scalars(select(Article.language).where(IS_CANDIDATE).distinct()))
        )
        rankings: _Rankings = {}
        for name, window in WINDOWS.items():
            ranker = Ranker(session, window, now)
            for language, most_shared in product(("", *languages), (False, True)):
                rankings[name, language, most_shared] = ranker.rank(language, most_shared)
        lockstep = find_lockstep(ranker.scored.values())  # of the longest window
        offered = _languages_offered(session, rankings)
    with hub.db.write() as session:
        state = hub_state(session)
        if state.ranked_generation > generation:
            return  # a newer ranking is stored, and this one could restore what that left out
        state.ranked_generation, state.published_at = generation, now
        session.flush()
        _store(session, rankings, now)
        store_lists(session, LOCKSTEP, {"": lockstep}, now)
        store_lists(session, LANGUAGES, {"": offered}, now)
        mark_changed(session)


def trend_values(place: int, candidate: Candidate) -> dict[str, Any]:
    """The `Trend` columns for a candidate at this place."""
    return {
        "place": place,
        "article_id": candidate.article_id,
        "people_count": candidate.people,
        "server_count": candidate.servers,
        "domain_count": len(candidate.domains),
        "last_shared_at": candidate.last_shared_at,
    }


def _languages_offered(session: Session, rankings: _Rankings) -> list[tuple[str, int]]:
    """(language, people) for each that has a ranking or that someone often shares in, largest first."""
    counts = {language: 0 for (_, language, _), ranking in rankings.items() if language and ranking}
    people = select(PersonLanguage.language, func.count()).group_by(PersonLanguage.language)
    counts |= dict(session.execute(people).all())
    return sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))


def _store(session: Session, rankings: _Rankings, now: datetime) -> None:
    connection = session.connection()
    ids = {each.article_id for ranking in rankings.values() for each in ranking}
    columns = Article.id, Article.url, Article.title, Article.excerpt, Article.image_url, Article.language
    found = connection.execute(
        select(*columns, Article.visible, Article.key, Article.disputed).where(among(Article.id, ids))
    )
    articles = {article.id: article for article in found if article.visible}
    queue_pages(session, [each.key for each in articles.values() if each.disputed], now)
    rows, documents = [], {window: dict[str, list[Any]]() for window in WINDOWS}
    for (window, language, most_shared), ranking in rankings.items():
        ranking = [each for each in ranking if each.article_id in articles]
        which = {"window": window, "language": language, "most_shared": most_shared}
        rows += [which | trend_values(place, each) for place, each in enumerate(ranking, start=1)]
        if not most_shared:
            documents[window][language] = [
                article_shape(
                    each.key,
                    articles[each.article_id],
                    each.people,
                    each.servers,
                    articles[each.article_id].language,
                )
                for each in ranking
            ]
    connection.execute(delete(Trend))
    if rows:
        connection.execute(insert(Trend), rows)
    for window, by_language in documents.items():
        store_lists(session, window, by_language, now)
