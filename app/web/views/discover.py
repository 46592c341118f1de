"""/discover: from an OPML file, some addresses or an account's follows to people who share those sites."""

import re
from itertools import accumulate, pairwise

from flask import Blueprint, Response, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import RequestEntityTooLarge

from app.directory.browse.people import find_person, people_by_id, people_to_follow
from app.directory.browse.suggestions import (
    MAX_SUGGESTED,
    KnownSite,
    known_sites,
    suggest_people,
)
from app.feeds.errors import ErrorCode, FeedError
from app.parsing.opml import stream_opml
from app.protocol.urls import parse_address
from app.timeline.opml import MAX_OPML_BYTES, TOO_LARGE
from app.timeline.subscriptions import followed_people, followed_sites
from app.web.api.suggestions import sites_in_opml, sites_in_text
from app.web.bodies import takes_upload
from app.web.context import reads
from app.web.errors import ERROR_STATUS
from app.web.headers import public_page
from app.web.parameters import field, local_path
from app.web.rate_limits import Limit, caller, hit
from app.web.sessions import csrf, refuse_other_sites, require_account, signed_in
from app.web.views.subscriptions import follow_wanted
from app.web.views.syndication import opml_response, person_outlines

_SHOWN = 15
_MAX_CODE_LENGTH = 2800  # so that the address, and a sign-in page's that returns to it, fit every limit
_CODE = re.compile(r"[0-9a-f]{1,12}(?:-[0-9a-f]{1,12})*")

blueprint = Blueprint("discover", __name__)


@blueprint.errorhandler(RequestEntityTooLarge)
def too_large(error: RequestEntityTooLarge) -> ResponseReturnValue:
    return _form(TOO_LARGE), 413


@blueprint.get("/discover")
def page() -> ResponseReturnValue:
    """Results hold what a visitor reads, so they are in the address and never in the page cache."""
    user, code = signed_in(), request.args.get("sites")
    if code is None and user is None:
        return public_page(Response(_form()))
    hit(Limit.SUGGESTIONS, caller())
    if code is not None:
        sites = known_sites(reads(), _decoded(code))
    else:
        sites = known_sites(reads(), followed_sites(reads(), user.id)) if user else []
    found = suggest_people(reads(), sites, followed_people(reads(), user.id) if user else (), _SHOWN)
    people = people_by_id(reads(), (each.person_id for each in found))
    return render_template(
        "directory/discover.html",
        found=[(people[each.person_id], each) for each in found if each.person_id in people],
        sites=sites,
        from_follows=code is None,
        instead=[] if found or code is None else people_to_follow(reads(), 6),
        problem=None,
        is_result=True,
    )


@blueprint.post("/discover")
@takes_upload(MAX_OPML_BYTES + 64 * 1024)
def submit() -> ResponseReturnValue:
    refuse_other_sites()
    file = request.files.get("opml")
    try:
        names = (sites_in_opml(file.read()) if file else set()) | sites_in_text(field("sites"))
        if not names:
            advice = "That names no site." if file or field("sites").strip() else "Nothing was given."
            raise FeedError(ErrorCode.BAD_REQUEST, f"{advice} Choose an OPML file, or type a few addresses.")
    except FeedError as error:
        return _form(str(error)), ERROR_STATUS[error.code]
    return redirect(url_for(".page", sites=_encoded(known_sites(reads(), names))), 303)


csrf.exempt(submit)  # it changes nothing, and a visitor has no session


@blueprint.post("/discover/chosen")
def chosen() -> ResponseReturnValue:
    """Follow the ticked people, or send them on to the OPML file."""
    if refusal := require_account():
        return refusal
    addresses = request.form.getlist("follow")[:MAX_SUGGESTED]
    if field("as") == "opml":
        return redirect(url_for(".opml", follow=addresses), 303)
    if not addresses:
        flash("Tick at least one person first.", "problem")
        return redirect(local_path(field("next"), "/discover"), 303)
    flash(*follow_wanted(" ".join(addresses)))
    return redirect("/reading", 303)


@blueprint.get("/discover.opml")
def opml() -> Response:
    named = filter(None, map(parse_address, dict.fromkeys(request.args.getlist("follow")[:MAX_SUGGESTED])))
    people = filter(None, (find_person(reads(), server, handle) for handle, server in named))
    rows = [(each.server.name, each.handle, each.display_name) for each in people]
    if not rows:
        abort(400, "Go back and tick at least one person.")
    return opml_response(b"".join(stream_opml("People to follow", person_outlines(rows))))


def _form(problem: str | None = None) -> str:
    return render_template("directory/discover.html", problem=problem, is_result=False)


def _encoded(sites: list[KnownSite]) -> str:
    """The sites' ids, as the gaps between them. If they do not all fit, the commonest are left out."""
    while True:
        ids = sorted(site.id for site in sites)
        code = "-".join(f"{after - before:x}" for before, after in pairwise([0, *ids]))
        if len(code) <= _MAX_CODE_LENGTH:
            return code or "none"
        sites = sites[: len(sites) * 9 // 10]


def _decoded(code: str) -> list[int]:
    is_valid = len(code) <= _MAX_CODE_LENGTH and _CODE.fullmatch(code)
    return list(accumulate(int(gap, 16) for gap in code.split("-"))) if is_valid else []
