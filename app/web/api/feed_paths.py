"""The OpenAPI description of the web-feed routes, and of the two MCP endpoints."""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from app.protocol.fields import JsonObject
from app.reading.follows import AT_THE_LIMIT
from app.reading.opml_transfer import TOO_LARGE
from app.web.api import actions
from app.web.api.operations import (
    NEEDS_TOKEN,
    NEEDS_WRITE,
    RATE_LIMITED,
    TOKEN,
    Error,
    ProtocolError,
    answer,
    body,
    operation,
    query_of,
)
from app.web.api.rest import MAX_FOLLOW_BYTES, OPML_TYPE
from app.web.api.signatures import input_schema, result_of
from app.web.oauth.scopes import READ
from app.web.schema_parts import about, schema_of

_DISCOVERY = RATE_LIMITED | {
    400: "`bad_request`: the request is malformed, or the address is one that the hub may not read.",
    403: "`robots_disallowed`: the site's robots.txt forbids searching that page. Give the feed's address.",
    404: "`no_feed`: there is no feed at that address. `not_found`: the feed is not shown on this hub.",
    502: "`fetch_failed`: the site could not be read.",
}
_FOLLOW = input_schema(actions.follow_feed)
_FOLLOW["properties"]["title"] = _FOLLOW["properties"]["title"] | {"type": ["string", "null"]}
_OPML = '<opml version="2.0"><body><outline xmlUrl="https://blog.example.org/feed.xml"/></body></opml>'


def _mine(
    name: str, summary: str, result: JsonObject, failures: dict[int, str], **more: object
) -> JsonObject:
    failures = NEEDS_TOKEN | failures
    return operation(
        name, summary, {200: result}, failures, Error, tags=["Web feeds"], security=TOKEN, **more
    )


def _timeline(name: str, summary: str, action: Callable[..., object]) -> JsonObject:
    failures = {
        400: "`bad_request`: the limit, the cursor or since is malformed.",
        404: "`not_found`: you have no such folder or feed.",
    }
    return {
        "get": _mine(
            name, summary, answer("One page.", result_of(action)), failures, parameters=query_of(action)
        )
    }


def _mcp(name: str, summary: str, failures: dict[int, str], **more: object) -> JsonObject:
    messages = Annotated[JsonObject | list[Any], about("JSON-RPC 2.0, as MCP defines it.")]
    answers = {
        200: answer("The result, or the method's error.", messages),
        202: {"description": "A notification was accepted."},
        400: answer("The message, its headers or its protocol version are wrong.", messages),
        404: answer("There is no such method. Before revision 2026-07-28, that is a 200.", messages),
    }
    failures = failures | {
        403: "`forbidden`: the hub's address is private, and the request came from another site's page."
        + f" {failures.get(403, '')}".rstrip(),
        406: "`not_acceptable`: Accept rules out JSON.",
        413: "`too_large`: the message is too long.",
        415: "`unsupported_media_type`: Content-Type is not JSON.",
    }
    return operation(
        name,
        summary,
        answers,
        failures,
        ProtocolError,
        tags=["MCP"],
        requestBody=body(schema_of(messages)),
        **more,
    )


PATHS = {
    "/v1/web-feeds/preview": {
        "get": operation(
            "previewWebFeed",
            "Find a site's feed, and show its first items",
            {200: answer("The feed.", result_of(actions.preview_feed))},
            _DISCOVERY,
            Error,
            tags=["Web feeds"],
            parameters=query_of(actions.preview_feed),
        )
    },
    "/v1/me/web-feeds": {
        "get": _mine(
            "listWebFeeds",
            "The feeds that you follow",
            answer("All of them.", result_of(actions.list_feeds)),
            {},
        ),
        "post": _mine(
            "followWebFeed",
            "Follow a site's feed",
            answer("It is followed, or already was.", result_of(actions.follow_feed)),
            _DISCOVERY
            | {
                400: f"{_DISCOVERY[400]} {AT_THE_LIMIT}",
                403: f"{_DISCOVERY[403]} {NEEDS_WRITE[403]}",
                413: f"`too_large`: the body is over {MAX_FOLLOW_BYTES >> 10} KB.",
            },
            description="Following a feed again changes nothing but its title, if one is given.",
            requestBody=body(_FOLLOW),
        ),
        "delete": _mine(
            "unfollowWebFeed",
            "Stop following one feed",
            answer("The follow that was removed.", result_of(actions.unfollow_feed)),
            {400: "`bad_request`: no feed was named.", 404: "`not_found`: you do not follow it."}
            | NEEDS_WRITE,
            parameters=query_of(actions.unfollow_feed),
        ),
    },
    "/v1/me/web-feeds/items": _timeline(
        "getWebFeedItems", "Your timeline, one card an article", actions.read_items
    ),
    "/v1/me/web-feeds/headlines": _timeline(
        "getWebFeedHeadlines", "Your timeline, as headlines only", actions.read_headlines
    ),
    "/v1/me/web-feeds/opml": {
        "get": _mine(
            "exportOpml", "Export your feeds", answer("OPML 2.0, with folders.", str, OPML_TYPE), {}
        ),
        "post": _mine(
            "importOpml",
            "Follow every feed in an OPML file",
            answer("How many were added, and why any were not.", result_of(actions.import_feeds)),
            {400: "`bad_request`: the body is not OPML.", 413: f"`too_large`: {TOO_LARGE}"}
            | NEEDS_WRITE
            | RATE_LIMITED,
            description="The body is the file, under any Content-Type. New feeds are read in the background.",
            requestBody=body(schema_of(Annotated[str, Meta(examples=[_OPML])]), OPML_TYPE),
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
