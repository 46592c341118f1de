"""Sharing's pages: the share form, and an account's profile with its shares."""

import json
import re

from flask import Blueprint, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue

from app.directory.addresses import recognise
from app.directory.state_machine import State
from app.directory.visibility import load_hidden
from app.models.sharing import LocalProfile
from app.parsing.model import MAX_REMARK
from app.protocol.documents import MAX_BIO, MAX_DISPLAY_NAME, MAX_HANDLE
from app.sharing import profiles, shares
from app.sharing.checks import SharingError
from app.sharing.own_server import why_off
from app.web.context import absolute, hub, reads
from app.web.parameters import field, local_path
from app.web.rate_limits import Limit, hit
from app.web.sessions import account, require_account

_OWN_PAGE = "/account/sharing"
_LIMITS = {"remark": MAX_REMARK, "handle": MAX_HANDLE, "name": MAX_DISPLAY_NAME, "bio": MAX_BIO}
_SHARED: dict[str, str] = {
    State.PENDING: "Shared. Others will see it once a moderator has approved your profile.",
    State.REJECTED: "Saved, but nobody else sees it, since a moderator has rejected your profile.",
}
_BOOKMARKLET = (
    "javascript:void(location=%s+new URLSearchParams({url:location.href,"
    "title:document.querySelector('meta[property=\"og:title\"]')?.content||document.title}))"
)

blueprint = Blueprint("sharing", __name__)
blueprint.before_request(require_account)


@blueprint.get("/share")
def form(problem: str | None = None) -> str:
    """Show what would be shared. A phone's share sheet may put the address in `text`, among other words."""
    values, draft = request.values, None
    in_text = recognise(values.get("text", "")) or recognise(values.get("title", ""))
    url = values.get("url", "").strip() or (in_text and in_text.url) or ""
    title = values.get("title", "").replace(in_text.text if in_text else url, "").strip()
    if url:
        hit(Limit.SHARE_FORMS, account().id)
        try:
            draft = shares.draft_share(reads(), hub(), account().id, url, title or None)
        except SharingError as error:
            problem = problem or str(error)
    return render_template(
        "sharing/form.html",
        url=url,
        typed_title=title,
        draft=draft,
        problem=problem,
        back=local_path(values.get("next"), ""),
        **_standing(),
    )


@blueprint.post("/share")
def share() -> ResponseReturnValue:
    user_id = account().id
    hit(Limit.SHARES, user_id)
    topics = re.split("[,，、]", field("topics"))
    # The headline that the form showed may have been corrected since, and must not come back.
    title = None if field("title") == field("shown_title") else field("title")
    try:
        profile = profiles.find_profile(reads(), user_id)
        if profile is None:
            # A share that would be refused must not leave a public profile behind.
            shares.check_share(reads(), hub(), user_id, field("url"), field("remark"), topics, title)
            profile = _save_profile()
        shares.share_article(hub(), user_id, field("url"), field("remark"), topics, title)
    except SharingError as error:
        return form(str(error)), error.status
    return _done("Your share is saved." if field("editing") else _SHARED.get(profile.state, "Shared."))


@blueprint.post("/share/remove")
def unshare() -> ResponseReturnValue:
    hit(Limit.UNSHARES, account().id)
    try:
        shares.unshare_article(hub(), account().id, field("url"))
    except SharingError:
        return _done("You had removed that share already.")  # in another tab
    return _done("Your share is removed.")


@blueprint.get(_OWN_PAGE)
def page(problem: str | None = None) -> str:
    standing = _standing()
    profile, cursor = profiles.find_profile(reads(), account().id), request.args.get("cursor")
    found, older = shares.list_shares(reads(), profile, cursor) if profile else ((), None)
    return render_template(
        "sharing/page.html",
        shares=found,
        hidden_remarks=load_hidden(reads()).remarks,
        older=older,
        later_page=bool(cursor),
        total=shares.count_shares(reads(), profile) if profile else 0,
        problem=problem,
        bookmarklet=_BOOKMARKLET % json.dumps(absolute("/share?")),
        **standing,
    )


@blueprint.post(_OWN_PAGE)
def save_profile() -> ResponseReturnValue:
    try:
        _save_profile()
    except SharingError as error:
        return page(str(error)), error.status
    flash("Your profile is saved.")
    return redirect(_OWN_PAGE, 303)


@blueprint.post(f"{_OWN_PAGE}/delete")
def delete_profile() -> ResponseReturnValue:
    if not field("confirm"):
        return page("Tick the box to confirm that your profile and all its shares are to be erased."), 422
    profiles.delete_profile(hub(), account().id)
    flash("Your profile and its shares are erased.")
    return redirect(_OWN_PAGE, 303)


def _save_profile() -> LocalProfile:
    hit(Limit.PROFILE_CHANGES, account().id)
    handle = field("handle").strip().removeprefix("@").lower()
    return profiles.set_profile(
        hub(), account().id, handle, field("display_name"), field("bio"), field("website")
    )


def _standing() -> dict[str, object]:
    """What both pages say about the account's profile."""
    profile = profiles.find_profile(reads(), account().id)
    return {
        "profile": profile,
        "is_hidden": bool(profile and profiles.is_hidden(reads(), profile)),
        "off": why_off(reads(), hub().settings),
        "needs_review": hub().settings.sharing == "review" and not account().moderator,
        "limits": _LIMITS,
    }


def _done(message: str) -> ResponseReturnValue:
    """Go back to the card that was shared. The notice floats, since the top of that page is out of sight."""
    back = local_path(field("next"), _OWN_PAGE)
    flash(message, "message floating" if "#" in back else "message")
    return redirect(back, 303)
