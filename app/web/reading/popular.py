"""The page of what an account's people share most."""

from flask import Blueprint, redirect, render_template
from flask.typing import ResponseReturnValue

from app.directory.browse.paging import page_of
from app.directory.trends.score import DEFAULT_WINDOW, WINDOWS
from app.reading.popular import PopularAmongFollowed
from app.reading.private_feeds import make_private_feed
from app.web.context import hub, reads
from app.web.parameters import choice, field, page_number
from app.web.sessions import account
from app.web.throttle import Limit, spend

_STORIES_PER_PAGE, _SUGGESTED = 20, 5

blueprint = Blueprint("popular", __name__)


@blueprint.get("/popular")
def page() -> str:
    window = choice("window", WINDOWS, DEFAULT_WINDOW)
    followed = popular_for(account().id, window)
    rows = page_of(followed.ranking, page_number(), _STORIES_PER_PAGE)
    return render_template(
        "reading/popular.html",
        window=window,
        people=len(followed.people),
        page=rows.showing(followed.popular(rows.items)),
        suggestions=followed.suggestions(_SUGGESTED),
    )


@blueprint.post("/popular/address")
def make_address() -> ResponseReturnValue:
    window = field("window") if field("window") in WINDOWS else DEFAULT_WINDOW
    make_private_feed(hub(), account().id, [], popular_in=window)
    return redirect("/reading/addresses", 303)


def popular_for(user_id: int, window: str) -> PopularAmongFollowed:
    spend(Limit.POPULAR, user_id)
    return PopularAmongFollowed(reads(), user_id, window, hub().now())
