"""Computing each article's row from its shares: text, counts, language and topics.

A dirty article is recomputed once, however many of its shares changed.
"""

import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import date, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, exists, func, select, update
from sqlalchemy.orm import Session

from app.db.sql import among, among_parameter, insert_rows
from app.directory.dirty import (
    any_dirty_articles,
    drain,
    mark_people_dirty,
    next_batch,
    queue_people_articles,
)
from app.directory.languages import detect_language, language_code
from app.directory.search_terms import index_terms
from app.directory.topics import topic_key, topics_of_share
from app.directory.trends.score import fingerprint, max_score_of
from app.directory.visibility import Hidden, load_hidden
from app.hub import Hub
from app.models.directory import (
    IS_CANDIDATE,
    Article,
    ArticlePage,
    ArticleTerms,
    DirtyArticle,
    Person,
    Server,
    Share,
    SharedFeed,
)
from app.models.sharing import LocalShare
from app.models.state import mark_changed
from app.models.topics import ArticleTopic
from app.parsing.cards import address_as_title
from app.protocol.urls import host_of, publisher_of

CHART_DAYS = 30
_CHART_SPAN = timedelta(CHART_DAYS)
_LATEST_SHARERS = 20
_ADDRESSES_PER_PAGE = 8
_NEWEST_LAST = attrgetter("shared_at", "person_id")
_ARTICLES_PER_BATCH, _SHARES_PER_BATCH = 1000, 5000

_DIRTY_ARTICLES = (
    select(DirtyArticle.article_id)
    .add_columns(select(func.count()).where(Share.article_id == DirtyArticle.article_id).scalar_subquery())
    .order_by(DirtyArticle.article_id)
    .limit(_ARTICLES_PER_BATCH)
)
_SHARE_ROWS = (
    select(Share.id, Share.article_id, Share.person_id, Person.server_id, Server.domain, Person.visible)
    .add_columns(Share.shared_at, Share.url, Share.title, Share.excerpt, Share.image_url)
    .add_columns(SharedFeed.topic, Share.topics, SharedFeed.language, Share.details, Server.local)
    .join(SharedFeed, SharedFeed.id == Share.feed_id)
    .join(Person, Person.id == Share.person_id)
    .join(Server, Server.id == Person.server_id)
    .where(among_parameter(Share.article_id, "articles"))
    .order_by(Share.id)
)


class ArticleText(NamedTuple):
    """An article's text. The fields are named after the columns of `Article`."""

    url: str
    title: str
    excerpt: str | None
    image_url: str | None


class Counts(NamedTuple):
    """An article's totals. The fields are named after the columns of `Article`."""

    people_count: int
    server_count: int
    max_score: float
    last_shared_at: datetime
    latest_sharers: list[int]
    daily_shares: dict[str, int]
    sharing_domains: int = 0
    disputed: bool = True


class TopicRow(NamedTuple):
    """An article under one topic. The fields are named after the columns of `ArticleTopic`."""

    topic: str
    weight: float
    last_shared_at: datetime
    sharing_domains: int


class ShareRow(NamedTuple):
    """One share of an article, with what is needed from its person, server and feed."""

    person_id: int
    server_id: int
    domain: str
    visible: bool
    shared_at: datetime
    text: ArticleText
    feed_topic: str | None = None
    topics: str | None = None
    feed_language: str | None = None
    details: str | None = None
    local: bool = False


_TEXT_COLUMNS = (*ArticleText._fields, "visible", "publisher", "language")


def recompute_articles(hub: Hub, seconds: float = math.inf) -> None:
    """Recompute every dirty article once, and delete any that has no shares left.

    One that becomes dirty again waits for the next call. A crawl keeps adding to the most shared articles,
    which cost the most, and would otherwise have them recomputed for as long as it lasts.
    """
    done_through = 0

    def any_waiting(session: Session) -> bool:
        return any_dirty_articles(session, after=done_through)

    def recompute_batch(session: Session) -> None:
        nonlocal done_through
        if queue_people_articles(session):
            done_through = 0
        elif ids := next_batch(
            session, _DIRTY_ARTICLES.where(DirtyArticle.article_id > done_through), _SHARES_PER_BATCH
        ):
            _recompute(session, ids)
            done_through = ids[-1]

    drain(hub, any_waiting, recompute_batch, seconds)


