"""The page on which an account makes and revokes the secret addresses of its timeline."""

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from app.models.reading import PrivateFeed
from app.reading.filing import SEPARATOR, folder_named, folders_of
from app.reading.private_feeds import list_private_feeds, make_private_feed, revoke_private_feed
from app.web.context import hub, reads
from app.web.parameters import field
from app.web.sessions import account

blueprint = Blueprint("addresses", __name__, url_prefix="/addresses")


@blueprint.get("")
def page() -> str:
    made = list_private_feeds(reads(), account().id)
    folders = [[], *folders_of(reads(), account().id)]
    offered = [path for path in folders if all(feed.popular_in or feed.folder != path for feed in made)]
    named = [(feed, _name_of(feed), feed.folder not in folders) for feed in made]
    return render_template("reading/addresses.html", made=named, offered=offered, separator=SEPARATOR)


@blueprint.post("")
def make() -> ResponseReturnValue:
    make_private_feed(hub(), account().id, folder_named(field("folder"), folders_of(reads(), account().id)))
    return redirect(url_for(".page"), 303)


@blueprint.post("/<id:feed_id>/revoke")
def revoke(feed_id: int) -> ResponseReturnValue:
    names = {feed.id: _name_of(feed) for feed in list_private_feeds(reads(), account().id)}
    revoke_private_feed(hub(), account().id, feed_id)
    if feed_id in names:
        flash(f"The address of {names[feed_id]} no longer works.")
    else:
        flash("That address was revoked already.")
    return redirect(url_for(".page"), 303)


def _name_of(feed: PrivateFeed) -> str:
    return (
        f"Popular in the past {feed.popular_in}"
        if feed.popular_in
        else SEPARATOR.join(feed.folder) or "Everything"
    )
