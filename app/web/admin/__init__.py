"""The moderation console. Every view in it is a child of this blueprint, which guards them all."""

from flask import Blueprint, abort
from flask.typing import ResponseReturnValue

from app.accounts.passwords import AccountError
from app.moderation.actions import ModerationError
from app.moderation.decisions import can_undo, verbs_for, was_just_approved
from app.moderation.lists import count_waiting
from app.web.admin import accounts, overview, reports, rules, servers
from app.web.admin.responses import refusal
from app.web.context import reads
from app.web.sessions import signed_in, to_login

blueprint = Blueprint("admin", __name__, url_prefix="/admin")
blueprint.register_error_handler(ModerationError, refusal)
blueprint.register_error_handler(AccountError, refusal)
blueprint.context_processor(lambda: {"count_waiting": lambda: count_waiting(reads())})
for _function in (can_undo, verbs_for, was_just_approved):
    blueprint.add_app_template_global(_function)
for _views in (servers, reports, overview, rules, accounts):
    blueprint.register_blueprint(_views.blueprint)


@blueprint.before_request
def moderators_only() -> ResponseReturnValue | None:
    user = signed_in()
    if user is None:
        return to_login()
    if not user.moderator:
        abort(403, "The console is for this hub's moderators.")
    return None
