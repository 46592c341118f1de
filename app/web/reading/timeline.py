"""The timeline's page, and marking what is on it as seen."""

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict

from app.reading.followed import describe_by_id
from app.reading.marks import Latest, catch_up, mark_seen
from app.reading.news import count_news
from app.reading.sources import sources_of
from app.reading.timeline import MAX_ITEMS, read_timeline
from app.web.context import hub, reads
from app.web.parameters import choice, field, local_path, whole_number
from app.web.sessions import account
from app.web.throttle import Limit, spend

_FOLDERS_SHOWN = 60
_LONGEST_QUERY = 200

blueprint = Blueprint("timeline", __name__)


@blueprint.get("")
def page() -> str:
    user_id, cursor, only = account().id, request.args.get("cursor"), choice("only", ("new",), "")
    (follow_id, folder), query = _filters(request.args), request.args.get("q", "").strip()[:_LONGEST_QUERY]
    if query:
        spend(Limit.SEARCHES, user_id)
    sources, news = sources_of(reads(), user_id), count_news(hub(), user_id)
    own_news = news if news.is_exact else count_news(hub(), user_id, follow_id, folder)
    return render_template(
        "reading/timeline.html",
        page=read_timeline(
            hub(),
            user_id,
            cursor=cursor,
            follow_id=follow_id,
            folder=folder,
            only_new=bool(only),
            query=query,
        ),
        later_page=bool(cursor),
        only=only,
        query=query,
        feed=describe_by_id(reads(), user_id, [follow_id]).get(follow_id) if follow_id else None,
        follow_id=follow_id,
        folder=folder,
        folders=[path for path in sources.folders if _is_near(path, folder)][:_FOLDERS_SHOWN],
        follows=len(sources.by_id),
        news=news,
        own_news=own_news,
    )


@blueprint.post("/caught-up")
def caught_up() -> ResponseReturnValue:
    catch_up(hub(), account().id, Latest.parse(field("latest")), *_filters(request.form))
    return redirect(local_path(field("next"), "/reading"), 303)


@blueprint.post("/seen")
def seen() -> ResponseReturnValue:
    """A form sends a page's stories. Script sends one, as its link is opened, and wants no page back."""
    mark_seen(hub(), account().id, field("stories").split()[:MAX_ITEMS])
    return redirect(local_path(field("next"), "/reading"), 303) if field("next") else ("", 204)


def _filters(values: MultiDict[str, str]) -> tuple[int | None, list[str]]:
    return whole_number(values.get("feed")), values.getlist("folder")


def _is_near(path: list[str], open_folder: list[str]) -> bool:
    """The top folders, and those inside the open one or inside one above it."""
    return path[:-1] == open_folder[: len(path) - 1]
