"""The public JSON documents of /docs/protocol#published, mostly joined from parts that are already stored."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.directory.browse.articles import articles_by_id, find_article
from app.directory.browse.rankings import Ranking
from app.directory.browse.topics import article_ids, find_topic
from app.directory.listings import people_as_json
from app.directory.shapes import article_shape, opening, to_json, topic_shape
from app.directory.stored_lists import TOPICS, stored_text
from app.directory.trends.articles import load_sharings
from app.directory.trends.summary import summarise
from app.directory.visibility import is_visible
from app.models.directory import Article, Document, Listing, Person, Server, Share, Trend
from app.protocol.fields import JsonObject
from app.protocol.times import timestamp


@dataclass(frozen=True)
class PublicDocument:
    """`changed_at` is set when it moves with every change, and so can stand for the content."""

    parts: Callable[[], Iterable[str]]
    changed_at: datetime | None = None


def servers_document(session: Session) -> PublicDocument:
    return _joined(session, "servers", Listing.server_json)


def people_document(session: Session) -> PublicDocument:
    return _joined(session, "people", Listing.people_json)


def server_document(session: Session, name: str) -> PublicDocument | None:
    listing = session.scalar(select(Listing).join(Server).where(Server.name == name))
    if listing is None:
        return None
    parts = (opening(listing.updated_at), listing.server_json[1:-1], ',"people":[', listing.people_json, "]}")
    return PublicDocument(lambda: parts, listing.updated_at)


def status_document(session: Session, name: str) -> PublicDocument | None:
    server = session.scalar(select(Server).where(Server.name == name))
    if server is None:
        return None
    return _whole(server.state_since, server=name, status=server.state, reason=server.reason)


def trending_document(session: Session, window: str, language: str = "") -> PublicDocument:
    articles, updated_at = stored_text(session, window, language)
    head = opening(updated_at, window=window, language=language or None)
    return PublicDocument(lambda: (head, '"articles":', articles, "}"))


def narrowed_trending_document(session: Session, ranking: Ranking, now: datetime) -> PublicDocument:
    trends = ranking.trends(session, now)
    articles = [shape_of(trend.article, trend) for trend in trends]
    newest = max((trend.last_shared_at for trend in trends), default=stored_text(session, ranking.window)[1])
    return _whole(newest, window=ranking.window, language=ranking.language or None, articles=articles)


def topics_document(session: Session, language: str = "") -> PublicDocument:
    topics, updated_at = stored_text(session, TOPICS, language)
    return PublicDocument(lambda: (opening(updated_at, language=language or None), '"topics":', topics, "}"))


def topic_document(session: Session, name: str, language: str = "") -> PublicDocument | None:
    if (topic := find_topic(session, name, language)) is None:
        return None
    ids = article_ids(session, topic, latest=False)
    found = articles_by_id(session, ids)
    articles = [found[id] for id in ids if id in found]
    people = people_as_json(session, Person.id.in_(topic.people))
    head = opening(
        max([topic.updated_at, *(article.last_shared_at for article in articles)]),
        **topic_shape(topic.name, topic.people_count),
        language=language or None,
        articles=list(map(shape_of, articles)),
    )
    return PublicDocument(
        lambda: (head, '"people":[', ",".join(people[id] for id in topic.people if id in people), "]}")
    )


def shape_of(article: Article, trend: Trend | None = None) -> JsonObject:
    counts = trend or article
    return article_shape(article.key, article, counts.people_count, counts.server_count, article.language)


def _whole(updated_at: datetime, **fields: object) -> PublicDocument:
    return PublicDocument(lambda: (opening(updated_at, **fields)[:-1], "}"))


def article_document(session: Session, key: str) -> PublicDocument | None:
    """Recomputed, so that its counts and its list agree even in the middle of a crawl."""
    article = find_article(session, key)
    sharings = load_sharings(session, [article.id]).get(article.id) if article else None
    if article is None or not sharings:
        return None
    wording, counts = summarise(sharings)
    if not counts.people_count:
        return None
    sharers = session.execute(
        select(Server.name, Person.handle, Share.shared_at)
        .join_from(Share, Person, Person.id == Share.person_id)
        .join(Server, Server.id == Person.server_id)
        .where(Share.article_id == article.id, is_visible(Person))
        .distinct()
        .order_by(Share.shared_at.desc(), Server.name, Person.handle)
    )
    shares = [
        {"server": server, "handle": handle, "sharedAt": timestamp(at)} for server, handle, at in sharers
    ]
    shape = article_shape(key, wording, counts.people_count, counts.server_count, article.language)
    head = opening(counts.last_shared_at, **shape)
    return PublicDocument(lambda: (head, '"shares":', to_json(shares), "}"))


def _joined(session: Session, name: str, column: InstrumentedAttribute[str]) -> PublicDocument:
    updated_at = session.get_one(Document, name).updated_at

    def parts() -> Iterator[str]:
        yield f'{opening(updated_at)}"{name}":['
        in_order = select(column).join_from(Server, Listing).order_by(Server.name)
        with session.connection().scalars(
            in_order.execution_options(yield_per=1)
        ) as stored:  # each can be 16 MB
            for index, part in enumerate(filter(None, stored)):
                yield f",{part}" if index else part
        yield "]}"

    return PublicDocument(parts, updated_at)
