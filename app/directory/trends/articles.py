"""Keeping each article's row equal to the sum of its shares, once however many people share it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from app.directory.languages import detect_language
from app.directory.terms import index_terms
from app.directory.trends.settling import drain, next_batch
from app.directory.trends.summary import (
    Counts,
    Filing,
    Sharing,
    Wording,
    declared_language,
    filings,
    summarise,
)
from app.directory.unsettled import any_unsettled_articles, pass_on_people, unsettle_interests
from app.directory.visibility import Hidden, load_hidden
from app.hub import Hub
from app.models.bulk import insert_rows
from app.models.directory import Article, Person, Server, Share, SharedFeed, UnsettledArticle
from app.models.in_list import among, among_parameter
from app.models.interests import ArticleTopic
from app.models.state import mark_changed
from app.protocol.urls import host_of, publisher_of

_ARTICLES_PER_BATCH, _SHARES_PER_BATCH = 1000, 5000

_WAITING = (
    select(UnsettledArticle.article_id)
    .add_columns(
        select(func.count()).where(Share.article_id == UnsettledArticle.article_id).scalar_subquery()
    )
    .order_by(UnsettledArticle.article_id)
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


def settle_articles(hub: Hub) -> None:
    drain(hub, any_unsettled_articles, _settle_some)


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
    unsettle_interests(session, affected)
    connection.execute(delete(Article).where(among(Article.id, unshared)))
    connection.execute(delete(UnsettledArticle).where(among(UnsettledArticle.article_id, ids)))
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
