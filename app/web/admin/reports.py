"""The console's pages for visitors' reports, restrictions, and the people and articles they concern."""

from functools import partial

from flask import Blueprint, abort, render_template, request, url_for
from flask.typing import ResponseReturnValue

from app.directory.visibility import TargetKind
from app.moderation.actions import moderator_transaction, parse_target, remark_text
from app.moderation.lists import list_reports, list_restrictions
from app.moderation.profiles import profile_row
from app.moderation.reports import CATEGORIES, RESOLUTIONS, reopen_report, resolve_report
from app.moderation.restrictions import lift, restrict
from app.moderation.review import inspect
from app.moderation.rules import list_presets
from app.sharing.own_server import own_server
from app.web.admin.responses import done, moderator, typed_reason
from app.web.context import hub, reads
from app.web.forms import NoticeButton
from app.web.parameters import choice, field, page_number

blueprint = Blueprint("reports", __name__)


@blueprint.get("/reports")
def reports_page() -> str:
    view = choice("view", ("resolved",), "")
    return render_template(
        "admin/reports.html",
        page=list_reports(reads(), resolved=bool(view), page=page_number()),
        view=view,
        categories=CATEGORIES,
        resolutions=RESOLUTIONS,
        remark_text=partial(remark_text, reads()),
        own_server=own_server(reads()),
        presets=list_presets(reads()),
    )


@blueprint.post("/reports/<id:report_id>")
def resolve(report_id: int) -> ResponseReturnValue:
    outcome = resolve_report(hub(), report_id, field("resolution"), moderator(), typed_reason())
    undo = NoticeButton("Undo", url_for(".reopen", report_id=report_id))
    return done(outcome, button=undo if field("resolution") == "dismiss" else None)


@blueprint.post("/reports/<id:report_id>/reopen")
def reopen(report_id: int) -> ResponseReturnValue:
    return done(reopen_report(hub(), report_id, moderator()))


@blueprint.get("/hidden")
def hidden_page() -> str:
    """List what is hidden or blocked. Other pages link here with the form filled in."""
    filled = {
        "kind": choice("kind", tuple(TargetKind), TargetKind.PERSON),
        "target": request.args.get("target", "")[:2048],
    }
    return render_template("admin/hidden.html", page=list_restrictions(reads(), page_number()), **filled)


@blueprint.post("/hidden")
def add_restriction() -> ResponseReturnValue:
    if field("kind") not in tuple(TargetKind):
        abort(400, "Choose what to hide or block.")
    kind = TargetKind(field("kind"))
    with moderator_transaction(hub()) as session:
        outcome = restrict(session, kind, field("target"), moderator(), field("note"), hub().now())
    return done(outcome)


@blueprint.post("/hidden/<id:restriction_id>/undo")
def undo_restriction(restriction_id: int) -> ResponseReturnValue:
    return done(f"You lifted the restriction on {lift(hub(), restriction_id, moderator())}.")


@blueprint.get("/people/<typed>", defaults={"kind": TargetKind.PERSON})
@blueprint.get("/articles/<typed>", defaults={"kind": TargetKind.ARTICLE})
def subject_page(kind: TargetKind, typed: str) -> str:
    """Show a person or an article, even one that is hidden or gone."""
    target = parse_target(kind, typed) or abort(404, f"That is no {kind}'s name.")
    handle, _, host = target.partition("@")
    return render_template(
        "admin/subject.html",
        local=profile_row(reads(), handle) if host == hub().settings.host else None,
        kind=kind,
        target=target,
        found=inspect(reads(), kind, target),
        categories=CATEGORIES,
    )
