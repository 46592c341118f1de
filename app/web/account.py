"""Someone's own account: the password, API tokens, and deleting it."""

from flask import Blueprint, flash, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from app.accounts.credentials import create_token, list_tokens, revoke_token
from app.accounts.passwords import AccountError
from app.accounts.users import confirm_password, delete_own_account, set_password, sign_in
from app.web.context import hub, reads
from app.web.parameters import field
from app.web.sessions import account, begin_session, end_session, require_account
from app.web.throttle import Limit, forgive, hashing_passwords, spend

blueprint = Blueprint("account", __name__, url_prefix="/account")
blueprint.before_request(require_account)


@blueprint.errorhandler(AccountError)
def refused(error: AccountError) -> ResponseReturnValue:
    return page(problem=str(error)), 422


@blueprint.get("")
def page(problem: str | None = None, new_token: str | None = None) -> str:
    tokens = list_tokens(reads(), account().id)
    return render_template("account/page.html", tokens=tokens, problem=problem, new_token=new_token)


@blueprint.post("/password")
def password() -> ResponseReturnValue:
    with hashing_passwords():
        name = _confirmed_name()
        set_password(hub(), name, field("password"))
        begin_session(sign_in(hub(), name, field("password")))
    flash("Your password is changed, and you are signed out everywhere else.")
    return redirect(url_for(".page"), 303)


@blueprint.post("/tokens")
def make_token() -> str:
    return page(new_token=create_token(hub(), account().id, field("name")))


@blueprint.post("/tokens/<id:token_id>/revoke")
def revoke(token_id: int) -> ResponseReturnValue:
    revoke_token(hub(), account().id, token_id)
    flash("The token no longer works.")
    return redirect(url_for(".page"), 303)


@blueprint.post("/delete")
def delete() -> str:
    with hashing_passwords():
        delete_own_account(hub(), _confirmed_name())
    end_session()
    return render_template("account/deleted.html")


def _confirmed_name() -> str:
    """A borrowed browser must not be enough, nor a way to guess the password at leisure."""
    user = account()
    spend(Limit.CONFIRMATIONS, user.name)
    hub().db.end_snapshot()
    confirm_password(user, field("current"))
    forgive(Limit.CONFIRMATIONS, user.name)
    return user.name
