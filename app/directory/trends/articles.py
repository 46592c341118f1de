"""Keeping each article's row equal to the sum of its shares, once however many people share it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from app.directory.terms import index_terms
from app.directory.trends.summary import Sharing, summarise
from app.directory.trends.unsettled import any_unsettled
from app.directory.visibility import Hidden, load_hidden
from app.hub import Hub
from app.models.directory import Article, Person, Server, Share, UnsettledArticle
from app.models.state import mark_changed
from app.protocol.urls import host_of, publisher_of

_BATCH_ARTICLES, _BATCH_SHARES = 500, 5000


def article_row(key: str, sharings: Sequence[Sharing], hidden: Hidden) -> dict[str, Any]:
    summary = summarise(sharings)
    publisher = publisher_of(summary.url)
    visible = summary.people_count > 0 and not hidden.covers_article(key, host_of(summary.url))
    row = summary._asdict()
    row.update(
        key=key,
        publisher=publisher,
        visible=visible,
        reach=summary.reach if visible else 0.0,
        terms=index_terms(summary.title, publisher, summary.excerpt) if visible else "",
    )
    return row


def load_sharings(session: Session, article_ids: Sequence[int]) -> dict[int, list[Sharing]]:
    """Each article's shares, in the order that the hub first saw them."""
    rows = session.connection().execute(
        select(Share.id, Share.article_id, Share.person_id, Person.server_id, Server.domain, Person.visible)
        .add_columns(Share.shared_at, Share.url, Share.title, Share.excerpt, Share.image_url)
        .join(Person, Person.id == Share.person_id)
        .join(Server, Server.id == Person.server_id)
        .where(Share.article_id.in_(article_ids))
    )
    sharings = defaultdict(list)
    for _, article_id, *fields in sorted(rows, key=lambda row: row[0]):
        sharings[article_id].append(Sharing._make(fields))
    return sharings


def settle_articles(hub: Hub) -> None:
    """In short transactions, so that other writers get their turn."""
    with hub.db.read() as session:
        unsettled = any_unsettled(session)
    while unsettled:
        with hub.db.write() as session:
            _settle(session, _next_batch(session))
            unsettled = any_unsettled(session)


def _next_batch(session: Session) -> list[int]:
    """Fewer articles when they are much shared, so that memory does not grow with the network."""
    waiting = select(UnsettledArticle.article_id).order_by(UnsettledArticle.article_id).limit(_BATCH_ARTICLES)
    size = select(func.count()).where(Share.article_id == UnsettledArticle.article_id).scalar_subquery()
    ids, shares = [], 0
    with session.execute(waiting.add_columns(size)) as rows:
        for article_id, count in rows:
            ids.append(article_id)
            shares += count
            if shares >= _BATCH_SHARES:
                break
    return ids


def _settle(session: Session, ids: list[int]) -> None:
    connection, hidden = session.connection(), load_hidden(session)
    keys = dict(connection.execute(select(Article.id, Article.key).where(Article.id.in_(ids))).all())
    sharings = load_sharings(session, ids)
    rows = [article_row(keys[id], shares, hidden) | {"article": id} for id, shares in sharings.items()]
    if rows:
        connection.execute(update(Article).where(Article.id == bindparam("article")), rows)
    connection.execute(delete(Article).where(Article.id.in_(keys.keys() - sharings.keys())))
    connection.execute(delete(UnsettledArticle).where(UnsettledArticle.article_id.in_(ids)))
    mark_changed(session)
