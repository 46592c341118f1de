"""The reading pages: the timeline, following, and managing what is followed."""

from flask import Blueprint, Response, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import RequestEntityTooLarge

from app.directory.browse.paging import page_of
from app.reading.copies import FeedState
from app.reading.errors import Fault, ReadingError
from app.reading.followed import count_unread, describe_by_id, folders_of, list_follows
from app.reading.follows import count_follows, edit_follow, follow_person, unfollow, unfollow_person
from app.reading.opml_transfer import MAX_OPML_BYTES, TOO_LARGE, export_opml
from app.reading.timeline import read_timeline
from app.reading.visits import last_visit, note_visit
from app.web.bodies import takes_upload
from app.web.context import hub, reads
from app.web.directory import visible_person
from app.web.errors import FAULT_STATUS, error_response
from app.web.outbound import limited_follow, limited_import
from app.web.parameters import choice, field, local_path, page_number, whole_number
from app.web.sessions import account, require_account
from app.web.syndication import opml_response
from app.web.throttle import Limit, spend

_FEEDS_A_PAGE = 50
_FOLDERS_SHOWN = 60
_SKIPPED_SHOWN = 200
_FOLDER_SEPARATOR = " / "

blueprint = Blueprint("reading", __name__, url_prefix="/reading")
blueprint.before_request(require_account)


@blueprint.errorhandler(RequestEntityTooLarge)
def too_large(error: RequestEntityTooLarge) -> Response:
    return error_response(413, Fault.TOO_LARGE, TOO_LARGE)


@blueprint.get("")
def timeline() -> str:
    user, cursor = account(), request.args.get("cursor")
    follow_id, folder = whole_number(request.args.get("feed")), request.args.getlist("folder")
    page = read_timeline(hub(), user.id, cursor=cursor, follow_id=follow_id, folder=folder)
    if page.entries and not (cursor or follow_id or folder):
        note_visit(hub(), user.id, [entry.place for entry in page.entries])
    return render_template(
        "reading/timeline.html",
        page=page,
        later_page=bool(cursor),
        feed=describe_by_id(reads(), user.id, [follow_id]).get(follow_id) if follow_id else None,
        folder=folder,
        folders=[path for path in folders_of(reads(), user.id) if _is_near(path, folder)][:_FOLDERS_SHOWN],
        follows=count_follows(reads(), user.id),
        last_visit=last_visit(hub(), user.id),
    )


@blueprint.get("/feeds")
def feeds(**shown: object) -> str:
    follows = list_follows(reads(), account().id)
    troubled = [each for each in follows if each.state in (FeedState.FAILING, FeedState.GONE)]
    only = choice("only", ("troubled",), "")
    return render_template(
        "reading/feeds.html",
        page=page_of(troubled if only else follows, page_number(), _FEEDS_A_PAGE),
        only=only,
        total=len(follows),
        troubled=len(troubled),
        unread=count_unread(reads(), account().id),
        separator=_FOLDER_SEPARATOR,
        folders=folders_of(reads(), account().id),
        **shown,
    )


@blueprint.get("/progress")
def progress() -> str:
    user_id = account().id
    return render_template(
        "reading/progress.html", unread=count_unread(reads(), user_id), total=count_follows(reads(), user_id)
    )


@blueprint.post("/follow")
def follow() -> ResponseReturnValue:
    try:
        followed = limited_follow(account().id, field("url"))
    except ReadingError as error:
        return feeds(problem=str(error), typed=field("url")), FAULT_STATUS[error.fault]
    return _back(f"You are following {followed.title}.")


@blueprint.post("/unfollow")
def stop_following() -> ResponseReturnValue:
    return _back(f"You no longer follow {unfollow(hub(), account().id, field('feed')).title}.")


@blueprint.post("/people/<server>/<handle>/<any(follow, unfollow):verb>")
def person(server: str, handle: str, verb: str) -> ResponseReturnValue:
    found = visible_person(server, handle)
    if verb == "unfollow":
        unfollow_person(hub(), account().id, found)
        return _back(f"You no longer follow {found.display_name}.")
    spend(Limit.FOLLOWS, account().id)
    follow_person(hub(), account().id, found)
    return _back(f"You are following {found.display_name}.")


@blueprint.post("/feeds/<id:follow_id>")
def edit(follow_id: int) -> ResponseReturnValue:
    edit_follow(hub(), account().id, follow_id, field("title"), field("folder").split(_FOLDER_SEPARATOR))
    return _back("Saved.")


@blueprint.get("/import")
def after_import() -> ResponseReturnValue:
    """The result of an import stands at this address, and people reload and bookmark it."""
    return redirect(url_for(".feeds"))


@blueprint.post("/import")
@takes_upload(MAX_OPML_BYTES + 64 * 1024)
def import_file() -> ResponseReturnValue:
    try:
        if not (file := request.files.get("opml")):
            raise ReadingError(Fault.BAD_REQUEST, "Choose the OPML file that your other reader exported.")
        imported = limited_import(account().id, file.read())
    except ReadingError as error:
        return feeds(problem=str(error)), FAULT_STATUS[error.fault]
    return feeds(imported=imported, skipped=imported.skipped[:_SKIPPED_SHOWN])


@blueprint.get("/export")
def export() -> Response:
    response = opml_response(
        export_opml(reads(), account().id, f"Feeds followed on {hub().settings.site_name}")
    )
    response.headers["Content-Disposition"] += "; filename=feeds.opml"
    return response


def _is_near(path: list[str], open_folder: list[str]) -> bool:
    """The top folders, and those inside the open one or inside one above it."""
    return path[:-1] == open_folder[: len(path) - 1]


def _back(message: str) -> ResponseReturnValue:
    flash(message)
    return redirect(local_path(field("next"), url_for(".feeds")), 303)
