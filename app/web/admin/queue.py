"""The lists of servers, and decisions on one or many."""

from flask import Blueprint, abort, make_response, render_template, request
from flask.typing import ResponseReturnValue
from htmx_flask import request as htmx_request

from app.directory.browse.servers import network_totals
from app.directory.moderation.acting import ModerationError
from app.directory.moderation.decisions import DECISIONS, Ruling, decide_each
from app.directory.moderation.review import list_for_review, review_rows
from app.directory.moderation.wording import list_presets
from app.directory.states import State
from app.web.admin.replies import done, moderator, typed_reason
from app.web.context import hub, reads
from app.web.notices import named
from app.web.parameters import choice, field, page_number, whole_number

VIEWS = (State.PENDING, "flagged", State.LISTED, State.REJECTED, State.SUSPENDED, State.DELISTED)
_MOST_AT_ONCE = 200
_COLLISIONS_TOLD = 3

blueprint = Blueprint("queue", __name__)


@blueprint.get("")
def page() -> str:
    view, text = choice("view", VIEWS, State.PENDING), request.args.get("q", "").strip()[:253]
    rows = list_for_review(reads(), view, text, page_number())
    return render_template(
        "admin/queue.html",
        page=rows,
        view=view,
        views=VIEWS,
        text=text,
        presets=list_presets(reads()),
        any_listed=bool(rows.items or network_totals(reads()).servers),
    )


@blueprint.get("/servers/<name>/reason")
def reason_form(name: str) -> str:
    """A row's form for a decision that needs a reason, loaded when it is asked for."""
    verb = choice("verb", ("reject", "suspend"), "reject")
    # The row as the moderator saw it. Any change since is reported when they submit the form.
    revision = whole_number(request.args.get("revision")) or 0
    return render_template(
        "admin/reason_form.html", name=name, revision=revision, verb=verb, presets=list_presets(reads())
    )


@blueprint.post("/decide")
def decide() -> ResponseReturnValue:
    verb, seen = field("verb"), _seen_servers()
    if verb not in DECISIONS:
        abort(400, "That is not a decision.")
    ruling = Ruling(verb, moderator(), typed_reason(), field("note"))
    outcomes = decide_each(hub(), ruling, seen)

    decided = [name for name, collision in outcomes.items() if collision is None]
    collisions = [str(collision) for collision in outcomes.values() if collision]
    told = collisions[:_COLLISIONS_TOLD]
    if decided:
        told.insert(0, f"You {DECISIONS[verb].action} {named(decided)}.")
    if untold := collisions[_COLLISIONS_TOLD:]:
        told.append(f"{len(untold)} more had changed too, and were left as they are.")
    message, category = " ".join(told), "problem" if collisions else "message"

    if not (htmx_request.htmx and field("rows")):
        return done(message, category)
    html = render_template(
        "admin/decided.html",
        rows=review_rows(reads(), list(seen)),
        names=seen,
        back=field("next"),
        category=category,
        message=message,
        refused=ruling if collisions and field("in_row") else None,
        presets=list_presets(reads()),
    )
    return make_response(html, 200 if decided else 409)


def _seen_servers() -> dict[str, int]:
    """Each value is NAME:REVISION, so that a decision rests on what the moderator saw."""
    pairs = (value.replace("\0", "").rpartition(":") for value in request.form.getlist("server"))
    seen = {name: whole_number(revision) or 0 for name, _, revision in pairs}
    if not 0 < len(seen) <= _MOST_AT_ONCE:
        raise ModerationError(f"Select between one and {_MOST_AT_ONCE} servers first.")
    return seen
