"""Queries for visible articles and their sharers: rankings, latest articles and publishers' pages."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import func, or_, select
from sqlalchemy.orm import Session

from app.db.base import EPOCH, MILLISECOND
from app.db.sql import among_parameter, first_rows
from app.directory.browse.paging import Page, page_bounds
from app.directory.browse.people import people_by_id, people_interleaved
from app.directory.trends.ranking import Ranker, trend_values
from app.directory.trends.score import DEFAULT_WINDOW, WINDOWS
from app.directory.visibility import is_visible
from app.models.directory import IS_CANDIDATE, Article, Person, Share, Trend
from app.protocol.urls import host_of

FACES = 3
SHARES_ON_SERVER_PAGE = 10
MOST_COUNTED = 1000  # a publisher's articles are counted up to this
CURSOR = re.compile(r"([0-9]{1,14})-([0-9]{1,18})")
_REGULAR_SHARER_ARTICLES = 40  # how many of a publisher's top articles its regular sharers come from

# Of a person's shares of one article, the first that has a remark, or else the first.
_SHOWN_SHARE = func.coalesce(func.min(Share.id).filter(Share.remark.is_not(None)), func.min(Share.id))
_ARTICLES = select(Article).where(among_parameter(Article.id, "ids"))
_SHARES = select(Share).where(among_parameter(Share.id, "ids"))


@dataclass(frozen=True)
class Story:
    """An article with a few of its sharers, and its place when it is shown as trending."""

    article: Article
    faces: list[Person]
    trend: Trend | None = None


class LatestPage(NamedTuple):
    stories: list[Story]
    cursor: str | None  # for the next, older page


@dataclass(frozen=True)
class Ranking:
    """The parameters of a ranking, as requested by a visitor, a feed or an agent."""

    window: str = DEFAULT_WINDOW
    language: str = ""
    most_shared: bool = False
    publisher: str = ""

    @property
    def parameters(self) -> dict[str, str]:
        order = "shared" if self.most_shared else ""
        return {"window": self.window, "language": self.language, "order": order, "publisher": self.publisher}

    def trends(self, session: Session, now: datetime) -> list[Trend]:
        """Load the ranking. A publisher's is computed on demand, as there are too many to store."""
        if not self.publisher:
            return trends_of(session, self.window, None, self.language, self.most_shared)
        placed = Ranker(session, WINDOWS[self.window], now).rank(
            self.language, self.most_shared, self.publisher
        )
        articles = articles_by_id(session, (each.article_id for each in placed))
        which = {"window": self.window, "language": self.language, "most_shared": self.most_shared}
        return [
            Trend(**which, **trend_values(place, each), article=articles[each.article_id])
            for place, each in enumerate(placed, start=1)
        ]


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
    """A stored ranking, without any articles that have since been hidden."""
    which = Trend.window == window_name, Trend.language == language, Trend.most_shared == most_shared
    ranking = select(Trend).where(*which).order_by(Trend.place).limit(limit)
    return [trend for trend in session.scalars(ranking) if trend.article.visible]


def window_counts(session: Session, article: Article) -> list[Trend]:
    """An article's counts in each window in which it is ranked, shortest window first."""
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
    """One page of an article's sharers, with one share per person, newest first."""
    number, offset = page_bounds(page, size, article.people_count)
    first_ids = (
        select(_SHOWN_SHARE)
        .join(Person, Person.id == Share.person_id)
        .where(Share.article_id == article.id, is_visible(Person))
        .group_by(Share.shared_at, Share.person_id)
        .order_by(Share.shared_at.desc(), Share.person_id.desc())
    )
    shares = _shares_in_order(session, session.scalars(first_ids.offset(offset).limit(size)).all())
    people = people_by_id(session, (share.person_id for share in shares))
    pairs = [(people[share.person_id], share) for share in shares if share.person_id in people]
    return Page(pairs, number, size, article.people_count)


def count_shares(session: Session, person: Person) -> int:
    """How many distinct visible articles a person has shared."""
    count = select(func.count(Share.article_id.distinct())).join(Article).where(Share.person_id == person.id)
    return session.scalar(count.where(is_visible(Article))) or 0


def latest_shares(
    session: Session, person: Person, count: int, offset: int = 0
) -> list[tuple[Share, Article]]:
    """A person's shares, one per article, newest first."""
    first_ids = (
        select(_SHOWN_SHARE)
        .join(Article, Article.id == Share.article_id)
        .where(Share.person_id == person.id, is_visible(Article))
        .group_by(Share.shared_at, Share.article_id)
        .order_by(Share.shared_at.desc(), Share.article_id.desc())
    )
    shares = _shares_in_order(session, session.scalars(first_ids.offset(offset).limit(count)).all())
    articles = articles_by_id(session, (share.article_id for share in shares))
    return [(share, articles[share.article_id]) for share in shares if share.article_id in articles]


