"""The account page: the password, connected apps, API tokens, and deleting the account."""

from flask import Blueprint, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from app.accounts.credentials import create_token, list_tokens, revoke_token
from app.accounts.oauth_clients import return_host
from app.accounts.oauth_grants import list_grants, revoke_grant
from app.accounts.passwords import AccountError
from app.accounts.users import (
    change_password,
    confirm_password,
    delete_own_account,
    describe_access,
    revoke_access,
)
from app.web.context import hub, reads
from app.web.forms import NoticeButton, flash_notice, show_once, take_shown
from app.web.parameters import field
from app.web.rate_limits import Limit, hashing_passwords, hit
from app.web.sessions import account, begin_session, end_session, require_account, session_identity

blueprint = Blueprint("account", __name__, url_prefix="/account")
blueprint.before_request(require_account)


@blueprint.errorhandler(AccountError)
def refused(error: AccountError) -> ResponseReturnValue:
    return page(problem=str(error)), 422


@blueprint.get("")
def page(problem: str | None = None) -> str:
    tokens = list_tokens(reads(), account().id)
    apps = [
        (grant, return_host(grant.redirect_uri)) for grant in list_grants(reads(), account().id, hub().now())
    ]
    return render_template(
        "account/page.html", apps=apps, tokens=tokens, problem=problem, new_token=take_shown("token")
    )


@blueprint.post("/password")
def password() -> ResponseReturnValue:
    with hashing_passwords(known=True):
        change = change_password(hub(), _confirmed_name(), field("password"), bool(field("revoke")))
    begin_session(change.sign_in)
    message, button = "Your password is changed, and every other browser is signed out.", None
    if change.revoked:
        message += f" You revoked {change.revoked}."
    elif kept := describe_access(reads(), account().id):
        message += f" Your {kept} will go on working until revoked."
        button = NoticeButton("Revoke now", url_for(".revoke_everything"))
    flash_notice(message, button=button)
    return _back()


@blueprint.post("/tokens")
def make_token() -> ResponseReturnValue:
    read_only = field("rights") != "write"
    show_once(
        "token", secret=create_token(hub(), account().id, field("name"), read_only, bool(field("share")))
    )
    return _back()


@blueprint.post("/tokens/<id:token_id>/revoke")
def revoke(token_id: int) -> ResponseReturnValue:
    name = revoke_token(hub(), account().id, token_id)
    flash_notice(f"The token “{name}” no longer works." if name else "That token was revoked already.")
    return _back()


@blueprint.post("/apps/<id:grant_id>/revoke")
def disconnect(grant_id: int) -> ResponseReturnValue:
    name = revoke_grant(hub(), account().id, grant_id)
    flash_notice(f"“{name}” is disconnected." if name else "That app was disconnected already.")
    return _back()


@blueprint.post("/revoke")
def revoke_everything() -> ResponseReturnValue:
    user_id = account().id
    with hub().db.write() as session:
        revoked = revoke_access(session, user_id)
    flash_notice(f"You revoked {revoked or 'nothing, since nothing was left'}.")
    return _back()


@blueprint.post("/delete")
def delete() -> ResponseReturnValue:
    with hashing_passwords(known=True):
        delete_own_account(hub(), _confirmed_name())
    end_session()
    return redirect(url_for("sign_in.goodbye"), 303)


def _back() -> ResponseReturnValue:
    return redirect(url_for(".page"), 303)


def _confirmed_name() -> str:
    """Check the password, so a borrowed browser is not enough, and return the user's name. Rate limited."""
    user = account()
    guess = hit(Limit.CONFIRMATIONS, session_identity())
    hub().db.end_snapshot()
    confirm_password(user, field("current"))
    guess.refund()
    return user.name
