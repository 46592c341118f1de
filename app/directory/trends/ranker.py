"""Ranking one window's articles, while scoring as few of them as it can."""

from collections import Counter, defaultdict
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.directory.trends.score import FEWEST_PEOPLE, Contender, cutoffs, freshness, rank, score
from app.directory.visibility import is_visible
from app.models.directory import CONTENDS, Article, Person, Server, Share

MOST_SCORED_PER_SET = 2000  # of the articles that the very same domains share
_MOST_OF_A_PUBLISHER = 300  # a page waits for these
_ARTICLES_AT_ONCE, _PEOPLE_AT_ONCE = 200, 2000


class Ranker:
    """It scores each article once, however many rankings it is a candidate for."""

    def __init__(self, session: Session, window: timedelta, now: datetime) -> None:
        self._session, self._window, self._now = session, window, now
        self.scored: dict[int, Contender] = {}

    def rank(self, language: str = "", most_shared: bool = False, publisher: str = "") -> list[Contender]:
        """Score articles in order of a ceiling on their merit, until none that is left could take a place."""
        ceiling = Article.people_count if language or most_shared or publisher else Article.reach
        candidates = (
            select(
                Article.id, Article.key, ceiling, Article.reach, Article.people_count, Article.sharing_domains
            )
            .where(Article.last_shared_at >= self._now - self._window)
            .order_by(ceiling.desc(), Article.last_shared_at.desc())
        )
        if publisher:
            theirs = Article.publisher == publisher, Article.visible, Article.people_count >= FEWEST_PEOPLE
            candidates = candidates.where(*theirs).limit(_MOST_OF_A_PUBLISHER)
        else:
            candidates = candidates.where(CONTENDS)
        if language:
            candidates = candidates.where(
                (Article.language + "" if publisher else Article.language) == language
            )

        placed: list[Contender] = []
        batch: dict[int, str] = {}
        people_in_batch, tried = 0, Counter[int]()
        cutoff, domain_cutoffs = cutoffs(placed, most_shared)
        # The session would load every candidate first; the connection gives them as they are asked for.
        with self._session.connection().execute(candidates) as rows:
            for article_id, key, highest, reach, people, domains in rows:
                if highest < cutoff:
                    break
                tried[domains] += 1
                too_many = domains and tried[domains] > MOST_SCORED_PER_SET
                if too_many or (people if most_shared else reach) < domain_cutoffs.get(domains, cutoff):
                    continue
                batch[article_id] = key
                people_in_batch += people
                if len(batch) == _ARTICLES_AT_ONCE or people_in_batch >= _PEOPLE_AT_ONCE:
                    placed = rank(placed + self._contenders(batch), most_shared)
                    batch, people_in_batch = {}, 0
                    cutoff, domain_cutoffs = cutoffs(placed, most_shared)
        return rank(placed + self._contenders(batch), most_shared)

    def _contenders(self, keys: dict[int, str]) -> list[Contender]:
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
            self.scored[article_id] = Contender(
                article_id=article_id,
                key=keys[article_id],
                score=score(zip(domains, (freshness(now - at, window) for at in times), strict=True)),
                people=len(people),
                servers=len(set(servers)),
                domains=frozenset(domains),
                last_shared_at=max(times),
                spread=max(times) - min(times),
            )
