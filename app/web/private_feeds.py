"""An account's timeline at a secret address, for reader apps. The secret stands in for signing in."""

from dataclasses import replace

from flask import Blueprint, Response, abort, request, url_for

from app.directory.trends.score import FEWEST_PEOPLE
from app.models.reading import PrivateFeed
from app.reading.filing import SEPARATOR
from app.reading.private_feeds import find_private_feed, private_entries
from app.reading.timeline import Entry
from app.web.context import hub, reads
from app.web.feed_formats import Channel, Item
from app.web.reading.popular import popular_for
from app.web.syndication import article_item
from app.web.throttle import Limit, spend
from app.words import counted

_POPULAR = 50

blueprint = Blueprint("private_feeds", __name__)


@blueprint.get("/feeds/<secret>.<any(rss, json):ending>")
def feed(secret: str, ending: str) -> Response:
    found = find_private_feed(reads(), secret) or abort(404, "This address is wrong, or has been revoked.")
    spend(Limit.PRIVATE_FEEDS, found.user_id)
    channel = _popular(found.user_id, found.popular_in) if found.popular_in else _timeline(found)
    response = channel.as_rss() if ending == "rss" else channel.as_json_feed()
    response.headers.update({"Cache-Control": "private, no-cache", "X-Robots-Tag": "noindex"})
    response.add_etag()
    response.make_conditional(request)
    return response


def _timeline(feed: PrivateFeed) -> Channel:
    return Channel(
        f"{hub().settings.site_name}: {SEPARATOR.join(feed.folder) or 'Everything'}",
        "The people and feeds that you follow. Keep this address to yourself.",
        url_for("reading.timeline.page", folder=feed.folder),
        request.path,
        list(map(_item, private_entries(hub(), feed.user_id, feed.folder))),
    )


def _popular(user_id: int, window: str) -> Channel:
    """Reader apps keep every item that they see, so an article needs more than one sharer."""
    followed, items = popular_for(user_id, window), []
    for each in followed.popular([row for row in followed.ranking[:_POPULAR] if row.people >= FEWEST_PEOPLE]):
        item, others = article_item(each.article, each.last_shared_at), each.people_count - len(each.sharers)
        names = [person.display_name for person in each.sharers] + [counted(others, "other")] * bool(others)
        items.append(replace(item, card=item.card | {"author": ", ".join(names)}))
    return Channel(
        f"{hub().settings.site_name}: popular among your people this {window}",
        "What two or more of the people you follow have shared. Keep this address to yourself.",
        url_for("reading.popular.page", window=window),
        request.path,
        items,
    )


def _item(entry: Entry) -> Item:
    """An app shows one feed's name over all of them, so the source takes the author's place."""
    card = entry.card | {"author": entry.source.name}
    if alert := entry.card.get("alert"):  # for which an app has no field
        severity = alert.get("severity", "Unknown")
        terms = ["Alert" if severity == "Unknown" else f"{severity} alert", alert.get("area")]
        until = f" until {alert['expires'][:16].replace('T', ' ')} UTC" if "expires" in alert else ""
        card["excerpt"] = f"{', '.join(filter(None, terms))}{until}. {card.get('excerpt', '')}".strip()
    sharers = f"/articles/{card['articleKey']}" if entry.people_count and "articleKey" in card else None
    return Item(entry.identity, entry.at, card, sharers)