def recompute_at_once(session: Session, key: str) -> None:
    """Recompute one article in this transaction. One that may be ranked stays dirty, to cause a ranking."""
    article = select(Article.id).where(Article.key == key)
    was_candidate = session.scalar(article.where(IS_CANDIDATE))
    if id := session.scalar(article):
        _recompute(session, [id])
        if was_candidate or session.scalar(article.where(IS_CANDIDATE)):
            session.add(DirtyArticle(article_id=id))


def queue_pages(session: Session, keys: Collection[str], now: datetime) -> None:
    """Ask for these articles' pages to be read, unless they have been or are about to be.

    Each sharer's spelling of the address gets a turn, or the first could waste the read on one that fails.
    """
    pages = {
        page.key: page for page in session.scalars(select(ArticlePage).where(among(ArticlePage.key, keys)))
    }
    wanted = set(keys) - {key for key, page in pages.items() if page.title or page.due_at}
    crawled = select(Article.key, Share.url).join(Share).where(among(Article.key, wanted)).order_by(Share.id)
    local = (
        select(LocalShare.key, LocalShare.url).where(among(LocalShare.key, wanted)).order_by(LocalShare.id)
    )
    for key, address in (*session.execute(crawled), *session.execute(local)):
        url, page = address.partition("#")[0], pages.setdefault(key, ArticlePage(key=key, tried=[]))
        if not (page.due_at or url in page.tried or len(page.tried) == _ADDRESSES_PER_PAGE):
            page.url, page.tried, page.due_at, page.attempts = url, [*page.tried, url], now, 0
            session.add(page)


def load_pages(session: Session, keys: Collection[str]) -> dict[str, ArticlePage]:
    pages = select(ArticlePage).where(among(ArticlePage.key, keys), ArticlePage.title.is_not(None))
    return {page.key: page for page in session.scalars(pages)}


def forget_pages(session: Session, keys: Collection[str]) -> None:
    """Delete the pages of any of these articles that nobody shares."""
    shared = exists().where(Article.key == ArticlePage.key) | exists().where(
        LocalShare.key == ArticlePage.key
    )
    if keys:
        session.connection().execute(delete(ArticlePage).where(among(ArticlePage.key, keys), ~shared))


def insert_articles(session: Session, shares_by_key: dict[str, list[ShareRow]]) -> dict[str, int]:
    """Insert new articles, fully computed from these shares, so they are not dirty. Returns ids by key."""
    hidden, rows, terms, topics = load_hidden(session), [], {}, []
    pages = load_pages(session, shares_by_key)
    summaries = [
        _summarise_with_visibility(key, shares, hidden, pages) for key, shares in shares_by_key.items()
    ]
    # A separate loop keeps the language model in the CPU cache.
    detected = [detect_language(text.title, text.excerpt) for text, _, _ in summaries]
    for (key, shares), (text, visible, counts), code in zip(
        shares_by_key.items(), summaries, detected, strict=True
    ):
        language = code or declared_language(shares) or ""
        values, terms[key] = _text_values(text, visible, language)
        rows.append((key, *values, *counts))
        if visible:
            topics += [(key, language, *topic) for topic in topic_rows(shares, counts.max_score)]
    columns = ("key", *_TEXT_COLUMNS, *Counts._fields)
    ids = dict(insert_rows(session.connection(), Article, columns, rows, "key, id"))
    insert_rows(
        session.connection(), ArticleTerms, ("id", "terms"), [(ids[key], terms[key]) for key in terms]
    )
    _insert_topics(session, [(ids[key], *row) for key, *row in topics])
    return ids


def load_share_rows(session: Session, article_ids: Sequence[int]) -> dict[int, list[ShareRow]]:
    """Each article's shares, in the order that the hub first saw them."""
    by_article: dict[int, list[ShareRow]] = defaultdict(list)
    for row in session.connection().execute(_SHARE_ROWS, {"articles": list(article_ids)}).all():
        by_article[row[1]].append(ShareRow._make((*row[2:7], ArticleText._make(row[7:11]), *row[11:])))
    return by_article


