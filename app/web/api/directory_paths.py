"""The OpenAPI description of the public documents, the nudge and the hub's own routes."""

from app.protocol.fields import JsonObject
from app.web.api import directory_schemas as schemas
from app.web.api.operations import PROTOCOL_ERROR, RATE_LIMITED, answer, body, operation, parameter
from app.web.api.schema_parts import ARTICLE_KEY, Schema, one_of, record, text

_SERVER = parameter("server", schemas.SERVER_NAME, "path")
_LANGUAGE = parameter("language?", schemas.LANGUAGE)
_BAD_LANGUAGE = {400: "`bad_request`: the language is not a two-letter code."}
_RANKING = (
    parameter("window?", schemas.WINDOW),
    _LANGUAGE,
    parameter("order?", schemas.ORDER),
    parameter("publisher?", schemas.PUBLISHER),
)
_HEALTH = record(
    {
        "status": one_of(["ok", "degraded"], "degraded: some work has stalled, but pages still serve."),
        "database": one_of(["ok"]),
        "scheduler": one_of(["running", "stalled", "off"]),
        "backup?": one_of(["overdue"], "Present while the daily backup keeps failing."),
    }
)


def document(
    name: str,
    summary: str,
    schema: Schema,
    *parameters: JsonObject,
    failures: dict[int, str] | None = None,
    tag: str = "Directory",
    media_type: str = "application/json",
) -> JsonObject:
    answers = {
        200: answer("The document.", schema, media_type, {"ETag": {"required": True, "schema": text()}}),
        304: {"description": "It has not changed since the ETag in If-None-Match."},
    }
    more = {"tags": [tag], "parameters": list(parameters) or None}
    return {"get": operation(name, summary, answers, failures or {}, PROTOCOL_ERROR, **more)}


PATHS = {
    "/servers.json": document("listServers", "Every listed server", schemas.SERVERS),
    "/servers/{server}.json": document(
        "getServer",
        "A listed server and its people",
        schemas.SERVER,
        _SERVER,
        failures={404: "`not_found`: no such server is listed."},
    ),
    "/people.json": document("listPeople", "Everyone who shares, on every listed server", schemas.PEOPLE),
    "/trending.json": document(
        "listTrending",
        "The articles that are trending",
        schemas.TRENDING,
        *_RANKING,
        failures={400: "`bad_request`: there is no such window or order, or a filter is malformed."},
    ),
    "/topics.json": document(
        "listTopics",
        "The topics that two or more people use",
        schemas.TOPICS,
        _LANGUAGE,
        failures=_BAD_LANGUAGE,
    ),
    "/topics/{topic}.json": document(
        "getTopic",
        "A topic, with its first 100 people and its best 100 articles",
        schemas.ONE_TOPIC,
        parameter("topic", schemas.TOPIC, "path"),
        _LANGUAGE,
        failures=_BAD_LANGUAGE | {404: "`not_found`: nobody here uses it."},
    ),
    "/trending.feed.json": document(
        "getTrendingFeed",
        "The articles that are trending, as a JSON Feed",
        schemas.TRENDING_FEED,
        *_RANKING,
        media_type="application/feed+json",
    ),
    "/articles/{articleKey}.json": document(
        "getArticle",
        "An article, and who shared it",
        schemas.ARTICLE,
        parameter("articleKey", ARTICLE_KEY, "path"),
        failures={404: "`not_found`: nobody here shares it."},
    ),
    "/docs/article-keys.json": document(
        "getKeyVectors",
        "Addresses and their articleKeys, to test an implementation with",
        schemas.KEY_VECTORS,
    ),
    "/api/register": {
        "post": operation(
            "nudge",
            "Have the hub read a server's record again",
            {
                200: answer("The server is listed, delisted, withdrawn or suspended.", schemas.NUDGED),
                202: answer("The application awaits a moderator.", schemas.NUDGED),
            },
            {
                400: "`bad_request`: the body is not a JSON object.",
                413: "`too_large`: the body is far longer than a host name needs.",
                422: "`invalid_server`, `invalid_documents`, `rejected` or `blocked`. Nothing was changed.",
            }
            | RATE_LIMITED,
            PROTOCOL_ERROR,
            tags=["Registration"],
            description="Anyone may nudge, so only what the server's domain publishes changes anything.",
            requestBody=body(record({"server": schemas.SERVER_NAME})),
        )
    },
    "/status/{server}.json": document(
        "getStatus",
        "Where a server's application stands",
        schemas.STATUS,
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
                "200": answer("The database answers.", _HEALTH),
                "503": {"description": "The database does not answer."},
            },
        }
    },
    "/openapi.json": document("getOpenApi", "This document", {"type": "object"}, tag="Hub"),
}
