"""The console's accounts page: adding moderators, and managing other people's accounts."""

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from htmx_flask import make_response
from htmx_flask import request as htmx_request

from app.accounts.passwords import AccountError
from app.accounts.users import (
    add_moderator,
    existing_user,
    find_user,
    issue_reset,
    normalise_name,
    set_disabled,
    set_moderator,
)
from app.moderation.actions import CollisionError
from app.moderation.lists import list_accounts
from app.web.admin.responses import done, moderator
from app.web.context import absolute, hub, reads
from app.web.forms import flash_notice, show_once, take_shown
from app.web.parameters import choice, field, page_number
from app.web.sessions import account

_VERBS = ("create", "promote", "demote", "reset", "disable", "enable")

blueprint = Blueprint("accounts", __name__, url_prefix="/accounts")


@blueprint.get("")
def page() -> str:
    text = normalise_name(request.args.get("q", ""))[:64]
    moderators, others = list_accounts(reads(), text, page_number())
    return render_template(
        "admin/accounts.html", moderators=moderators, page=others, text=text, link=take_shown("link")
    )


@blueprint.get("/confirm")
def confirm() -> ResponseReturnValue:
    """Ask for confirmation before promoting an account, or before stepping down."""
    verb = choice("verb", ("promote", "demote"), "promote")
    user = existing_user(reads(), request.args.get("name", ""))
    if user.moderator == (verb == "promote"):  # already done, as after going Back
        return redirect(url_for(".page"))
    return render_template("admin/confirm.html", user=user, verb=verb)


@blueprint.post("")
def change() -> ResponseReturnValue:
    name, verb = normalise_name(field("name")), field("verb")
    if verb not in _VERBS:
        abort(400, "That cannot be done to an account.")
    user = find_user(reads(), name)
    if field("account") and (user is None or str(user.id) != field("account")):
        raise CollisionError(f"The account {name} that you saw has been deleted, so nothing was changed.")
    if verb == "create" and user:
        raise AccountError(
            f"The name {name} is taken, and nothing was changed. Choose another, or if you know whose"
            " account that is, find it in the list and make it a moderator."
        )
    if verb in ("create", "promote") and user is None:
        return _with_link(name, add_moderator(hub(), name, moderator()), f"You made the moderator {name}.")
    if verb == "reset":
        return _with_link(name, issue_reset(hub(), name, moderator()), f"You made a reset link for {name}.")
    if verb in ("promote", "demote"):
        return _set_moderator(name, verb)
    set_disabled(hub(), name, verb == "disable", moderator())
    return done(f"You {verb}d {name}.")


def _set_moderator(name: str, verb: str) -> ResponseReturnValue:
    stepping_down = verb == "demote" and name == account().name
    if (verb == "promote" or stepping_down) and not field("confirmed"):
        question = url_for(".confirm", verb=verb, name=name)
        return make_response("", redirect=question) if htmx_request.htmx else redirect(question, 303)
    set_moderator(hub(), name, verb == "promote", moderator())
    if stepping_down:
        flash_notice("You are no longer a moderator.")
        return redirect(url_for("account.page"), 303)
    return done(f"{name} is {'now' if verb == 'promote' else 'no longer'} a moderator.")


def _with_link(name: str, secret: str, message: str) -> ResponseReturnValue:
    """Finish with a reset link, which the accounts page shows once."""
    show_once("link", name=name, url=absolute(url_for("sign_in.reset", secret=secret)))
    return done(message, back=url_for(".page"))
