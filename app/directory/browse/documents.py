"""The public JSON documents (protocol section 6), mostly joined from parts that are already stored."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.directory.browse.articles import find_article
from app.directory.shapes import article_shape, opening, to_json
from app.directory.trends.articles import load_sharings
from app.directory.trends.summary import summarise
from app.directory.visibility import is_visible
from app.models.directory import Document, Listing, Person, Server, Share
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
    text = opening(server.state_since, server=name, status=server.state, reason=server.reason)
    return PublicDocument(lambda: (text[:-1], "}"))


def trending_document(session: Session, window: str) -> PublicDocument:
    stored = session.get_one(Document, window)
    parts = (opening(stored.updated_at, window=window), '"articles":[', stored.content or "", "]}")
    return PublicDocument(lambda: parts)


def article_document(session: Session, key: str) -> PublicDocument | None:
    """Added up afresh, so that its counts and its list agree even in the middle of a crawl."""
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
    shape = article_shape(key, wording, counts.people_count, counts.server_count)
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
