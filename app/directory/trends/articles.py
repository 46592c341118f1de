"""What an article's shares add up to. Pure functions.

Keeping each article's row equal to the sum of its shares, once however many people share it.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from app.db.sql import among, among_parameter, insert_rows
from app.directory.dirty import any_dirty_articles, drain, mark_people_dirty, next_batch, pass_on_people
from app.directory.languages import detect_language, language_code
from app.directory.search_terms import index_terms
from app.directory.topics import topic_key, topics_of_share
from app.directory.trends.score import fingerprint, max_score_of
from app.directory.visibility import Hidden, load_hidden
from app.hub import Hub
from app.models.directory import Article, DirtyArticle, Person, Server, Share, SharedFeed
from app.models.state import mark_changed
from app.models.topics import ArticleTopic
from app.protocol.urls import host_of, publisher_of

CHART_DAYS = 30
_CHARTED = timedelta(CHART_DAYS)
_LATEST_SHARERS = 20
_NEWEST_LAST = attrgetter("shared_at", "person_id")


class Wording(NamedTuple):
    """Its fields, like those of Counts, are named for an article's columns."""

    url: str
    title: str
    excerpt: str | None
    image_url: str | None


class Counts(NamedTuple):
    people_count: int
    server_count: int
    reach: float
    last_shared_at: datetime
    latest_sharers: list[int]
    daily_shares: dict[str, int]
    sharing_domains: int = 0


class Filing(NamedTuple):
    """An article under one topic. Its fields are named for the columns of `article_topics`."""

    topic: str
    weight: float
    last_shared_at: datetime
    sharing_domains: int


class Sharing(NamedTuple):
    person_id: int
    server_id: int
    domain: str
    visible: bool
    shared_at: datetime
    wording: Wording
    feed_topic: str | None = None
    topics: str | None = None
    feed_language: str | None = None
    details: str | None = None


def summarise(sharings: Sequence[Sharing]) -> tuple[Wording, Counts]:
    """From at least one share, in the order that the hub first saw them. Only visible ones count."""
    first = sharings[0]
    if len(sharings) == 1 and first.visible:  # most articles
        day = {first.shared_at.date().isoformat(): 1}
        return first.wording, Counts(
            1, 1, 1.0, first.shared_at, [first.person_id], day, fingerprint([first.domain])
        )
    if visible := [sharing for sharing in sharings if sharing.visible]:
        return _agreed_wording(visible), _counts(visible)
    return first.wording, Counts(0, 0, 0.0, first.shared_at, [], {})


def filings(sharings: Sequence[Sharing], reach: float) -> list[Filing]:
    """Only those who file it under a topic count there. Its whole reach just breaks ties."""
    filers: dict[str, dict[int, Sharing]] = {}
    for sharing in sharings:
        if (sharing.feed_topic or sharing.topics) and sharing.visible:
            for name in topics_of_share(sharing.feed_topic, sharing.topics):
                filers.setdefault(topic_key(name), {})[sharing.person_id] = sharing
    found = []
    for key, people in filers.items():
        domains = [each.domain for each in people.values()]
        last = max([each.shared_at for each in people.values()])
        found.append(Filing(key, max_score_of(domains) + (1 - 1 / reach) / 100, last, fingerprint(domains)))
    return found


def declared_language(sharings: Sequence[Sharing]) -> str | None:
    """What most domains' items, or else their feeds, say."""
    declared = [
        (code, each.domain)
        for each in sharings
        if each.visible and (code := language_code(_declared_tag(each)))
    ]
    return _agreed(*zip(*declared, strict=True)) if declared else None


def _declared_tag(sharing: Sharing) -> str | None:
    details: dict[str, str] = json.loads(sharing.details) if sharing.details else {}
    return details.get("language", sharing.feed_language)


def _counts(sharings: list[Sharing]) -> Counts:
    people = sorted({each.person_id: each for each in sharings}.values(), key=_NEWEST_LAST, reverse=True)
    ids, servers, domains, _, times, *_ = zip(*people, strict=True)
    charted_after = times[0].date() - _CHARTED
    days: dict[date, int] = {}
    for day in map(datetime.date, times):
        if day > charted_after:
            days[day] = days.get(day, 0) + 1
    daily = {day.isoformat(): count for day, count in days.items()}
    latest = list(ids[:_LATEST_SHARERS])
    return Counts(
        len(ids), len(set(servers)), max_score_of(domains), times[0], latest, daily, fingerprint(domains)
    )


def _agreed_wording(sharings: list[Sharing]) -> Wording:
    wordings = [sharing.wording for sharing in sharings]
    if wordings.count(wordings[0]) == len(wordings):
        return wordings[0]
    domains = [sharing.domain for sharing in sharings]
    return Wording._make(_agreed(values, domains) for values in zip(*wordings, strict=True))


def _agreed(values: Iterable[Any], domains: Iterable[str]) -> Any:
    """The value that most domains give, the first seen winning a tie.

    Having no excerpt or image is a vote too, or one server could put its own on anyone's article.
    """
    voters = defaultdict(set)
    for value, domain in zip(values, domains, strict=True):
        voters[value].add(domain)
    return max(voters, key=lambda value: len(voters[value]))


_ARTICLES_PER_BATCH, _SHARES_PER_BATCH = 1000, 5000

