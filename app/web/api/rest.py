"""The REST routes under /v1: previews, and an account's web feeds."""

from typing import Annotated

from flask import Blueprint, Response, abort, request
from msgspec import Meta

from app.feeds.previews import Preview
from app.protocol.fields import quoted
from app.timeline.folders import SEPARATOR
from app.timeline.follow import AT_THE_LIMIT
from app.timeline.opml import MAX_OPML_BYTES, TOO_LARGE
from app.timeline.pages import DEFAULT_ITEMS
from app.web.api import actions, schemas
from app.web.api.bearer import NEEDS_TOKEN, NEEDS_WRITE, TOKEN, token_holder
from app.web.bodies import parse_json, read_body, takes_upload
from app.web.operations import RATE_LIMITED, Body, ResponseSpec, arguments_of, operation
from app.web.parameters import whole_number
from app.web.sessions import csrf

MAX_FOLLOW_BYTES = 64 * 1024
OPML_TYPE = "text/x-opml"

_TAG = "Web feeds"
_DISCOVERY_ERRORS = RATE_LIMITED | {
    400: "`bad_request`: the request is malformed, or the address is one that the hub may not read.",
    403: "`robots_disallowed`: the site's robots.txt forbids searching that page. Give the feed's address.",
    404: "`no_feed`: there is no feed at that address. `not_found`: the feed is not shown on this hub.",
    502: "`fetch_failed`: the site could not be read.",
}
_TIMELINE_ERRORS = NEEDS_TOKEN | {
    400: "`bad_request`: the limit, the cursor or since is malformed.",
    404: "`not_found`: you have no such folder or feed.",
}
EXAMPLE_OPML = '<opml version="2.0"><body><outline xmlUrl="https://blog.example.org/feed.xml"/></body></opml>'

blueprint = Blueprint("rest", __name__, url_prefix="/v1")
csrf.exempt(blueprint)


@blueprint.get("/web-feeds/preview")
@operation(
    "previewWebFeed",
    _TAG,
    ResponseSpec("The feed.", Preview),
    query=arguments_of(actions.preview_feed),
    errors=_DISCOVERY_ERRORS,
)
def preview() -> Preview:
    """Find a site's feed, and show its first items."""
    return actions.preview_feed(_required("url", "the address of a site or feed"))


@blueprint.get("/me/web-feeds")
@operation(
    "listWebFeeds", _TAG, ResponseSpec("All of them.", schemas.FollowList), errors=NEEDS_TOKEN, security=TOKEN
)
def feeds() -> schemas.FollowList:
    """The feeds that you follow."""
    return actions.list_feeds(token_holder())


@blueprint.post("/me/web-feeds")
@operation(
    "followWebFeed",
    _TAG,
    ResponseSpec("It is followed, or already was.", schemas.FollowResult),
    body=Body(actions.follow_feed),
    errors={
        **NEEDS_TOKEN,
        **_DISCOVERY_ERRORS,
        400: f"{_DISCOVERY_ERRORS[400]} {AT_THE_LIMIT}",
        403: f"{_DISCOVERY_ERRORS[403]} {NEEDS_WRITE[403]}",
        413: f"`too_large`: the body is over {MAX_FOLLOW_BYTES >> 10} KB.",
    },
    security=TOKEN,
)
def follow() -> schemas.FollowResult:
    """Follow a site's feed.

    Following a feed again changes nothing but its title, if one is given.
    """
    user_id = token_holder()
    try:
        body = parse_json(read_body(MAX_FOLLOW_BYTES))
    except ValueError:
        body = None
    if not isinstance(body, dict) or not isinstance(body.get("url"), str):
        abort(400, 'Send a JSON object with a "url", such as {"url": "https://example.org/feed"}.')
    if body.get("title") is not None and not arguments_of(actions.follow_feed)["title"].accepts(
        body["title"]
    ):
        abort(400, f'"title" is {quoted(body["title"])}; make it a string, or leave it out.')
    return actions.follow_feed(user_id, body["url"], body.get("title"))


