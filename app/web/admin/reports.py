"""The second queue: visitors' reports."""

from flask import Blueprint, render_template, url_for
from flask.typing import ResponseReturnValue

from app.directory.moderation.lists import list_reports
from app.directory.moderation.reports import CATEGORIES, RESOLUTIONS, reopen_report, resolve_report
from app.directory.moderation.wording import list_presets
from app.web.admin.replies import done, moderator, typed_reason
from app.web.context import hub, reads
from app.web.notices import Offer
from app.web.parameters import choice, field, page_number

blueprint = Blueprint("reports", __name__, url_prefix="/reports")


@blueprint.get("")
def page() -> str:
    view = choice("view", ("resolved",), "")
    return render_template(
        "admin/reports.html",
        page=list_reports(reads(), resolved=bool(view), page=page_number()),
        view=view,
        categories=CATEGORIES,
        resolutions=RESOLUTIONS,
        presets=list_presets(reads()),
    )


@blueprint.post("/<id:report_id>")
def resolve(report_id: int) -> ResponseReturnValue:
    outcome = resolve_report(hub(), report_id, field("resolution"), moderator(), typed_reason())
    undo = Offer("Undo", url_for(".reopen", report_id=report_id))
    return done(outcome, offer=undo if field("resolution") == "dismiss" else None)


@blueprint.post("/<id:report_id>/reopen")
def reopen(report_id: int) -> ResponseReturnValue:
    return done(reopen_report(hub(), report_id, moderator()))
