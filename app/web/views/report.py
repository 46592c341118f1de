"""The form on which visitors report a server, a person, an article, a topic or a remark."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from app.moderation.actions import ModerationError, remark_text
from app.moderation.reports import CATEGORIES, MAX_DETAILS, file_report, find_subject
from app.web.context import hub, reads
from app.web.parameters import field
from app.web.rate_limits import Limit, caller, hit
from app.web.sessions import csrf, refuse_other_sites

blueprint = Blueprint("report", __name__)
# A report needs no account, so there is no session for a CSRF token.
csrf.exempt(blueprint)
blueprint.before_request(refuse_other_sites)


@blueprint.route(
    "/report/<any(server, person, article, topic, remark):kind>/<path:target>", methods=["GET", "POST"]
)
def form(kind: str, target: str) -> ResponseReturnValue:
    subject = find_subject(reads(), kind, target)
    if subject is None:
        abort(404, f"That {kind} is not shown here, so there is nothing to report.")
    problem, status = None, 200
    if request.method == "POST":
        hit(Limit.REPORTS, caller())
        try:
            file_report(hub(), subject, field("category"), field("details"))
            return redirect(url_for(".thanks"), 303)
        except ModerationError as error:
            problem, status = str(error), 422
    shown = {"subject": subject, "categories": CATEGORIES, "limit": MAX_DETAILS, "problem": problem}
    shown["remark"] = remark_text(reads(), target) if kind == "remark" else None
    return render_template("report/form.html", **shown), status


@blueprint.get("/report/thanks")
def thanks() -> str:
    return render_template("report/thanks.html")
