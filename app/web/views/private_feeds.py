"""Private feeds: an account's timeline at a secret URL for reader apps, and the page that manages them.

The secret stands in for signing in.
"""

from dataclasses import replace

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from app.directory.trends.score import FEWEST_PEOPLE
from app.formatting import counted, date_and_time
from app.models.timeline import PrivateFeed
from app.parsing.alerts import terms
from app.timeline.folders import SEPARATOR, folders_of, parse_folder
from app.timeline.pages import Entry
from app.timeline.private_feeds import (
    find_private_feed,
    list_private_feeds,
    make_private_feed,
    private_entries,
    revoke_private_feed,
)
from app.web.context import hub, reads
from app.web.parameters import field
from app.web.rate_limits import Limit, hit
from app.web.sessions import account, require_account
from app.web.views.syndication import Channel, Item, article_item
from app.web.views.timeline import popular_for

_MAX_POPULAR = 50

blueprint = Blueprint("private_feeds", __name__)
settings_blueprint = Blueprint("addresses", __name__, url_prefix="/reading/addresses")
settings_blueprint.before_request(require_account)


@blueprint.get("/feeds/<secret>.<any(rss, json):ending>")
def feed(secret: str, ending: str) -> Response:
    found = find_private_feed(reads(), secret) or abort(404, "This address is wrong, or has been revoked.")
    hit(Limit.PRIVATE_FEEDS, found.user_id)
    channel = (
        _popular_channel(found.user_id, found.popular_in) if found.popular_in else _timeline_channel(found)
    )
    response = channel.as_rss() if ending == "rss" else channel.as_json_feed()
    response.headers.update({"Cache-Control": "private, no-cache", "X-Robots-Tag": "noindex"})
    response.add_etag()
    response.make_conditional(request)
    return response


@settings_blueprint.get("")
def page() -> str:
    feeds = list_private_feeds(reads(), account().id)
    folders = [[], *folders_of(reads(), account().id)]
    offered = [path for path in folders if all(feed.popular_in or feed.folder != path for feed in feeds)]
    named = [(feed, _name_of(feed), feed.folder not in folders) for feed in feeds]
    return render_template("private_feeds/page.html", feeds=named, offered=offered, separator=SEPARATOR)


@settings_blueprint.post("")
def make() -> ResponseReturnValue:
    make_private_feed(hub(), account().id, parse_folder(field("folder"), folders_of(reads(), account().id)))
    return redirect(url_for(".page"), 303)


@settings_blueprint.post("/<id:feed_id>/revoke")
def revoke(feed_id: int) -> ResponseReturnValue:
    names = {feed.id: _name_of(feed) for feed in list_private_feeds(reads(), account().id)}
    revoke_private_feed(hub(), account().id, feed_id)
    if feed_id in names:
        flash(f"The address of {names[feed_id]} no longer works.")
    else:
        flash("That address was revoked already.")
    return redirect(url_for(".page"), 303)


def _timeline_channel(feed: PrivateFeed) -> Channel:
    return Channel(
        f"{hub().settings.site_name}: {SEPARATOR.join(feed.folder) or 'Everything'}",
        "The people and feeds that you follow. Keep this address to yourself.",
        url_for("timeline.page", folder=feed.folder),
        request.path,
        list(map(_item, private_entries(hub(), feed.user_id, feed.folder))),
    )


def _popular_channel(user_id: int, window: str) -> Channel:
    """The popular feed. Reader apps keep every item they see, so an article needs more than one sharer."""
    followed, items = popular_for(user_id, window), []
    for each in followed.popular(
        [row for row in followed.ranking[:_MAX_POPULAR] if row.people >= FEWEST_PEOPLE]
    ):
        item, others = article_item(each.article, each.last_shared_at), each.people_count - len(each.sharers)
        names = [person.display_name for person in each.sharers] + [counted(others, "other")] * bool(others)
        items.append(replace(item, card=item.card | {"author": ", ".join(names)}))
    return Channel(
        f"{hub().settings.site_name}: popular among your people this {window}",
        "What two or more of the people you follow have shared. Keep this address to yourself.",
        url_for("timeline.popular", window=window),
        request.path,
        items,
    )


def _item(entry: Entry) -> Item:
    """A timeline entry as a feed item. Apps show one name for the whole feed, so the source is the author."""
    card = entry.card | {"author": entry.source.name}
    if alert := entry.card.get("alert"):  # apps have no field for this, so it goes in the excerpt
        severity = alert.get("severity", "Unknown")
        facts = ["Alert" if severity == "Unknown" else f"{severity} alert", alert.get("area")]
        facts += [f"{words} {date_and_time(moment)}" for words, moment in terms(alert)]
        card["excerpt"] = f"{', '.join(filter(None, facts))}. {card.get('excerpt', '')}".strip()
    sharers = f"/articles/{card['articleKey']}" if entry.people_count and "articleKey" in card else None
    return Item(entry.identity, entry.at, card, sharers)


def _name_of(feed: PrivateFeed) -> str:
    return (
        f"Popular in the past {feed.popular_in}"
        if feed.popular_in
        else SEPARATOR.join(feed.folder) or "Everything"
    )
