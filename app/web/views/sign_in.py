"""Signing in, up and out, and password reset links."""

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError

from app.accounts.credentials import Purpose, user_for_secret
from app.accounts.passwords import AccountError, check_password, is_common
from app.accounts.users import (
    EXPIRED_LINK,
    NO_MODERATOR,
    check_new_account,
    create_user,
    has_moderator,
    normalise_name,
    reset_password,
    sign_in,
)
from app.protocol.urls import MAX_URL_LENGTH
from app.timeline.subscriptions import is_following
from app.web.context import hub, reads
from app.web.parameters import field, local_path
from app.web.rate_limits import Limit, caller, hashing_passwords, hit, password_attempt
from app.web.sessions import account, begin_session, end_session, signed_in
from app.web.views.subscriptions import follow_wanted

blueprint = Blueprint("sign_in", __name__)


@blueprint.errorhandler(CSRFError)
def expired(error: CSRFError) -> ResponseReturnValue:
    """Handle a tab that outlived its session. It gets a link, since a reload would resend the old token."""
    signing_out = request.endpoint == "sign_in.logout"
    if signing_out and not signed_in():
        return redirect(url_for("directory.home"), 303)
    form = url_for("directory.home") if signing_out else request.path
    return render_template("sign_in/expired.html", form=form, carried=_carried()), 400


@blueprint.route("/login", methods=["GET", "POST"])
def login() -> ResponseReturnValue:
    problem = None
    if request.method == "POST":
        name = normalise_name(field("name"))
        try:
            with password_attempt(name):
                secret = sign_in(hub(), name, field("password"))
                is_weak = is_common(field("password"), name)  # it may predate the strength check
            begin_session(secret)
            if is_weak:
                flash("Your password is easy to guess. Change it on your account page now.", "problem")
            return _after_sign_in()
        except AccountError as error:
            problem = str(error)
    elif signed_in():
        # From a page that was opened before signing in.
        if (wanted := _carried()["follow"]) and not is_following(reads(), account().id, wanted):
            return render_template("sign_in/follow.html", wanted=wanted, back=_next("/reading"))
        return _after_sign_in()
    hint = None if has_moderator(reads()) else NO_MODERATOR
    page = render_template("sign_in/login.html", problem=problem, hint=hint, carried=_carried())
    return page, 422 if problem else 200


@blueprint.route("/signup", methods=["GET", "POST"])
def signup() -> ResponseReturnValue:
    if not hub().settings.signup:
        abort(403, "This hub does not take new accounts. Its owner can make one for you.")
    problem = None
    if request.method == "POST":
        hit(Limit.SIGN_INS_BY_CALLER, caller())
        try:
            name = check_new_account(reads(), field("name"))
            hub().db.end_snapshot()  # the strength check and the hash may wait in a queue
            with hashing_passwords():
                check_password(field("password"), name)
                hit(Limit.SIGN_UPS, caller())  # after validation, so that a typo is not counted
                user = create_user(hub(), field("name"), field("password"))
                begin_session(sign_in(hub(), user.name, field("password")))
            return _after_sign_in()
        except AccountError as error:
            problem = str(error)
    return render_template(
        "sign_in/signup.html", problem=problem, carried=_carried()
    ), 422 if problem else 200


@blueprint.post("/logout")
def logout() -> ResponseReturnValue:
    end_session()
    return redirect(url_for("directory.home"), 303)


@blueprint.get("/goodbye")
def goodbye() -> ResponseReturnValue:
    return redirect(url_for("account.page")) if signed_in() else render_template("sign_in/deleted.html")


@blueprint.route("/reset/<secret>", methods=["GET", "POST"])
def reset(secret: str) -> ResponseReturnValue:
    user = user_for_secret(reads(), Purpose.RESET, secret, hub().now())
    if user is None:
        abort(404, EXPIRED_LINK)
    problem = None
    if request.method == "POST":
        try:
            with hashing_passwords(known=True):
                change = reset_password(hub(), secret, field("password"))
            begin_session(change.sign_in)
            revoked = f" That revoked its {change.revoked}." if change.revoked else ""
            flash(f"The password of {account().name} is set.{revoked}")
            return _after_sign_in()
        except AccountError as error:
            problem = str(error)
    return render_template("sign_in/reset.html", user=user, problem=problem), 422 if problem else 200


def _carried() -> dict[str, str]:
    """The `next` and `follow` values, which are passed from form to form."""
    return {"next": _next(""), "follow": " ".join(request.values.getlist("follow")).strip()[:MAX_URL_LENGTH]}


def _next(default: str) -> str:
    return local_path(request.values.get("next"), default)


def _after_sign_in() -> ResponseReturnValue:
    """Follow the feed that the form names, if any, and redirect to `next`."""
    # Only from the POSTed form: a link alone must not make anyone follow anything.
    if wanted := field("follow").strip():
        flash(*follow_wanted(wanted))
    return redirect(_next("/admin" if account().moderator else "/reading"), 303)
