"""Who is signed in: the session cookie, Flask-Login and CSRF."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass

from flask import Flask, Response, abort, flash, g, redirect, request, session, url_for
from flask.sessions import SecureCookieSessionInterface, SessionMixin
from flask_login import LoginManager, UserMixin, current_user, login_user, logout_user
from flask_wtf import CSRFProtect
from htmx_flask import make_response
from htmx_flask import request as htmx_request
from werkzeug.wrappers import Response as BaseResponse

from app.accounts.credentials import LIFETIMES, Purpose, holder_of, sign_out
from app.models.accounts import User
from app.settings import Settings
from app.web.context import hub, reads

COOKIE = "rssnetwork"

csrf = CSRFProtect()


@dataclass(eq=False)
class SignIn(UserMixin):  # type: ignore[misc]
    """The cookie holds a sign-in's secret, not a user's id, so that the hub can end it."""

    user: User
    secret: str

    def get_id(self) -> str:
        return self.secret


class _Sessions(SecureCookieSessionInterface):
    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure

    def save_session(self, app: Flask, session: SessionMixin, response: Response) -> None:
        # Flask-Login peeks at every session, which would add "Vary: Cookie" to the public documents.
        if not g.get("same_for_everyone"):
            super().save_session(app, session, response)


def install_sessions(app: Flask, settings: Settings) -> None:
    app.secret_key = secret_key(settings)
    app.session_interface = _Sessions()
    app.config.update(
        SESSION_COOKIE_NAME=COOKIE,
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,
        SESSION_PROTECTION=None,  # it signs people out whenever their phone changes network
        PERMANENT_SESSION_LIFETIME=LIFETIMES[Purpose.SIGN_IN],
        WTF_CSRF_TIME_LIMIT=None,  # a token lasts as long as its session
        WTF_CSRF_SSL_STRICT=False,  # some people's browsers send no Referer
    )
    manager = LoginManager(app, add_context_processor=False)
    manager.user_loader(_load)
    manager.unauthorized_handler(to_login)
    csrf.init_app(app)


def secret_key(settings: Settings) -> str:
    """Made once. Workers may race to make it, so it appears whole or not at all."""
    path = settings.data_dir / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=settings.data_dir) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()


def signed_in() -> User | None:
    return current_user.user if COOKIE in request.cookies and current_user.is_authenticated else None


def account() -> User:
    """The signed-in user, in a view that requires one."""
    user: User = current_user.user
    return user


def require_account() -> BaseResponse | None:
    return None if signed_in() else to_login()


def refuse_other_sites() -> None:
    """For forms that have no session, and so no CSRF token: browsers say where a request began."""
    if request.method == "POST" and request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
        abort(403, "This form can only be sent from this site.")


def begin_session(secret: str) -> None:
    end_session()  # with a new CSRF token, too
    session.permanent = True
    login_user(_load(secret))


def end_session() -> None:
    if signed_in():
        sign_out(hub(), current_user.secret)
    logout_user()
    session.clear()


def to_login() -> BaseResponse:
    """htmx would follow a redirect and swap the form into the page, so it is told to leave instead."""
    if htmx_request.htmx or request.method != "GET":
        back = re.sub(r"^https?://[^/]*|#.*", "", htmx_request.htmx.current_url or request.referrer or "")
        if request.method != "GET":
            flash("You were signed out, so that was not done. Sign in, and try it again.", "problem")
    else:
        back = request.full_path
    login = url_for("sign_in.login", next=back.removesuffix("?"))
    return make_response("", 401, redirect=login) if htmx_request.htmx else redirect(login)


def _load(secret: str) -> SignIn | None:
    user = holder_of(reads(), Purpose.SIGN_IN, secret, hub().now())
    if user is None:
        return None
    reads().expunge(user)  # it outlives the session, which is closed before any fetch
    return SignIn(user, secret)
