"""The public JSON documents of /docs/protocol#published, mostly assembled from stored JSON."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from app.directory import shapes
from app.directory.browse.articles import Ranking, articles_by_id, find_article
from app.directory.browse.topics import article_ids, find_topic
from app.directory.listings import TOPICS, joined_people, people_as_json, stored_text
from app.directory.shapes import article_shape, topic_shape
from app.directory.state_machine import State
from app.directory.trends.articles import load_pages, load_share_rows, summarise
from app.directory.visibility import is_visible, load_hidden
from app.models.directory import Article, Document, Listing, Person, Server, Share, Trend
from app.protocol.fields import VERSION
from app.protocol.json_types import Shape, timestamp, to_json


@dataclass(frozen=True)
class PublicDocument:
    """A document as chunks of JSON. `changed_at` is set only if it moves with every change to the content."""

    parts: Callable[[], Iterable[str]]
    changed_at: datetime | None = None


def servers_document(session: Session) -> PublicDocument:
    updated_at = session.get_one(Document, "servers").updated_at
    document = shapes.ServersDocument(version=VERSION, updated_at=timestamp(updated_at), servers=[])
    return PublicDocument(lambda: _filled(document, _servers(session)), updated_at)


def people_document(session: Session) -> PublicDocument:
    updated_at = session.get_one(Document, "people").updated_at
    document = shapes.PeopleDocument(version=VERSION, updated_at=timestamp(updated_at), people=[])
    return PublicDocument(lambda: _filled(document, _people(session)), updated_at)


def server_document(session: Session, name: str) -> PublicDocument | None:
    listing = session.scalar(select(Listing).join(Server).where(Server.name == name))
    if listing is None:
        return None
    server = msgspec.json.decode(listing.server_json, type=shapes.Server)
    document = shapes.ServerDocument(
        version=VERSION, updated_at=timestamp(listing.updated_at), **asdict(server), people=[]
    )
    return PublicDocument(
        lambda: _filled(document, _people(session, Server.name == name)), listing.updated_at
    )


def status_document(session: Session, name: str) -> PublicDocument | None:
    server = session.scalar(select(Server).where(Server.name == name))
    if server is None:
        return None
    document = shapes.StatusDocument(
        version=VERSION,
        updated_at=timestamp(server.state_since),
        server=name,
        status=State(server.state),
        reason=server.reason,
    )
    return PublicDocument(lambda: [_encoded(document)])


def trending_document(session: Session, window: str, language: str = "") -> PublicDocument:
    articles, updated_at = stored_text(session, window, language)
    document = shapes.TrendingDocument(
        version=VERSION,
        updated_at=timestamp(updated_at),
        window=window,
        language=language or None,
        articles=[],
    )
    return PublicDocument(lambda: _filled(document, [articles]))


def narrowed_trending_document(session: Session, ranking: Ranking, now: datetime) -> PublicDocument:
    """A trending document for a ranking that has no stored JSON, such as one publisher's."""
    trends = ranking.trends(session, now)
    newest = max((trend.last_shared_at for trend in trends), default=stored_text(session, ranking.window)[1])
    document = shapes.TrendingDocument(
        version=VERSION,
        updated_at=timestamp(newest),
        window=ranking.window,
        language=ranking.language or None,
        articles=[shape_of(trend.article, trend) for trend in trends],
    )
    return PublicDocument(lambda: [_encoded(document)])


def topics_document(session: Session, language: str = "") -> PublicDocument:
    topics, updated_at = stored_text(session, TOPICS, language)
    document = shapes.TopicsDocument(
        version=VERSION, updated_at=timestamp(updated_at), language=language or None, topics=[]
    )
    return PublicDocument(lambda: _filled(document, [topics]))


def topic_document(session: Session, name: str, language: str = "") -> PublicDocument | None:
    if (topic := find_topic(session, name, language)) is None:
        return None
    ids = article_ids(session, topic, latest=False)
    found = articles_by_id(session, ids)
    articles = [found[id] for id in ids if id in found]
    people = people_as_json(session, Person.id.in_(topic.people))
    document = shapes.TopicDocument(
        version=VERSION,
        updated_at=timestamp(max([topic.updated_at, *(article.last_shared_at for article in articles)])),
        **asdict(topic_shape(topic.name, topic.people_count)),
        language=language or None,
        articles=list(map(shape_of, articles)),
        people=[],
    )
    return PublicDocument(lambda: _filled(document, (people[id] for id in topic.people if id in people)))


def article_document(session: Session, key: str) -> PublicDocument | None:
    """An article and its sharers. The counts are recomputed, so they match the list even during a crawl."""
    article = find_article(session, key)
    shares_of_article = load_share_rows(session, [article.id]).get(article.id) if article else None
    if article is None or not shares_of_article:
        return None
    text, counts = summarise(shares_of_article, load_pages(session, [key]).get(key))
    if not counts.people_count:
        return None
    sharers = session.execute(
        select(Server.name, Person.handle, Share.shared_at, func.max(Share.remark))
        .join_from(Share, Person, Person.id == Share.person_id)
        .join(Server, Server.id == Person.server_id)
        .where(Share.article_id == article.id, is_visible(Person))
        .group_by(Server.name, Person.handle, Share.shared_at)
        .order_by(Share.shared_at.desc(), Server.name, Person.handle)
    )
    hidden = load_hidden(session)
    document = shapes.ArticleDocument(
        version=VERSION,
        updated_at=timestamp(counts.last_shared_at),
        **asdict(article_shape(key, text, counts.people_count, counts.server_count, article.language)),
        shares=[
            shapes.Share(
                server=server,
                handle=handle,
                shared_at=timestamp(at),
                remark=hidden.shown_remark(remark, f"{handle}@{server}", key),
            )
            for server, handle, at, remark in sharers
        ],
    )
    return PublicDocument(lambda: [_encoded(document)])


def shape_of(article: Article, trend: Trend | None = None) -> shapes.Article:
    counts = trend or article
    return article_shape(article.key, article, counts.people_count, counts.server_count, article.language)


def _encoded(document: Shape) -> str:
    """Encode a document with `version` and `updatedAt` as its first fields."""
    return to_json(dict.fromkeys(("version", "updatedAt")) | msgspec.to_builtins(document))


def _filled(document: Shape, stored: Iterable[str]) -> Iterator[str]:
    """Encode a document whose last field is an empty list, splicing stored JSON into that list."""
    yield _encoded(document).removesuffix("]}")
    for index, part in enumerate(filter(None, stored)):
        yield f",{part}" if index else part
    yield "]}"


def _servers(session: Session) -> Iterable[str]:
    return session.scalars(select(Listing.server_json).join_from(Server, Listing).order_by(Server.name))


def _people(session: Session, *of_servers: ColumnElement[bool]) -> Iterator[str]:
    """Stream each listing's people, a row at a time, as each can be 16 MB."""
    listings = (
        select(Server.id, Server.local, Listing.people_json).join_from(Server, Listing).where(*of_servers)
    )
    with session.connection().execute(listings.order_by(Server.name).execution_options(yield_per=1)) as rows:
        for server_id, is_local, stored in rows:
            yield joined_people(session, server_id) if is_local else stored