def latest_on_server(session: Session, server_id: int, count: int) -> list[Any]:
    """A server's newest shares, one per article. Only its most recently active people are searched."""
    people = select(Person.id, Person.active_at).where(Person.server_id == server_id, is_visible(Person))
    recent = session.execute(people.order_by(Person.active_at.desc()).limit(2 * count)).all()
    shares = (
        select(
            Article.key,
            Article.language,
            Share.url,
            Share.title,
            Share.excerpt,
            Share.image_url,
            Share.shared_at,
        )
        .add_columns(Person.handle, Person.display_name)
        .join_from(Share, Article)
        .join(Person, Person.id == Share.person_id)
        .where(is_visible(Article))
    )
    ids = select(Share.id).where(Share.person_id.in_([row.id for row in recent]))
    if len(recent) == 2 * count:
        ids = ids.where(Share.shared_at >= recent[-1].active_at)
    newest = Share.shared_at.desc(), Share.id.desc()
    by_key: dict[str, Any] = {}
    for row in session.execute(
        shares.where(Share.id.in_(ids.order_by(*newest).limit(10 * count))).order_by(*newest)
    ):
        by_key.setdefault(row.key, row)
    return list(by_key.values())[:count]


def recent_sharers(session: Session, person: Person) -> Sequence[Any]:
    """Rows with the `latest_sharers` of a person's latest hundred shares."""
    sharers = select(Article.latest_sharers).join_from(Share, Article).where(Share.person_id == person.id)
    return session.execute(
        sharers.where(is_visible(Article)).order_by(Share.shared_at.desc()).limit(100)
    ).all()


def stories_by_id(session: Session, ids: Sequence[int]) -> list[Story]:
    articles = articles_by_id(session, ids)
    return stories(session, [articles[id] for id in ids if id in articles])


def articles_by_id(session: Session, ids: Iterable[int]) -> dict[int, Article]:
    found = session.scalars(_ARTICLES, {"ids": list(set(ids))})
    return {article.id: article for article in found if article.visible}


def latest(
    session: Session, count: int, cursor: str = "", language: str = "", publisher: str = ""
) -> LatestPage:
    """One page of visible articles, newest first. An invalid cursor gives the first page."""
    articles = select(Article).where(Article.visible)
    if publisher:
        articles = articles.where(Article.publisher == publisher)
    if language:
        articles = articles.where((Article.language + "" if publisher else Article.language) == language)
    if before := CURSOR.fullmatch(cursor):
        at = EPOCH + int(before[1]) * MILLISECOND
        articles = articles.where(
            Article.last_shared_at <= at, or_(Article.last_shared_at < at, Article.id < int(before[2]))
        )
    newest_first = articles.order_by(Article.last_shared_at.desc(), Article.id.desc())
    found = session.scalars(newest_first.limit(count + 1)).all()
    last = found[count - 1] if len(found) > count else None
    older = f"{(last.last_shared_at - EPOCH) // MILLISECOND}-{last.id}" if last else None
    return LatestPage(stories(session, found[:count]), older)


def count_articles(session: Session, publisher: str) -> int:
    """How many visible articles a publisher has, up to a cap."""
    ids = select(Article.id).where(Article.publisher == publisher, Article.visible).limit(MOST_COUNTED)
    return session.scalar(select(func.count()).select_from(ids.subquery())) or 0


def home_page(session: Session, publisher: str) -> str:
    """A publisher's home page. It keeps the articles' "www.", since some sites do not answer without it."""
    top = _most_shared(session, publisher, 1, Article.url)
    return f"https://{host_of(top[0].url) if top else publisher}/"


def most_shared(session: Session, publisher: str, total: int, page: int, size: int) -> Page[Story]:
    """One page of a publisher's articles, most shared first."""
    number, offset = page_bounds(page, size, total)
    ids = [row.id for row in _most_shared(session, publisher, offset + size)[offset:]]
    return Page(stories_by_id(session, ids), number, size, total)


def regular_sharers(session: Session, publisher: str, count: int) -> list[Person]:
    """The people who appear most often among the sharers of a publisher's top articles."""
    top = _most_shared(session, publisher, _REGULAR_SHARER_ARTICLES, Article.latest_sharers)
    return people_interleaved(session, Counter(id for row in top for id in row.latest_sharers), count)


def _shares_in_order(session: Session, ids: Sequence[int]) -> list[Share]:
    shares = {share.id: share for share in session.scalars(_SHARES, {"ids": list(ids)})}
    return [shares[id] for id in ids if id in shares]


def _most_shared(session: Session, publisher: str, count: int, *columns: Any) -> list[Any]:
    """A publisher's top articles: those with several sharers, and then the newest of the rest."""
    articles = select(Article.id, *columns).where(Article.publisher == publisher)
    newest = Article.last_shared_at.desc(), Article.id.desc()
    several = articles.where(IS_CANDIDATE).order_by(Article.people_count.desc(), *newest)
    return first_rows(session.connection(), count, several, articles.where(Article.visible).order_by(*newest))
