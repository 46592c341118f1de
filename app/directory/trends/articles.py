"""Keeping each article's row equal to the sum of its shares, once however many people share it."""

from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.directory.terms import index_terms
from app.directory.trends.summary import Counts, Sharing, Wording, summarise
from app.directory.trends.unsettled import any_unsettled, pass_on_people
from app.directory.visibility import Hidden, load_hidden
from app.hub import Hub
from app.models.bulk import among, insert_rows, update_rows
from app.models.directory import Article, Person, Server, Share, UnsettledArticle
from app.models.state import mark_changed
from app.protocol.urls import host_of, publisher_of

_BATCH_ARTICLES, _BATCH_SHARES = 500, 5000

_TEXT = (*Wording._fields, "visible", "publisher", "terms")


def insert_articles(session: Session, sharings: dict[str, list[Sharing]]) -> dict[str, int]:
    """Add articles that have no shares but these, and so need no settling. Returns their ids by key."""
    hidden, rows = load_hidden(session), []
    for key, shares in sharings.items():
        wording, visible, counts = _sum_up(key, shares, hidden)
        rows.append((key, *_text(wording, visible), *counts))
    names = ("key", *_TEXT, *Counts._fields)
    return dict(insert_rows(session.connection(), Article, names, rows, returning="key, id"))


def load_sharings(session: Session, article_ids: Sequence[int]) -> dict[int, list[Sharing]]:
    """Each article's shares, in the order that the hub first saw them."""
    rows = session.connection().execute(
        select(Share.id, Share.article_id, Share.person_id, Person.server_id, Server.domain, Person.visible)
        .add_columns(Share.shared_at, Share.url, Share.title, Share.excerpt, Share.image_url)
        .join(Person, Person.id == Share.person_id)
        .join(Server, Server.id == Person.server_id)
        .where(among(session.connection(), Share.article_id, article_ids))
    )
    sharings = defaultdict(list)
    for _, article_id, person_id, server_id, domain, visible, at, *text in sorted(rows, key=itemgetter(0)):
        sharings[article_id].append(Sharing(person_id, server_id, domain, visible, at, Wording._make(text)))
    return sharings


def settle_articles(hub: Hub) -> None:
    """In short transactions, so that other writers get their turn."""
    with hub.db.read() as session:
        unsettled = any_unsettled(session)
    while unsettled:
        with hub.db.write() as session:
            if not pass_on_people(session):
                _settle(session, _next_batch(session))
            unsettled = any_unsettled(session)


def _next_batch(session: Session) -> list[int]:
    """Fewer articles when they are much shared, so that memory does not grow with the network."""
    waiting = select(UnsettledArticle.article_id).order_by(UnsettledArticle.article_id).limit(_BATCH_ARTICLES)
    size = select(func.count()).where(Share.article_id == UnsettledArticle.article_id).scalar_subquery()
    ids, shares = [], 0
    with session.connection().execute(waiting.add_columns(size)) as rows:
        for article_id, count in rows:
            ids.append(article_id)
            shares += count
            if shares >= _BATCH_SHARES:
                break
    return ids


def _settle(session: Session, ids: list[int]) -> None:
    connection, hidden = session.connection(), load_hidden(session)
    wording_columns = (getattr(Article, name) for name in Wording._fields)
    articles = select(Article.id, Article.key, Article.visible, *wording_columns)
    stored = connection.execute(articles.where(among(connection, Article.id, ids))).all()
    sharings, counted, reworded = load_sharings(session, ids), [], []
    for article_id, key, was_visible, *old_wording in stored:
        if article_id in sharings:
            wording, visible, counts = _sum_up(key, sharings[article_id], hidden)
            counted.append((*counts, article_id))
            # Seldom, which spares the full-text index.
            if visible != was_visible or list(wording) != old_wording:
                reworded.append((*_text(wording, visible), article_id))
    update_rows(connection, Article, Counts._fields, counted)
    update_rows(connection, Article, _TEXT, reworded)
    connection.execute(delete(Article).where(among(connection, Article.id, set(ids) - sharings.keys())))
    connection.execute(delete(UnsettledArticle).where(among(connection, UnsettledArticle.article_id, ids)))
    mark_changed(session)


def _sum_up(key: str, sharings: Sequence[Sharing], hidden: Hidden) -> tuple[Wording, bool, Counts]:
    """An article's wording, whether it is visible, and its counts."""
    wording, counts = summarise(sharings)
    visible = counts.people_count > 0 and not hidden.covers_article(key, host_of(wording.url))
    return wording, visible, counts if visible else counts._replace(reach=0.0)


def _text(wording: Wording, visible: bool) -> tuple[Any, ...]:
    """The values of the _TEXT columns."""
    publisher = publisher_of(wording.url)
    terms = index_terms(wording.title, publisher, wording.excerpt) if visible else ""
    return *wording, visible, publisher, terms
