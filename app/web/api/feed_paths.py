"""The OpenAPI description of the web-feed routes, and of the two MCP endpoints."""

from app.protocol.fields import JsonObject
from app.reading.follows import AT_THE_LIMIT
from app.reading.opml_transfer import TOO_LARGE
from app.web.api import feed_schemas as schemas
from app.web.api.operations import (
    ERROR,
    NEEDS_TOKEN,
    NEEDS_WRITE,
    PROTOCOL_ERROR,
    RATE_LIMITED,
    TOKEN,
    answer,
    body,
    operation,
    parameter,
)
from app.web.api.rest import MAX_FOLLOW_BYTES, OPML_TYPE
from app.web.api.schema_parts import record, text
from app.web.oauth.scopes import READ

_DISCOVERY = RATE_LIMITED | {
    400: "`bad_request`: the request is malformed, or the address is one that the hub may not read.",
    403: "`robots_disallowed`: the site's robots.txt forbids searching that page. Give the feed's address.",
    404: "`no_feed`: there is no feed at that address. `not_found`: the feed is not shown on this hub.",
    502: "`fetch_failed`: the site could not be read.",
}
_OPML = '<opml version="2.0"><body><outline xmlUrl="https://blog.example.org/feed.xml"/></body></opml>'


def _mine(
    name: str, summary: str, result: JsonObject, failures: dict[int, str], **more: object
) -> JsonObject:
    failures = NEEDS_TOKEN | failures
    return operation(
        name, summary, {200: result}, failures, ERROR, tags=["Web feeds"], security=TOKEN, **more
    )


def _mcp(name: str, summary: str, failures: dict[int, str], **more: object) -> JsonObject:
    messages = {"type": ["object", "array"], "description": "JSON-RPC 2.0, as MCP defines it."}
    answers = {
        200: answer("The result, or the method's error.", messages),
        202: {"description": "A notification was accepted."},
        400: answer("The message, its headers or its protocol version are wrong.", messages),
        404: answer("There is no such method. Before revision 2026-07-28, that is a 200.", messages),
    }
    failures = failures | {
        403: f"`forbidden`: the request came from another site's page. {failures.get(403, '')}".strip(),
        406: "`not_acceptable`: Accept rules out JSON.",
        413: "`too_large`: the message is too long.",
        415: "`unsupported_media_type`: Content-Type is not JSON.",
    }
    return operation(
        name, summary, answers, failures, PROTOCOL_ERROR, tags=["MCP"], requestBody=body(messages), **more
    )


PATHS = {
    "/v1/web-feeds/preview": {
        "get": operation(
            "previewWebFeed",
            "Find a site's feed, and show its first items",
            {200: answer("The feed.", schemas.PREVIEW)},
            _DISCOVERY,
            ERROR,
            tags=["Web feeds"],
            parameters=[parameter("url", schemas.TYPED_URL)],
        )
    },
    "/v1/me/web-feeds": {
        "get": _mine("listWebFeeds", "The feeds that you follow", answer("All of them.", schemas.FEEDS), {}),
        "post": _mine(
            "followWebFeed",
            "Follow a site's feed",
            answer("It is followed, or already was.", schemas.FOLLOWED),
            _DISCOVERY
            | {
                400: f"{_DISCOVERY[400]} {AT_THE_LIMIT}",
                403: f"{_DISCOVERY[403]} {NEEDS_WRITE[403]}",
                413: f"`too_large`: the body is over {MAX_FOLLOW_BYTES >> 10} KB.",
            },
            description="Following a feed again changes nothing but its title, if one is given.",
            requestBody=body(
                record(
                    {"url": schemas.FOLLOW_TARGET, "title?": schemas.OWN_TITLE | {"type": ["string", "null"]}}
                )
            ),
        ),
        "delete": _mine(
            "unfollowWebFeed",
            "Stop following one feed",
            answer("The follow that was removed.", schemas.UNFOLLOWED),
            {400: "`bad_request`: no feed was named.", 404: "`not_found`: you do not follow it."}
            | NEEDS_WRITE,
            parameters=[parameter("feed", schemas.WHICH_FEED)],
        ),
    },
    "/v1/me/web-feeds/items": {
        "get": _mine(
            "getWebFeedItems",
            "Your timeline, one card an article",
            answer("One page.", schemas.ITEMS),
            {
                400: "`bad_request`: the limit, the cursor or since is malformed.",
                404: "`not_found`: you have no such folder or feed.",
            },
            parameters=[
                parameter("limit?", schemas.LIMIT),
                parameter("cursor?", schemas.CURSOR),
                parameter("since?", schemas.SINCE),
                parameter("folder?", schemas.FOLDER),
                parameter("feed?", schemas.ONE_FEED),
            ],
        )
    },
    "/v1/me/web-feeds/opml": {
        "get": _mine(
            "exportOpml", "Export your feeds", answer("OPML 2.0, with folders.", text(), OPML_TYPE), {}
        ),
        "post": _mine(
            "importOpml",
            "Follow every feed in an OPML file",
            answer("How many were added, and why any were not.", schemas.IMPORTED),
            {400: "`bad_request`: the body is not OPML.", 413: f"`too_large`: {TOO_LARGE}"}
            | NEEDS_WRITE
            | RATE_LIMITED,
            description="The body is the file, under any Content-Type. New feeds are read in the background.",
            requestBody=body(text(examples=[_OPML]), OPML_TYPE),
        ),
    },
    "/open/mcp": {"post": _mcp("callOpenMcp", "MCP tools for previews and the directory", {})},
    "/me/mcp": {
        "post": _mcp(
            "callAccountMcp",
            "MCP tools for your feeds, and the open ones",
            NEEDS_TOKEN | NEEDS_WRITE,
            security=[*TOKEN, {"oauth": [READ]}],
        )
    },
}
