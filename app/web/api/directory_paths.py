"""The OpenAPI description of the public documents, the nudge and the hub's own routes."""

from app.directory.trends.score import DEFAULT_WINDOW
from app.protocol.fields import JsonObject
from app.web.api import directory_schemas as schemas
from app.web.api.operations import RATE_LIMITED, ProtocolError, answer, body, operation, parameter
from app.web.api.signatures import Argument
from app.web.schema_parts import ArticleKey, schema_of


def _in_path(name: str, kind: object) -> JsonObject:
    return parameter(name, Argument(kind, required=True), "path")


_SERVER = _in_path("server", schemas.ServerName)
_LANGUAGE = parameter("language", Argument(schemas.Language))
_BAD_LANGUAGE = {400: "`bad_request`: the language is not a two-letter code."}
_RANKING = (
    parameter("window", Argument(schemas.Window, default=DEFAULT_WINDOW)),
    _LANGUAGE,
    parameter("order", Argument(schemas.Order, default="trending")),
    parameter("publisher", Argument(schemas.Publisher)),
)


def document(
    name: str,
    summary: str,
    shape: object,
    *parameters: JsonObject,
    failures: dict[int, str] | None = None,
    tag: str = "Directory",
    media_type: str = "application/json",
) -> JsonObject:
    answers = {
        200: answer(
            "The document.", shape, media_type, {"ETag": {"required": True, "schema": schema_of(str)}}
        ),
        304: {"description": "It has not changed since the ETag in If-None-Match."},
    }
    more = {"tags": [tag], "parameters": list(parameters) or None}
    return {"get": operation(name, summary, answers, failures or {}, ProtocolError, **more)}


PATHS = {
    "/servers.json": document("listServers", "Every listed server", schemas.ServersDocument),
    "/servers/{server}.json": document(
        "getServer",
        "A listed server and its people",
        schemas.ServerDocument,
        _SERVER,
        failures={404: "`not_found`: no such server is listed."},
    ),
    "/people.json": document(
        "listPeople", "Everyone who shares, on every listed server", schemas.PeopleDocument
    ),
    "/trending.json": document(
        "listTrending",
        "The articles that are trending",
        schemas.TrendingDocument,
        *_RANKING,
        failures={400: "`bad_request`: there is no such window or order, or a filter is malformed."},
    ),
    "/topics.json": document(
        "listTopics",
        "The topics that two or more people use",
        schemas.TopicsDocument,
        _LANGUAGE,
        failures=_BAD_LANGUAGE,
    ),
    "/topics/{topic}.json": document(
        "getTopic",
        "A topic, with its first 100 people and its best 100 articles",
        schemas.TopicDocument,
        _in_path("topic", schemas.TopicName),
        _LANGUAGE,
        failures=_BAD_LANGUAGE | {404: "`not_found`: nobody here uses it."},
    ),
    "/trending.feed.json": document(
        "getTrendingFeed",
        "The articles that are trending, as a JSON Feed",
        schemas.TrendingFeed,
        *_RANKING,
        media_type="application/feed+json",
    ),
    "/articles/{articleKey}.json": document(
        "getArticle",
        "An article, and who shared it",
        schemas.ArticleDocument,
        _in_path("articleKey", ArticleKey),
        failures={404: "`not_found`: nobody here shares it."},
    ),
    "/docs/article-keys.json": document(
        "getKeyVectors",
        "Addresses and their articleKeys, to test an implementation with",
        list[schemas.KeyVector],
    ),
    "/api/register": {
        "post": operation(
            "nudge",
            "Have the hub read a server's record again",
            {
                200: answer("The server is listed, delisted, withdrawn or suspended.", schemas.Registration),
                202: answer("The application awaits a moderator.", schemas.Registration),
            },
            {
                400: "`bad_request`: the body is not a JSON object.",
                413: "`too_large`: the body is far longer than a host name needs.",
                422: "`invalid_server`, `invalid_documents`, `rejected` or `blocked`. Nothing was changed.",
            }
            | RATE_LIMITED,
            ProtocolError,
            tags=["Registration"],
            description="Anyone may nudge, so only what the server's domain publishes changes anything.",
            requestBody=body(schema_of(schemas.Nudge)),
        )
    },
    "/status/{server}.json": document(
        "getStatus",
        "Where a server's application stands",
        schemas.StatusDocument,
        _SERVER,
        failures={404: "`not_found`: no such server has registered."},
        tag="Registration",
    ),
    "/healthz": {
        "get": {
            "operationId": "getHealth",
            "summary": "Whether the hub is well",
            "tags": ["Hub"],
            "responses": {
                "200": answer("The database answers.", schemas.HubHealth),
                "503": {"description": "The database does not answer."},
            },
        }
    },
    "/openapi.json": document("getOpenApi", "This document", dict, tag="Hub"),
}
