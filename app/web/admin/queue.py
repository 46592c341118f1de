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
from app.web.parameters import choice, field, local_path, page_number, whole_number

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

    in_rows, has_text = htmx_request.htmx and field("rows"), ruling.reason or ruling.note
    # Script keeps what was typed in the page. Without it, the text has to come back with the answer.
    if not in_rows and not (collisions and has_text and not htmx_request.htmx):
        return done(message, category)
    rows = review_rows(reads(), list(seen))
    decision = DECISIONS[verb]
    html = render_template(
        "admin/decided.html" if in_rows else "admin/not_decided.html",
        rows=rows,
        names=seen,
        ruling=ruling,
        decided=decided,
        again=[
            name
            for name, row in rows.items()
            if outcomes[name] and decision.needs_reason and row.server.state in decision.before
        ],
        back=local_path(field("next"), "/admin"),
        category=category,
        message=message,
        presets=list_presets(reads()),
    )
    return make_response(html, 200 if decided and in_rows else 409)


def _seen_servers() -> dict[str, int]:
    """Each value is NAME:REVISION, so that a decision rests on what the moderator saw."""
    pairs = (value.replace("\0", "").rpartition(":") for value in request.form.getlist("server"))
    seen = {name: whole_number(revision) or 0 for name, _, revision in pairs}
    if not 0 < len(seen) <= _MOST_AT_ONCE:
        raise ModerationError(f"Select between one and {_MOST_AT_ONCE} servers first.")
    return seen
