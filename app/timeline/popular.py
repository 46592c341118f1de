"""The articles shared most by the people an account follows, and suggestions of others who share them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.db.sql import among
from app.directory.browse.articles import articles_by_id
from app.directory.browse.people import people_by_id, people_interleaved
from app.directory.trends.score import WINDOWS
from app.directory.visibility import is_visible
from app.models.directory import Article, Person, Share, SharedFeed
from app.models.timeline import Subscription
from app.parsing.text import clip

MAX_POPULAR = 100
MAX_SHARERS_NAMED = 10


@dataclass(frozen=True)
class Popular:
    article: Article
    people_count: int  # followed people who shared it within the window
    last_shared_at: datetime
    sharers: list[Person]  # the latest few of them


@dataclass(frozen=True)
class Suggestion:
    person: Person
    articles: list[Article]  # the popular articles that they shared too, best first

    @property
    def reason(self) -> str:
        first, more = f"“{clip(self.articles[0].title, 70)}”", len(self.articles) - 1
        return (
            f"Shared {first} and {more} more that your people did"
            if more
            else f"Shared {first}, as your people did"
        )


class PopularAmongFollowed:
    """Ranks articles by how many followed people shared them. Only the followed feeds count."""

    def __init__(self, session: Session, user_id: int, window: str, now: datetime) -> None:
        followed = select(SharedFeed.id, SharedFeed.person_id).join(Subscription).filter_by(user_id=user_id)
        feeds = dict(session.connection().execute(followed).all())
        self.people = set(feeds.values())
        self._session = session
        self._followed_shares = (
            among(Share.feed_id, feeds),
            Share.shared_at >= now - WINDOWS[window],
        )
        sums = (
            select(
                Share.article_id,
                func.count(Share.person_id.distinct()).label("people"),
                func.max(Share.shared_at).label("at"),
            )
            .where(*self._followed_shares)
            .group_by(Share.article_id + 0, Share.article_id)
            .subquery()
        )
        visible = select(is_visible(Article)).where(Article.id == sums.c.article_id).scalar_subquery()
        ranking = (
            select(sums).where(visible).order_by(sums.c.people.desc(), sums.c.at.desc(), sums.c.article_id)
        )
        self.ranking = session.connection().execute(ranking.limit(MAX_POPULAR)).all()

    def popular(self, rows: Sequence[Any]) -> list[Popular]:
        """Load the articles and sharers for some rows of `ranking`."""
        ids, sharers = [row.article_id for row in rows], defaultdict[int, list[int]](list)
        shares = select(Share.article_id, Share.person_id, Share.shared_at).distinct()
        newest_first = shares.where(*self._followed_shares, (Share.article_id + 0).in_(ids)).order_by(
            Share.shared_at.desc()
        )
        for article_id, person_id, _ in self._session.connection().execute(newest_first):
            if len(sharers[article_id]) < MAX_SHARERS_NAMED:
                sharers[article_id].append(person_id)
        articles = articles_by_id(self._session, ids)
        people = people_by_id(self._session, (id for each in sharers.values() for id in each))
        return [
            Popular(articles[id], count, at, [people[each] for each in sharers[id] if each in people])
            for id, count, at in rows
        ]

    def suggestions(self, count: int) -> list[Suggestion]:
        """People not yet followed who share the same articles. Widely shared articles weigh less."""
        articles = articles_by_id(self._session, (row.article_id for row in self.ranking))
        weights = Counter[int]()
        for id, followed_count, _ in self.ranking:
            weight = 1 + 100 * followed_count // max(articles[id].people_count, 1)
            weights.update(dict.fromkeys(set(articles[id].latest_sharers) - self.people, weight))
        people = people_interleaved(self._session, weights, count)
        shares = select(Share.person_id, Share.article_id).where(
            Share.person_id.in_([person.id for person in people]), (Share.article_id + 0).in_(articles)
        )
        shared = set(map(tuple, self._session.connection().execute(shares)))
        found = (
            Suggestion(person, [articles[id] for id, _, _ in self.ranking if (person.id, id) in shared])
            for person in people
        )
        return [each for each in found if each.articles]
