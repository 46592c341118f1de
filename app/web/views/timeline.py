"""The timeline page, marking stories as seen, and the page of what is popular among followed people."""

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

_FOLDERS_SHOWN = 60
_MAX_QUERY = 200
_STORIES_PER_PAGE = 20
_SUGGESTED_PEOPLE = 5
_ALL = TimelineFilter()

blueprint = Blueprint("timeline", __name__, url_prefix="/reading")
blueprint.before_request(require_account)


@blueprint.get("")
def page() -> str:
    user_id, cursor, only = account().id, request.args.get("cursor"), choice("only", ("new",), "")
    feeds, query = _feed_filter(request.args), request.args.get("q", "").strip()[:_MAX_QUERY]
    if query:
        hit(Limit.SEARCHES, user_id)
    filter, folder = replace(feeds, only_new=bool(only), query=query), list(feeds.folder)
    page, unread = read_timeline(hub(), user_id, filter, cursor=cursor), count_unread(hub(), user_id, _ALL)
    return render_template(
        "timeline/page.html",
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
    catch_up(hub(), account().id, _feed_filter(request.form), parse_latest(field("latest")))
    return redirect(local_path(field("next"), "/reading"), 303)


@blueprint.post("/seen")
def seen() -> ResponseReturnValue:
    """Mark stories as seen. A form sends a whole page; script sends one as it is opened, and gets a 204."""
    mark_seen(hub(), account().id, field("stories").split()[:MAX_ITEMS])
    return redirect(local_path(field("next"), "/reading"), 303) if field("next") else ("", 204)


@blueprint.get("/popular")
def popular() -> str:
    window = choice("window", WINDOWS, DEFAULT_WINDOW)
    followed = popular_for(account().id, window)
    rows = page_of(followed.ranking, page_number(), _STORIES_PER_PAGE)
    return render_template(
        "timeline/popular.html",
        window=window,
        people=len(followed.people),
        page=rows.with_items(followed.popular(rows.items)),
        suggestions=followed.suggestions(_SUGGESTED_PEOPLE),
    )


@blueprint.post("/popular/address")
def make_address() -> ResponseReturnValue:
    window = field("window") if field("window") in WINDOWS else DEFAULT_WINDOW
    make_private_feed(hub(), account().id, [], popular_in=window)
    return redirect("/reading/addresses", 303)


def popular_for(user_id: int, window: str) -> PopularAmongFollowed:
    hit(Limit.POPULAR, user_id)
    return PopularAmongFollowed(reads(), user_id, window, hub().now())


def _feed_filter(values: MultiDict[str, str]) -> TimelineFilter:
    return TimelineFilter(whole_number(values.get("feed")), tuple(values.getlist("folder")))


def _is_near(path: list[str], open_folder: list[str]) -> bool:
    """Whether a folder gets a tab: it is at the top, or directly inside the open folder or an ancestor."""
    return path[:-1] == open_folder[: len(path) - 1]
