"""Previews and an account's web feeds, under /v1."""

from flask import Blueprint, Response, abort, request

from app.protocol.fields import quoted
from app.reading.filing import SEPARATOR
from app.reading.opml_transfer import MAX_OPML_BYTES, TOO_LARGE
from app.reading.timeline import DEFAULT_ITEMS
from app.web.api import actions
from app.web.api import feed_schemas as schemas
from app.web.api.bearer import token_holder
from app.web.api.signatures import arguments_of
from app.web.bodies import parse_json, read_body, takes_upload
from app.web.parameters import whole_number
from app.web.sessions import csrf

MAX_FOLLOW_BYTES = 64 * 1024
OPML_TYPE = "text/x-opml"

blueprint = Blueprint("rest", __name__, url_prefix="/v1")
csrf.exempt(blueprint)


@blueprint.get("/web-feeds/preview")
def preview() -> schemas.Preview:
    return actions.preview_feed(_required("url", "the address of a site or feed"))


@blueprint.get("/me/web-feeds")
def feeds() -> schemas.FollowList:
    return actions.list_feeds(token_holder())


@blueprint.post("/me/web-feeds")
def follow() -> schemas.FollowResult:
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
def unfollow() -> schemas.UnfollowResult:
    return actions.unfollow_feed(token_holder(), _required("feed", "the id or address of a followed feed"))


@blueprint.get("/me/web-feeds/items")
def items() -> schemas.ItemPage:
    return actions.read_items(token_holder(), *_which_items())


@blueprint.get("/me/web-feeds/headlines")
def headlines() -> schemas.HeadlinePage:
    return actions.read_headlines(token_holder(), *_which_items())


@blueprint.post("/me/web-feeds/opml")
@takes_upload(MAX_OPML_BYTES + 1)
def import_opml() -> schemas.ImportResult:
    return actions.import_feeds(token_holder(), read_body(MAX_OPML_BYTES, TOO_LARGE))


@blueprint.get("/me/web-feeds/opml")
def export_opml() -> Response:
    return Response(
        actions.export_feeds(token_holder()),
        mimetype=OPML_TYPE,
        headers={"Content-Disposition": 'attachment; filename="feeds.opml"'},
    )


def _which_items() -> tuple[int, str | None, str | None, str, str | None]:
    asked = request.args.get("limit")
    limit = (whole_number(asked) or 0) if asked else DEFAULT_ITEMS
    if not arguments_of(actions.read_items)["limit"].accepts(limit):
        abort(400, f'"limit" is {quoted(asked)}; make it a whole number, 1 or more.')
    # A nested folder may also be given as the pages give it, one name to a parameter.
    cursor, since, feed = map(request.args.get, ("cursor", "since", "feed"))
    return limit, cursor, since, SEPARATOR.join(request.args.getlist("folder")), feed


def _required(name: str, what: str) -> str:
    return request.args.get(name, "").strip() or abort(400, f'The query needs "{name}": {what}.')
