"""The timeline's page, and marking what is on it as seen.

The page of what an account's people share most.
"""

from dataclasses import replace

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict

from app.directory.browse.paging import page_of
from app.directory.trends.score import DEFAULT_WINDOW, WINDOWS
from app.timeline.folders import folders_of
from app.timeline.pages import MAX_ITEMS, read_timeline
from app.timeline.popular import PopularAmongFollowed
from app.timeline.private_feeds import make_private_feed
from app.timeline.query import TimelineFilter, parse_latest
from app.timeline.subscriptions import count_follows, describe_by_id
from app.timeline.unread import catch_up, count_unread, mark_seen
from app.web.context import hub, reads
from app.web.parameters import choice, field, local_path, page_number, whole_number
from app.web.rate_limits import Limit, hit
from app.web.sessions import account, require_account

blueprint = Blueprint("timeline", __name__, url_prefix="/reading")


_FOLDERS_SHOWN = 60
_LONGEST_QUERY = 200
_ALL = TimelineFilter()
blueprint.before_request(require_account)


@blueprint.get("")
def page() -> str:
    user_id, cursor, only = account().id, request.args.get("cursor"), choice("only", ("new",), "")
    feeds, query = _feeds(request.args), request.args.get("q", "").strip()[:_LONGEST_QUERY]
    if query:
        hit(Limit.SEARCHES, user_id)
    filter, folder = replace(feeds, only_new=bool(only), query=query), list(feeds.folder)
    page, unread = read_timeline(hub(), user_id, filter, cursor=cursor), count_unread(hub(), user_id, _ALL)
    return render_template(
        "reading/timeline.html",
        page=page,
        later_page=bool(cursor),
        only=only,
        query=query,
        feed=describe_by_id(reads(), user_id, [feeds.feed]).get(feeds.feed) if feeds.feed else None,
        follow_id=feeds.feed,
        folder=folder,
        folders=[path for path in folders_of(reads(), user_id) if _is_near(path, folder)][:_FOLDERS_SHOWN],
        follows=bool(page.entries or count_follows(reads(), user_id)),
        unread=unread,
        # Busy feeds elsewhere must not use up the limit on what is counted here.
        own_unread=unread if unread.is_exact or feeds == _ALL else count_unread(hub(), user_id, feeds),
    )


@blueprint.post("/caught-up")
def caught_up() -> ResponseReturnValue:
    catch_up(hub(), account().id, _feeds(request.form), parse_latest(field("latest")))
    return redirect(local_path(field("next"), "/reading"), 303)


@blueprint.post("/seen")
def seen() -> ResponseReturnValue:
    """A form sends a page's stories. Script sends one, as its link is opened, and wants no page back."""
    mark_seen(hub(), account().id, field("stories").split()[:MAX_ITEMS])
    return redirect(local_path(field("next"), "/reading"), 303) if field("next") else ("", 204)


def _feeds(values: MultiDict[str, str]) -> TimelineFilter:
    return TimelineFilter(whole_number(values.get("feed")), tuple(values.getlist("folder")))


def _is_near(path: list[str], open_folder: list[str]) -> bool:
    """The top folders, and those inside the open one or inside one above it."""
    return path[:-1] == open_folder[: len(path) - 1]


_STORIES_PER_PAGE, _SUGGESTED = 20, 5


@blueprint.get("/popular")
def popular() -> str:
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
    hit(Limit.POPULAR, user_id)
    return PopularAmongFollowed(reads(), user_id, window, hub().now())
