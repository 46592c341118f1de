"""Sessions: the cookie, Flask-Login and CSRF."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass

from flask import (
    Flask,
    Request,
    Response,
    abort,
    flash,
    g,
    has_request_context,
    redirect,
    request,
    session,
    url_for,
)
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface, SessionMixin
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from flask_wtf import CSRFProtect
from htmx_flask import make_response
from htmx_flask import request as htmx_request
from sqlalchemy import event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session
from werkzeug.wrappers import Response as BaseResponse

from app.accounts.credentials import LIFETIMES, Purpose, renew_sign_in, sign_out, user_for_secret
from app.db.database import DatabaseBusyError
from app.errors import HubError
from app.models.accounts import Credential, OAuthGrant, User
from app.models.timeline import PrivateFeed
from app.settings import Settings
from app.web.context import hub, reads
from app.web.parameters import field
from app.web.rate_limits import remember_browser

COOKIE = "rssnetwork"
HOST_COOKIE = f"__Host-{COOKIE}"
_CREDENTIAL_MODELS = (User, Credential, OAuthGrant, PrivateFeed)
_MAX_LOGIN_URL_LENGTH = 8000  # gunicorn and nginx take a request line of 8 KB

csrf = CSRFProtect()


@dataclass(eq=False)
class SignIn(UserMixin):  # type: ignore[misc]
    """Flask-Login's user. Its id is the sign-in's secret, not the user's id, so the hub can revoke it."""

    user: User
    secret: str

    def get_id(self) -> str:
        return self.secret


class _HostCookieInterface(SecureCookieSessionInterface):
    """The `__Host-` cookie, which browsers let no other host set (RFC 6265bis, section 4.1.3.2)."""

    # A separate salt, so that a cookie which was sent in the clear cannot be renamed to this one.
    salt = "host-cookie-session"

    def get_cookie_name(self, app: Flask) -> str:
        return HOST_COOKIE

    def get_cookie_secure(self, app: Flask) -> bool:
        return True


class _SessionInterface(SecureCookieSessionInterface):
    """Uses the prefixed cookie over https, and the plain one over http, where browsers refuse the prefix."""

    _prefixed = _HostCookieInterface()

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        if request.is_secure:
            return self._prefixed.open_session(app, request)
        return super().open_session(app, request)

    def save_session(self, app: Flask, session: SessionMixin, response: Response) -> None:
        # Flask-Login peeks at every session, which would add "Vary: Cookie" to the public documents.
        if g.get("same_for_everyone"):
            return
        # Another site's form comes without the cookie, and a new one in the response would replace it.
        if request.method == "POST" and request.headers.get("Sec-Fetch-Site") == "cross-site":
            return
        if request.is_secure:
            self._prefixed.save_session(app, session, response)
        else:
            super().save_session(app, session, response)


def install_sessions(app: Flask, settings: Settings) -> None:
    app.secret_key = secret_key(settings)
    app.session_interface = _SessionInterface()
    app.config.update(
        SESSION_COOKIE_NAME=COOKIE,
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        SESSION_PROTECTION=None,  # it signs people out whenever their phone changes network
        REMEMBER_COOKIE_NAME=None,  # the hub sets none, so a `remember_token` is another app's
        PERMANENT_SESSION_LIFETIME=LIFETIMES[Purpose.SIGN_IN],
        WTF_CSRF_TIME_LIMIT=None,  # a token lasts as long as its session
        WTF_CSRF_SSL_STRICT=False,  # some people's browsers send no Referer
    )
    LoginManager(app, add_context_processor=False).user_loader(_load_sign_in)
    csrf.init_app(app)
    app.after_request(_renew)


def secret_key(settings: Settings) -> str:
    """Read the secret key, creating it on first use. Workers may race, so the file appears atomically."""
    path = settings.data_dir / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=settings.data_dir) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    with suppress(UnicodeDecodeError):
        if key := path.read_text().strip():
            return key
    raise HubError(f"{path} is empty or not text. Delete it to have another made, which signs everyone out.")


