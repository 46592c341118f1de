"""The list of an account's feeds, and the forms that change it."""

from contextlib import suppress

from flask import Blueprint, Response, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import RequestEntityTooLarge, TooManyRequests

from app.db.database import DatabaseBusyError
from app.directory.browse.paging import page_of
from app.directory.browse.people import find_person
from app.directory.browse.suggestions import MAX_SUGGESTED
from app.errors import BusyError
from app.feeds.errors import ErrorCode, FeedError
from app.formatting import counted
from app.protocol.urls import directory_name, parse_address
from app.timeline.folders import SEPARATOR, folders_of, parse_folder, rename_folder
from app.timeline.follow import (
    change_many,
    edit_follow,
    follow_person,
    unfollow,
    unfollow_many,
    unfollow_person,
)
from app.timeline.opml import MAX_OPML_BYTES, TOO_LARGE, last_import_result, save_import_result
from app.timeline.subscriptions import Followed, count_follows, count_unfetched, describe_by_id, matching
from app.web.api.actions import all_follows, export_feeds
from app.web.bodies import takes_upload
from app.web.context import hub, reads
from app.web.errors import ERROR_STATUS, error_response
from app.web.outbound import limited_follow, limited_import
from app.web.parameters import choice, field, local_path, page_number, whole_number
from app.web.rate_limits import Limit, hit
from app.web.sessions import account, require_account
from app.web.views.directory import visible_person
from app.web.views.syndication import opml_response

_FEEDS_PER_PAGE = 50
_FILTERS = {
    "": lambda feed: True,
    "troubled": lambda feed: feed.state in ("failing", "gone"),
    "stopped": lambda feed: feed.state == "gone",
    "muted": lambda feed: feed.muted,
}

blueprint = Blueprint("subscriptions", __name__, url_prefix="/reading")
blueprint.before_request(require_account)


@blueprint.errorhandler(RequestEntityTooLarge)
def too_large(error: RequestEntityTooLarge) -> Response:
    return error_response(413, ErrorCode.TOO_LARGE, TOO_LARGE)


@blueprint.get("/feeds")
def page(**context: object) -> str:
    only, query = choice("only", _FILTERS, ""), request.args.get("q", "").strip()
    follows = matching(all_follows(account().id), query)
    kinds: dict[str, list[Followed]] = {kind: list(filter(test, follows)) for kind, test in _FILTERS.items()}
    return render_template(
        "subscriptions/page.html",
        page=page_of(kinds[only], page_number(), _FEEDS_PER_PAGE),
        only=only,
        query=query,
        kinds=kinds,
        total=count_follows(reads(), account().id),
        unfetched=count_unfetched(reads(), account().id),
        separator=SEPARATOR,
        folders=folders_of(reads(), account().id),
        **{"problem": None, "typed": "", "imported": None, "renaming": ([], "")} | context,
    )


@blueprint.get("/progress")
def progress() -> str:
    user_id = account().id
    return render_template(
        "subscriptions/progress.html",
        unfetched=count_unfetched(reads(), user_id),
        total=count_follows(reads(), user_id),
    )


@blueprint.post("/follow")
def follow() -> ResponseReturnValue:
    if len(wanted_addresses(field("url"))) > 1:
        return _back(*follow_wanted(field("url")))
    try:
        followed = limited_follow(account().id, field("url"))
    except FeedError as error:
        return page(problem=str(error), typed=field("url")), ERROR_STATUS[error.code]
    return _back(*follow_notice(followed))


@blueprint.post("/unfollow")
def stop_following() -> ResponseReturnValue:
    try:
        return _back(f"You no longer follow {unfollow(hub(), account().id, field('feed')).title}.")
    except FeedError as error:
        if error.code != ErrorCode.NOT_FOUND:
            raise
        return _back("You had stopped following that already.")  # in another tab


@blueprint.post("/people/<server>/<handle>/<any(follow, unfollow):verb>")
def person(server: str, handle: str, verb: str) -> ResponseReturnValue:
    if verb == "unfollow":
        server = directory_name(server) or ""
        shown = find_person(reads(), server, handle)
        unfollow_person(hub(), account().id, server, handle)
        if shown:
            return _back(f"You no longer follow {shown.display_name}.")
        flash("You no longer follow them.")
        return redirect(url_for(".page"), 303)  # their own page has gone
    found = visible_person(server, handle)
    hit(Limit.FOLLOWS, account().id)
    follow_person(hub(), account().id, found)
    return _back(f"You are following {found.display_name}.")


