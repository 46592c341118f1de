"""Hidden people, articles and publishers, and blocked domains."""

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from app.directory.moderation.acting import moderating
from app.directory.moderation.lists import list_restrictions
from app.directory.moderation.restrictions import lift, restrict
from app.directory.visibility import Kind
from app.web.admin.replies import done, moderator
from app.web.context import hub, reads
from app.web.parameters import choice, field, page_number

blueprint = Blueprint("hidden", __name__, url_prefix="/hidden")


@blueprint.get("")
def page() -> str:
    """Other pages link here with the form filled in."""
    filled = {
        "kind": choice("kind", tuple(Kind), Kind.PERSON),
        "target": request.args.get("target", "")[:2048],
    }
    return render_template("admin/hidden.html", page=list_restrictions(reads(), page_number()), **filled)


@blueprint.post("")
def add() -> ResponseReturnValue:
    if field("kind") not in tuple(Kind):
        abort(400, "Choose what to hide or block.")
    kind = Kind(field("kind"))
    with moderating(hub()) as session:
        outcome = restrict(session, kind, field("target"), moderator(), field("note"), hub().now())
    return done(outcome)


@blueprint.post("/<id:restriction_id>/undo")
def undo(restriction_id: int) -> ResponseReturnValue:
    return done(f"You lifted the restriction on {lift(hub(), restriction_id, moderator())}.")
