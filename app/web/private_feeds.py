"""An account's timeline at a secret address, for reader apps. The secret stands in for signing in."""

from flask import Blueprint, Response, abort, request, url_for

from app.reading.filing import SEPARATOR
from app.reading.private_feeds import find_private_feed, private_entries
from app.reading.timeline import Entry
from app.web.context import hub, reads
from app.web.feed_formats import Channel, Item
from app.web.throttle import Limit, spend

blueprint = Blueprint("private_feeds", __name__)


@blueprint.get("/feeds/<secret>.<any(rss, json):ending>")
def feed(secret: str, ending: str) -> Response:
    found = find_private_feed(reads(), secret) or abort(404, "This address is wrong, or has been revoked.")
    spend(Limit.PRIVATE_FEEDS, found.user_id)
    channel = Channel(
        f"{hub().settings.site_name}: {SEPARATOR.join(found.folder) or 'Everything'}",
        "The people and feeds that you follow. Keep this address to yourself.",
        url_for("reading.timeline.page", folder=found.folder),
        request.path,
        list(map(_item, private_entries(hub(), found.user_id, found.folder))),
    )
    response = channel.as_rss() if ending == "rss" else channel.as_json_feed()
    response.headers.update({"Cache-Control": "private, no-cache", "X-Robots-Tag": "noindex"})
    response.add_etag()
    response.make_conditional(request)
    return response


def _item(entry: Entry) -> Item:
    """An app shows one feed's name over all of them, so the source takes the author's place."""
    card = entry.card | {"author": entry.source.name}
    sharers = f"/articles/{card['articleKey']}" if entry.people_count and "articleKey" in card else None
    return Item(entry.identity, entry.place.at, card, sharers)