@blueprint.post("/feeds/<id:follow_id>")
def edit(follow_id: int) -> ResponseReturnValue:
    if not describe_by_id(reads(), account().id, [follow_id]):
        return _back("You no longer follow that feed, so nothing was saved.", "problem")
    edit_follow(hub(), account().id, follow_id, field("title"), _typed_folder())
    saved = describe_by_id(reads(), account().id, [follow_id]).get(follow_id)
    return _back(f"Saved {saved.title}." if saved else "Saved.")


@blueprint.post("/feeds/<any(unfollow, file, unfile, mute, unmute):verb>")
def change(verb: str) -> ResponseReturnValue:
    """Change the ticked feeds. A checkbox holds one id, or every id in the list as it was rendered."""
    user_id = account().id
    ids = set(filter(None, map(whole_number, " ".join(request.form.getlist("feeds")).split())))
    if not ids:
        return _back("Tick the feeds first.", "problem")
    if verb == "unfollow":
        return _back(f"You no longer follow {counted(unfollow_many(hub(), user_id, ids), 'feed')}.")
    if verb in ("file", "unfile"):
        folder = _typed_folder() if verb == "file" else []
        feeds = counted(change_many(hub(), user_id, ids, folder=folder), "feed")
        return _back(f"Filed {feeds} in {SEPARATOR.join(folder) or 'no folder'}.")
    feeds = counted(change_many(hub(), user_id, ids, muted=verb == "mute"), "feed")
    return _back(f"Left {feeds} out of Everything." if verb == "mute" else f"Put {feeds} back in Everything.")


@blueprint.post("/folders/rename")
def rename() -> ResponseReturnValue:
    old, new = _typed_folder(), parse_folder(field("name"), folders_of(reads(), account().id))
    try:
        rename_folder(hub(), account().id, old, new)
    except FeedError as error:
        return page(problem=str(error), renaming=(old, field("name"))), ERROR_STATUS[error.code]
    return _back(f"{SEPARATOR.join(old)} is now {SEPARATOR.join(new)}.")


@blueprint.get("/import")
def after_import() -> ResponseReturnValue:
    """Show the last import's result, at a URL that can be reloaded and bookmarked."""
    result = last_import_result(reads(), account().id)
    return page(imported=result) if result else redirect(url_for(".page"))


@blueprint.post("/import")
@takes_upload(MAX_OPML_BYTES + 64 * 1024)
def import_file() -> ResponseReturnValue:
    try:
        if not (file := request.files.get("opml")):
            raise FeedError(ErrorCode.BAD_REQUEST, "Choose the OPML file that your other reader exported.")
        imported = limited_import(account().id, file.read())
    except FeedError as error:
        return page(problem=str(error)), ERROR_STATUS[error.code]
    with suppress(DatabaseBusyError):  # the follows are saved, so the import has not failed
        save_import_result(hub(), account().id, imported.added, imported.made_https, imported.skipped)
        return redirect(url_for(".after_import"), 303)
    return _back(f"Added {counted(imported.added, 'feed')}, and skipped {len(imported.skipped):,}.")


@blueprint.get("/export")
def export() -> Response:
    response = opml_response(export_feeds(account().id))
    response.headers["Content-Disposition"] += "; filename=feeds.opml"
    return response


@blueprint.app_template_filter()
def wanted_addresses(wanted: str) -> list[str]:
    """Split what a visitor wants to follow: one address of any kind, or several people's between spaces."""
    words = list(dict.fromkeys(wanted.split()))
    return words[:MAX_SUGGESTED] if all(map(parse_address, words)) else [wanted]


def follow_wanted(wanted: str) -> tuple[str, str]:
    """Follow as much as can be of what a visitor chose. Returns the notice and its category."""
    addresses, followed, problems = wanted_addresses(wanted), [], []
    for address in addresses:
        try:
            followed.append(limited_follow(account().id, address))
        except (FeedError, BusyError, TooManyRequests) as error:
            problems.append(getattr(error, "description", str(error)))
    if not followed:
        return f"You are not following {'them' if addresses[1:] else 'it'}. {problems[0]}", "problem"
    if len(addresses) == 1:
        return follow_notice(followed[0])
    done = f"You are following {counted(len(followed), 'more person', 'more people')}"
    return (f"{done}, but not the rest. {problems[0]}", "problem") if problems else (f"{done}.", "message")


def follow_notice(followed: Followed) -> tuple[str, str]:
    """The notice and category for a follow. Following again retries a failing feed, so errors are shown."""
    name = followed.name if followed.person and followed.person.is_followed else followed.title
    if followed.error:
        return f"You are following {name}, but it cannot be read: {followed.error}.", "problem"
    return f"You are following {name}.", "message"


def _typed_folder() -> list[str]:
    return parse_folder(field("folder"), folders_of(reads(), account().id))


def _back(message: str, category: str = "message") -> ResponseReturnValue:
    flash(message, category)
    return redirect(local_path(field("next"), url_for(".page")), 303)