def summarise(shares: Sequence[ShareRow], page: ArticlePage | None = None) -> tuple[ArticleText, Counts]:
    """An article's text and counts, from one or more shares in first-seen order. Only visible ones count.

    Unless two domains agree on its headline, its own page decides.
    """
    text, counts = _vote(shares)
    if page and page.title and counts.disputed and (page.is_open_graph or _is_untitled(text)):
        return ArticleText(text.url, page.title, page.excerpt, page.image_url), counts
    return text, counts


def _vote(shares: Sequence[ShareRow]) -> tuple[ArticleText, Counts]:
    first = shares[0]
    if len(shares) == 1 and first.visible:  # most articles
        day = {first.shared_at.date().isoformat(): 1}
        return first.text, Counts(
            1, 1, 1.0, first.shared_at, [first.person_id], day, fingerprint([first.domain])
        )
    if visible := [share for share in shares if share.visible]:
        # A bare address is no headline, so it has no vote while there is one.
        titled = [share for share in visible if not _is_untitled(share.text)]
        # People on the hub pass on the cards that it shows them, so repeating a headline does not confirm it.
        elsewhere = {share.text.title for share in titled if not share.local}
        titled = [share for share in titled if not (share.local and share.text.title in elsewhere)]
        text = _majority_text(titled or visible)
        agreeing = {share.domain for share in titled if share.text.title == text.title}
        return text, _counts(visible)._replace(disputed=len(agreeing) < 2)
    return first.text, Counts(0, 0, 0.0, first.shared_at, [], {})


def topic_rows(shares: Sequence[ShareRow], max_score: float) -> list[TopicRow]:
    """An article's topics. Each is weighted by the people who used it; `max_score` only breaks ties."""
    people_by_topic: dict[str, dict[int, ShareRow]] = {}
    for share in shares:
        if (share.feed_topic or share.topics) and share.visible:
            for name in topics_of_share(share.feed_topic, share.topics):
                people_by_topic.setdefault(topic_key(name), {})[share.person_id] = share
    found = []
    for key, people in people_by_topic.items():
        domains = [each.domain for each in people.values()]
        last = max([each.shared_at for each in people.values()])
        found.append(
            TopicRow(key, max_score_of(domains) + (1 - 1 / max_score) / 100, last, fingerprint(domains))
        )
    return found


def declared_language(shares: Sequence[ShareRow]) -> str | None:
    """The language that most domains declare, in their items or else in their feeds."""
    declared = [
        (code, each.domain)
        for each in shares
        if each.visible and (code := language_code(_declared_tag(each)))
    ]
    return _majority(*zip(*declared, strict=True)) if declared else None


def _recompute(session: Session, ids: list[int]) -> None:
    connection, hidden = session.connection(), load_hidden(session)
    text_columns = (getattr(Article, name) for name in ArticleText._fields)
    articles = select(Article.id, Article.key, Article.visible, Article.language, Article.people_count)
    stored = connection.execute(articles.add_columns(*text_columns).where(among(Article.id, ids))).all()
    by_article, pages = load_share_rows(session, ids), load_pages(session, [row.key for row in stored])
    count_updates, text_updates, term_updates, topics, affected = [], [], [], [], set[int]()
    unshared = set(ids) - by_article.keys()
    removed_something = bool(unshared)
    for article_id, key, was_visible, old_language, old_people, *old_text in stored:
        if not (shares := by_article.get(article_id)):
            continue
        text, visible, counts = _summarise_with_visibility(key, shares, hidden, pages)
        count_updates.append({"article": article_id, **counts._asdict()})
        removed_something |= counts.people_count < old_people or (was_visible and not visible)
        same_text = list(text) == old_text
        language = (same_text and old_language) or _language(text, shares)
        if visible != was_visible or language != old_language:
            affected.update(share.person_id for share in shares)
        # Text is written only when it changes, to spare the full-text index.
        if visible != was_visible or language != old_language or not same_text:
            values, terms = _text_values(text, visible, language)
            text_updates.append(dict(zip(_TEXT_COLUMNS, values, strict=True), article=article_id))
            term_updates.append({"article": article_id, "terms": terms})
        if visible:
            topics += [(article_id, language, *topic) for topic in topic_rows(shares, counts.max_score)]
    for model, changes in ((Article, count_updates), (Article, text_updates), (ArticleTerms, term_updates)):
        if changes:
            connection.execute(update(model).where(model.id == bindparam("article")), changes)
    connection.execute(delete(ArticleTopic).where(among(ArticleTopic.article_id, ids)))
    _insert_topics(session, topics)
    mark_people_dirty(session, affected)
    connection.execute(delete(Article).where(among(Article.id, unshared)))
    forget_pages(session, [row.key for row in stored if row.id in unshared])
    connection.execute(delete(DirtyArticle).where(among(DirtyArticle.article_id, ids)))
    if removed_something:  # other changes can wait for the last batch
        mark_changed(session)


