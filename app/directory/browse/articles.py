"""Visible articles, and who shared them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.directory.browse.paging import Page, window
from app.directory.browse.people import people_by_id
from app.directory.trends.score import WINDOWS
from app.directory.visibility import is_visible
from app.models.directory import Article, Person, Share, Trend
from app.models.in_list import among_parameter

FACES = 3

_ARTICLES = select(Article).where(among_parameter(Article.id, "ids"))
_SHARES = select(Share).where(among_parameter(Share.id, "ids"))


@dataclass(frozen=True)
class Story:
    """An article with a few of its sharers, and its place when it is shown as trending."""

    article: Article
    faces: list[Person]
    trend: Trend | None = None


def find_article(session: Session, key: str) -> Article | None:
    article = session.scalar(select(Article).where(Article.key == key))
    return article if article and article.visible else None


def stories(session: Session, articles: Sequence[Article], trends: Sequence[Trend] = ()) -> list[Story]:
    people = people_by_id(session, (id for article in articles for id in article.latest_sharers[:FACES]))
    places = {trend.article_id: trend for trend in trends}
    result = []
    for article in articles:
        trend = places.get(article.id)
        sharers = article.latest_sharers[: min(FACES, trend.people_count) if trend else FACES]
        result.append(Story(article, [people[id] for id in sharers if id in people], trend))
    return result


def trends_of(
    session: Session,
    window_name: str,
    limit: int | None = None,
    language: str = "",
    most_shared: bool = False,
) -> list[Trend]:
    which = Trend.window == window_name, Trend.language == language, Trend.most_shared == most_shared
    ranking = select(Trend).where(*which).order_by(Trend.place).limit(limit)
    return [trend for trend in session.scalars(ranking) if trend.article.visible]


def window_counts(session: Session, article: Article) -> list[Trend]:
    """Its counts within each window in which it is ranked, the shortest first."""
    found = {
        trend.window: trend for trend in session.scalars(select(Trend).where(Trend.article_id == article.id))
    }
    return [found[name] for name in WINDOWS if name in found]


def trending_stories(session: Session, trends: Sequence[Trend]) -> list[Story]:
    return stories(session, [trend.article for trend in trends], trends)


def latest_stories(session: Session, count: int) -> list[Story]:
    latest = select(Article).where(Article.visible).order_by(Article.last_shared_at.desc()).limit(count)
    return stories(session, session.scalars(latest).all())


def sharers_of(session: Session, article: Article, page: int, size: int) -> Page[tuple[Person, Share]]:
    """One share per person, newest first."""
    number, offset = window(page, size, article.people_count)
    firsts = (
        select(func.min(Share.id))
        .join(Person, Person.id == Share.person_id)
        .where(Share.article_id == article.id, is_visible(Person))
        .group_by(Share.shared_at, Share.person_id)
        .order_by(Share.shared_at.desc(), Share.person_id.desc())
    )
    shares = _shares_in_order(session, session.scalars(firsts.offset(offset).limit(size)).all())
    people = people_by_id(session, (share.person_id for share in shares))
    pairs = [(people[share.person_id], share) for share in shares if share.person_id in people]
    return Page(pairs, number, size, article.people_count)


def count_shares(session: Session, person: Person) -> int:
    """Of distinct articles."""
    theirs = select(func.count(Share.article_id.distinct())).join(Article).where(Share.person_id == person.id)
    return session.scalar(theirs.where(is_visible(Article))) or 0


def latest_shares(
    session: Session, person: Person, count: int, offset: int = 0
) -> list[tuple[Share, Article]]:
    """One share per article, newest first."""
    firsts = (
        select(func.min(Share.id))
        .join(Article, Article.id == Share.article_id)
        .where(Share.person_id == person.id, is_visible(Article))
        .group_by(Share.shared_at, Share.article_id)
        .order_by(Share.shared_at.desc(), Share.article_id.desc())
    )
    shares = _shares_in_order(session, session.scalars(firsts.offset(offset).limit(count)).all())
    articles = articles_by_id(session, (share.article_id for share in shares))
    return [(share, articles[share.article_id]) for share in shares if share.article_id in articles]


def recent_sharers(session: Session, person: Person) -> Sequence[Any]:
    """Rows with the `latest_sharers` of a person's latest hundred shares."""
    theirs = select(Article.latest_sharers).join_from(Share, Article).where(Share.person_id == person.id)
    return session.execute(
        theirs.where(is_visible(Article)).order_by(Share.shared_at.desc()).limit(100)
    ).all()


def stories_by_id(session: Session, ids: Sequence[int]) -> list[Story]:
    articles = articles_by_id(session, ids)
    return stories(session, [articles[id] for id in ids if id in articles])


def articles_by_id(session: Session, ids: Iterable[int]) -> dict[int, Article]:
    found = session.scalars(_ARTICLES, {"ids": list(set(ids))})
    return {article.id: article for article in found if article.visible}


def _shares_in_order(session: Session, ids: Sequence[int]) -> list[Share]:
    shares = {share.id: share for share in session.scalars(_SHARES, {"ids": list(ids)})}
    return [shares[id] for id in ids if id in shares]
