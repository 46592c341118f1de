"""The protocol's public JSON documents."""

from collections.abc import Callable, Iterator

from flask import Blueprint, Response, abort, request
from sqlalchemy.orm import Session

from app.directory import shapes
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
from app.protocol.json_types import ArticleKey
from app.protocol.urls import directory_name
from app.web.cache import CACHE_ERROR
from app.web.context import hub, reads, streamed_from_snapshot
from app.web.filters import LANGUAGE_QUERY, RANKING_QUERY, asked_language, asked_ranking
from app.web.headers import is_not_modified, same_for_everyone
from app.web.operations import document

_BAD_LANGUAGE = {400: "`bad_request`: the language is not a two-letter code."}

blueprint = Blueprint("documents", __name__)


@blueprint.before_app_request
def raise_cache_error() -> None:
    """Raise the cache's BusyError inside Flask, so it gets the same format and headers as other errors."""
    if error := request.environ.get(CACHE_ERROR):
        raise error


@blueprint.get("/servers.json")
@document("listServers", shapes.ServersDocument)
def servers() -> Response:
    """Every listed server."""
    return _send(servers_document)


@blueprint.get("/servers/<server>.json")
@document("getServer", shapes.ServerDocument, errors={404: "`not_found`: no such server is listed."})
def server(server: shapes.ServerName) -> Response:
    """A listed server and its people."""
    name = directory_name(server) or ""
    return _send(lambda session: server_document(session, name), "No such server is listed.")


@blueprint.get("/people.json")
@document("listPeople", shapes.PeopleDocument)
def people() -> Response:
    """Everyone who shares, on every listed server."""
    return _send(people_document)


@blueprint.get("/status/<server>.json")
@document(
    "getStatus",
    shapes.StatusDocument,
    "Registration",
    errors={404: "`not_found`: no such server has registered."},
)
def status(server: shapes.ServerName) -> Response:
    """Where a server's application stands."""
    name = directory_name(server) or ""
    return _send(lambda session: status_document(session, name), "No such server has registered.")


@blueprint.get("/trending.json")
@document(
    "listTrending",
    shapes.TrendingDocument,
    query=RANKING_QUERY,
    errors={400: "`bad_request`: there is no such window or order, or a filter is malformed."},
)
def trending() -> Response:
    """The articles that are trending."""
    ranking = asked_ranking()
    if ranking.most_shared or ranking.publisher:
        return _send(lambda session: narrowed_trending_document(session, ranking, hub().now()))
    return _send(lambda session: trending_document(session, ranking.window, ranking.language))


@blueprint.get("/topics.json")
@document("listTopics", shapes.TopicsDocument, query=LANGUAGE_QUERY, errors=_BAD_LANGUAGE)
def topics() -> Response:
    """The topics that two or more people use."""
    return _send(lambda session: topics_document(session, asked_language()))


@blueprint.get("/topics/<path:topic>.json")
@document(
    "getTopic",
    shapes.TopicDocument,
    query=LANGUAGE_QUERY,
    errors=_BAD_LANGUAGE | {404: "`not_found`: nobody here uses it."},
)
def topic(topic: shapes.TopicName) -> Response:
    """A topic, with its first 100 people and its best 100 articles."""
    language = asked_language()
    return _send(
        lambda session: topic_document(session, topic, language), "Nobody here shares under that topic."
    )


@blueprint.get("/articles/<articleKey>.json")
@document("getArticle", shapes.ArticleDocument, errors={404: "`not_found`: nobody here shares it."})
def article(articleKey: ArticleKey) -> Response:
    """An article, and who shared it."""
    return _send(lambda session: article_document(session, articleKey), "Nobody here shares that article.")


def _send(find: Callable[[Session], PublicDocument | None], missing: str | None = None) -> Response:
    """Stream a document from one snapshot. The body is not built if the caller's ETag still matches."""
    found = find(reads()) or abort(404, missing)
    response = same_for_everyone(Response(_encoded(found), mimetype="application/json"))
    if found.changed_at and is_not_modified(response, found.changed_at):
        return response
    return streamed_from_snapshot(response)


def _encoded(found: PublicDocument) -> Iterator[bytes]:
    for part in found.parts():
        yield part.encode()