def has_cookie() -> bool:
    return (HOST_COOKIE if request.is_secure else COOKIE) in request.cookies


def signed_in() -> User | None:
    return getattr(current_user, "user", None) if has_cookie() else None


def account() -> User:
    """The signed-in user, in a view that requires one."""
    user: User = current_user.user
    return user


def session_identity() -> str | None:
    """A secret that identifies this browser's session, if it has one."""
    identity: str | None = session.get("_user_id") or session.get("csrf_token")
    return identity


def require_account() -> BaseResponse | None:
    return None if signed_in() else to_login()


def refuse_other_sites() -> None:
    """Refuse a cross-site POST by Sec-Fetch-Site, for forms that have no session and so no CSRF token."""
    if request.method == "POST" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        abort(403, "This form can only be sent from this site.")


def begin_session(secret: str) -> None:
    end_session()  # this also drops the old CSRF token
    session.permanent, session["renewed"] = True, hub().now().toordinal()
    login_user(_load_sign_in(secret) or abort(to_login()))  # a reset may have ended it already
    g.began_session = True


def end_session() -> None:
    if signed_in():
        sign_out(hub(), current_user.secret)
    logout_user()
    session.clear()


def to_login() -> BaseResponse:
    """Redirect to the sign-in page, which then leads back here.

    htmx would follow a redirect and swap the form into the page, so it gets HX-Redirect instead.
    """
    sent_a_form = request.method != "GET"
    if sent_a_form:
        flash("You were signed out, so that was not done. Sign in, and try it again.", "problem")
    if htmx_request.htmx or sent_a_form:
        # The form's `next` comes before Referer, which may be missing or an address that takes only POST.
        page = htmx_request.htmx.current_url or field("next") or request.referrer or ""
        back = re.sub(r"^https?://[^/]*|#.*", "", page)
    else:
        back = request.full_path
    login = url_for("sign_in.login", next=back.removesuffix("?"))
    if len(login) > _MAX_LOGIN_URL_LENGTH:
        abort(414, "This address is too long to carry through signing in. Sign in first, then open it again.")
    if not htmx_request.htmx:
        return redirect(login, 303 if sent_a_form else 302)
    response: BaseResponse = make_response("", 401, redirect=login)
    response.headers["WWW-Authenticate"] = 'Cookie realm="RSS Network"'  # RFC 9110, section 15.5.2
    return response


def _renew(response: Response) -> Response:
    """Extend the sign-in once a day, so it expires only after 30 days unused. A failure is retried later."""
    if "sign_in" in g and not g.get("same_for_everyone") and (user := signed_in()):
        today = hub().now().toordinal()
        is_due = session.get("renewed") != today
        if is_due or g.get("began_session"):
            remember_browser(response, user, current_user.secret)
        if is_due:
            with suppress(DatabaseBusyError, DBAPIError):
                renew_sign_in(hub(), current_user.secret)
                session["renewed"] = today
    return response


@event.listens_for(Session, "before_flush")
def _recheck_sign_in(db_session: Session, *_: object) -> None:
    """Check the sign-in again before a write to an account or its credentials.

    A request that was authenticated just before a password reset must not store a new credential just after
    it. Only a check inside the write's own transaction leaves no gap, so this is not left to the views.
    """
    if not has_request_context() or "sign_in" not in g or "rechecked" in db_session.info:
        return
    if any(
        isinstance(row, _CREDENTIAL_MODELS)
        for row in (*db_session.new, *db_session.dirty, *db_session.deleted)
    ):
        db_session.info["rechecked"] = True  # a change of password goes on to end its own sign-in
        if user_for_secret(db_session, Purpose.SIGN_IN, g.sign_in, hub().now()) is None:
            abort(to_login())


def _load_sign_in(secret: str) -> SignIn | None:
    user = user_for_secret(reads(), Purpose.SIGN_IN, secret, hub().now())
    if user is None:
        return None
    reads().expunge(user)  # it outlives the session, which is closed before any fetch
    g.sign_in = secret
    return SignIn(user, secret)