@blueprint.delete("/me/web-feeds")
@operation(
    "unfollowWebFeed",
    _TAG,
    ResponseSpec("The follow that was removed.", schemas.UnfollowResult),
    query=arguments_of(actions.unfollow_feed),
    errors={
        **NEEDS_TOKEN,
        **NEEDS_WRITE,
        400: "`bad_request`: no feed was named.",
        404: "`not_found`: you do not follow it.",
    },
    security=TOKEN,
)
def unfollow() -> schemas.UnfollowResult:
    """Stop following one feed."""
    return actions.unfollow_feed(token_holder(), _required("feed", "the id or address of a followed feed"))


@blueprint.get("/me/web-feeds/items")
@operation(
    "getWebFeedItems",
    _TAG,
    ResponseSpec("One page.", schemas.ItemPage),
    query=arguments_of(actions.read_items),
    errors=_TIMELINE_ERRORS,
    security=TOKEN,
)
def items() -> schemas.ItemPage:
    """Your timeline, one card an article."""
    return actions.read_items(token_holder(), *_timeline_arguments())


@blueprint.get("/me/web-feeds/headlines")
@operation(
    "getWebFeedHeadlines",
    _TAG,
    ResponseSpec("One page.", schemas.HeadlinePage),
    query=arguments_of(actions.read_headlines),
    errors=_TIMELINE_ERRORS,
    security=TOKEN,
)
def headlines() -> schemas.HeadlinePage:
    """Your timeline, as headlines only."""
    return actions.read_headlines(token_holder(), *_timeline_arguments())


@blueprint.post("/me/web-feeds/opml")
@takes_upload(MAX_OPML_BYTES + 1)
@operation(
    "importOpml",
    _TAG,
    ResponseSpec("How many were added, and why any were not.", schemas.ImportResult),
    body=Body(Annotated[str, Meta(examples=[EXAMPLE_OPML])], OPML_TYPE),
    errors={
        **NEEDS_TOKEN,
        **NEEDS_WRITE,
        **RATE_LIMITED,
        400: "`bad_request`: the body is not OPML.",
        413: f"`too_large`: {TOO_LARGE}",
    },
    security=TOKEN,
)
def import_opml() -> schemas.ImportResult:
    """Follow every feed in an OPML file.

    The body is the file, under any Content-Type. New feeds are read in the background.
    """
    return actions.import_feeds(token_holder(), read_body(MAX_OPML_BYTES, TOO_LARGE))


@blueprint.get("/me/web-feeds/opml")
@operation(
    "exportOpml",
    _TAG,
    ResponseSpec("OPML 2.0, with folders.", str, media_type=OPML_TYPE),
    errors=NEEDS_TOKEN,
    security=TOKEN,
)
def export_opml() -> Response:
    """Export your feeds."""
    return Response(
        actions.export_feeds(token_holder()),
        mimetype=OPML_TYPE,
        headers={"Content-Disposition": 'attachment; filename="feeds.opml"'},
    )


def _timeline_arguments() -> tuple[int, str | None, str | None, str, str | None]:
    """The limit, cursor, since, folder and feed of a timeline request."""
    asked = request.args.get("limit")
    limit = (whole_number(asked) or 0) if asked else DEFAULT_ITEMS
    if not arguments_of(actions.read_items)["limit"].accepts(limit):
        abort(400, f'"limit" is {quoted(asked)}; make it a whole number, 1 or more.')
    # A nested folder may also be given as the pages give it, one parameter per name.
    cursor, since, feed = map(request.args.get, ("cursor", "since", "feed"))
    return limit, cursor, since, SEPARATOR.join(request.args.getlist("folder")), feed


def _required(name: str, what: str) -> str:
    return request.args.get(name, "").strip() or abort(400, f'The query needs "{name}": {what}.')