def _is_untitled(text: ArticleText) -> bool:
    """Whether a title only spells out an address, with or without the parameters that its sharer had."""
    return " " not in text.title and text.title.startswith(address_as_title(text.url.partition("?")[0])[:100])


def _declared_tag(share: ShareRow) -> str | None:
    details: dict[str, str] = json.loads(share.details) if share.details else {}
    return details.get("language", share.feed_language)


def _counts(shares: list[ShareRow]) -> Counts:
    people = sorted({each.person_id: each for each in shares}.values(), key=_NEWEST_LAST, reverse=True)
    ids, servers, domains, _, times, *_ = zip(*people, strict=True)
    charted_after = times[0].date() - _CHART_SPAN
    days: dict[date, int] = {}
    for day in map(datetime.date, times):
        if day > charted_after:
            days[day] = days.get(day, 0) + 1
    daily = {day.isoformat(): count for day, count in days.items()}
    latest = list(ids[:_LATEST_SHARERS])
    return Counts(
        len(ids), len(set(servers)), max_score_of(domains), times[0], latest, daily, fingerprint(domains)
    )


def _majority_text(shares: list[ShareRow]) -> ArticleText:
    texts = [share.text for share in shares]
    if texts.count(texts[0]) == len(texts):
        return texts[0]
    domains = [share.domain for share in shares]
    return ArticleText._make(_majority(values, domains) for values in zip(*texts, strict=True))


def _majority(values: Iterable[Any], domains: Iterable[str]) -> Any:
    """The value that most domains give, the first seen winning a tie.

    A missing excerpt or image counts as a vote too, or one server could put its own on anyone's article.
    """
    voters = defaultdict(set)
    for value, domain in zip(values, domains, strict=True):
        voters[value].add(domain)
    return max(voters, key=lambda value: len(voters[value]))


def _summarise_with_visibility(
    key: str, shares: Sequence[ShareRow], hidden: Hidden, pages: dict[str, ArticlePage]
) -> tuple[ArticleText, bool, Counts]:
    """An article's text, whether it is visible, and its counts."""
    text, counts = summarise(shares, pages.get(key))
    visible = hidden.shows_article(key, host_of(text.url), counts.people_count)
    return text, visible, counts if visible else counts._replace(max_score=0.0)


def _language(text: ArticleText, shares: Sequence[ShareRow]) -> str:
    return detect_language(text.title, text.excerpt) or declared_language(shares) or ""


def _insert_topics(session: Session, rows: list[tuple[Any, ...]]) -> None:
    insert_rows(session.connection(), ArticleTopic, ("article_id", "language", *TopicRow._fields), rows)


def _text_values(text: ArticleText, visible: bool, language: str) -> tuple[tuple[Any, ...], str]:
    """The values of `_TEXT_COLUMNS`, and the search terms."""
    publisher = publisher_of(text.url)
    terms = index_terms(text.title, publisher, text.excerpt) if visible else ""
    return (*text, visible, publisher, language), terms
