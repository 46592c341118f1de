"""The protocol's public JSON documents."""

from collections.abc import Callable, Iterator

from flask import Blueprint, Response, abort, request
from sqlalchemy.orm import Session

from app.directory.browse.documents import (
    PublicDocument,
    article_document,
    narrowed_trending_document,
    people_document,
    server_document,
    servers_document,
    status_document,
    topic_document,
    topics_document,
    trending_document,
)
from app.protocol.names import dns_name
from app.web.cache import TURNED_AWAY
from app.web.context import hub, reads, streamed_from_snapshot
from app.web.filters import asked_language, asked_ranking
from app.web.headers import already_held, same_for_everyone

blueprint = Blueprint("documents", __name__)


@blueprint.before_app_request
def refuse_what_the_cache_turned_away() -> None:
    """Here, so that the refusal has the same form and headers as any other."""
    if error := request.environ.get(TURNED_AWAY):
        raise error


@blueprint.get("/servers.json")
def servers() -> Response:
    return _send(servers_document)


@blueprint.get("/people.json")
def people() -> Response:
    return _send(people_document)


@blueprint.get("/servers/<name>.json")
def server(name: str) -> Response:
    return _send(lambda session: server_document(session, dns_name(name) or ""), "No such server is listed.")


@blueprint.get("/status/<name>.json")
def status(name: str) -> Response:
    return _send(
        lambda session: status_document(session, dns_name(name) or ""), "No such server has registered."
    )


@blueprint.get("/trending.json")
def trending() -> Response:
    ranking = asked_ranking()
    if ranking.most_shared or ranking.publisher:
        return _send(lambda session: narrowed_trending_document(session, ranking, hub().now()))
    return _send(lambda session: trending_document(session, ranking.window, ranking.language))


@blueprint.get("/topics.json")
def topics() -> Response:
    return _send(lambda session: topics_document(session, asked_language()))


@blueprint.get("/topics/<path:name>.json")
def topic(name: str) -> Response:
    language = asked_language()
    return _send(
        lambda session: topic_document(session, name, language), "Nobody here shares under that topic."
    )


@blueprint.get("/articles/<key>.json")
def article(key: str) -> Response:
    return _send(lambda session: article_document(session, key), "Nobody here shares that article.")


def _send(find: Callable[[Session], PublicDocument | None], missing: str | None = None) -> Response:
    """The body is streamed from one snapshot, and not built at all if the cache's copy still holds."""
    document = find(reads()) or abort(404, missing)
    response = same_for_everyone(Response(_encoded(document), mimetype="application/json"))
    if document.changed_at and already_held(response, document.changed_at):
        return response
    return streamed_from_snapshot(response)


def _encoded(document: PublicDocument) -> Iterator[bytes]:
    for part in document.parts():
        yield part.encode()