_WAITING = (
    select(DirtyArticle.article_id)
    .add_columns(select(func.count()).where(Share.article_id == DirtyArticle.article_id).scalar_subquery())
    .order_by(DirtyArticle.article_id)
    .limit(_ARTICLES_PER_BATCH)
)
_SHARINGS = (
    select(Share.id, Share.article_id, Share.person_id, Person.server_id, Server.domain, Person.visible)
    .add_columns(Share.shared_at, Share.url, Share.title, Share.excerpt, Share.image_url)
    .add_columns(SharedFeed.topic, Share.topics, SharedFeed.language, Share.details)
    .join(SharedFeed, SharedFeed.id == Share.feed_id)
    .join(Person, Person.id == Share.person_id)
    .join(Server, Server.id == Person.server_id)
    .where(among_parameter(Share.article_id, "articles"))
    .order_by(Share.id)
)
_TEXT = (*Wording._fields, "visible", "publisher", "terms", "language")


def insert_articles(session: Session, sharings: dict[str, list[Sharing]]) -> dict[str, int]:
    """Add articles that have no shares but these, and so need no settling. Returns their ids by key."""
    hidden, rows, filed = load_hidden(session), [], []
    sums = [_sum_up(key, shares, hidden) for key, shares in sharings.items()]
    # In a loop of its own, which keeps the model in the processor's cache.
    detected = [detect_language(wording.title, wording.excerpt) for wording, _, _ in sums]
    for (key, shares), (wording, visible, counts), code in zip(sharings.items(), sums, detected, strict=True):
        language = code or declared_language(shares) or ""
        rows.append((key, *_text(wording, visible, language), *counts))
        if visible:
            filed += [(key, language, *filing) for filing in filings(shares, counts.reach)]
    ids = dict(insert_rows(session.connection(), Article, ("key", *_TEXT, *Counts._fields), rows, "key, id"))
    _file(session, [(ids[key], *row) for key, *row in filed])
    return ids


def load_sharings(session: Session, article_ids: Sequence[int]) -> dict[int, list[Sharing]]:
    """Each article's shares, in the order that the hub first saw them."""
    sharings: dict[int, list[Sharing]] = defaultdict(list)
    for row in session.connection().execute(_SHARINGS, {"articles": list(article_ids)}).all():
        sharings[row[1]].append(Sharing._make((*row[2:7], Wording._make(row[7:11]), *row[11:])))
    return sharings


def recompute_articles(hub: Hub) -> None:
    drain(hub, any_dirty_articles, _settle_some)


def _settle_some(session: Session) -> None:
    if not pass_on_people(session):
        _settle(session, next_batch(session, _WAITING, _SHARES_PER_BATCH))


def _settle(session: Session, ids: list[int]) -> None:
    connection, hidden = session.connection(), load_hidden(session)
    wording_columns = (getattr(Article, name) for name in Wording._fields)
    articles = select(Article.id, Article.key, Article.visible, Article.language, Article.people_count)
    stored = connection.execute(articles.add_columns(*wording_columns).where(among(Article.id, ids))).all()
    sharings, counted, reworded, filed, affected = load_sharings(session, ids), [], [], [], set[int]()
    unshared = set(ids) - sharings.keys()
    took_away = bool(unshared)
    for article_id, key, was_visible, old_language, old_people, *old_wording in stored:
        if not (shares := sharings.get(article_id)):
            continue
        wording, visible, counts = _sum_up(key, shares, hidden)
        counted.append({"article": article_id, **counts._asdict()})
        took_away |= counts.people_count < old_people or (was_visible and not visible)
        same_words = list(wording) == old_wording
        language = (same_words and old_language) or _language(wording, shares)
        if visible != was_visible or language != old_language:
            affected.update(share.person_id for share in shares)
        # Seldom, which spares the full-text index.
        if visible != was_visible or language != old_language or not same_words:
            reworded.append(
                dict(zip(_TEXT, _text(wording, visible, language), strict=True), article=article_id)
            )
        if visible:
            filed += [(article_id, language, *filing) for filing in filings(shares, counts.reach)]
    for changes in filter(None, (counted, reworded)):
        connection.execute(update(Article).where(Article.id == bindparam("article")), changes)
    connection.execute(delete(ArticleTopic).where(among(ArticleTopic.article_id, ids)))
    _file(session, filed)
    mark_people_dirty(session, affected)
    connection.execute(delete(Article).where(among(Article.id, unshared)))
    connection.execute(delete(DirtyArticle).where(among(DirtyArticle.article_id, ids)))
    if took_away:  # anything else can wait for the last batch
        mark_changed(session)


def _sum_up(key: str, sharings: Sequence[Sharing], hidden: Hidden) -> tuple[Wording, bool, Counts]:
    """An article's wording, whether it is visible, and its counts."""
    wording, counts = summarise(sharings)
    visible = hidden.shows_article(key, host_of(wording.url), counts.people_count)
    return wording, visible, counts if visible else counts._replace(reach=0.0)


def _language(wording: Wording, sharings: Sequence[Sharing]) -> str:
    return detect_language(wording.title, wording.excerpt) or declared_language(sharings) or ""


def _file(session: Session, rows: list[tuple[Any, ...]]) -> None:
    insert_rows(session.connection(), ArticleTopic, ("article_id", "language", *Filing._fields), rows)


def _text(wording: Wording, visible: bool, language: str) -> tuple[Any, ...]:
    """The values of the _TEXT columns."""
    publisher = publisher_of(wording.url)
    terms = index_terms(wording.title, publisher, wording.excerpt) if visible else ""
    return *wording, visible, publisher, terms, language
