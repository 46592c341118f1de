"""Form handling: flashed notices, duplicate submissions, and Post/Redirect/Get for refused forms."""

import json
import re
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, NamedTuple

from cachetools import TTLCache
from flask import Flask, Response, current_app, flash, g, redirect, request, session
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.wrappers import Response as BaseResponse

from app.errors import BusyError
from app.limits import ConcurrencyLimit
from app.web.context import hold_for_request
from app.web.headers import is_for_programs
from app.web.parameters import local_path
from app.web.rate_limits import thread_limit
from app.web.sessions import session_identity

DUPLICATE_SECONDS = 30  # short, since a page that Back restores has its old nonce and must work again
REFUSAL_SECONDS = 60
CAPACITY_BYTES = 8 * 1024 * 1024  # of each of the two stores

_MAX_NAMES = 8  # a cookie holds 4 KB
_NONCE_FIELD = "nonce"
_REFUSAL_PARAMETER = "refused"
_REFUSAL_IN_URL = re.compile(rf"[?&]{_REFUSAL_PARAMETER}=[\w-]*$")
_MAX_URL_LENGTH = 3000  # proxies limit a response's headers to 4 KB

_SENT_TWICE = "That was sent twice, and the hub is still working on the first."
WAITING_DUPLICATES = thread_limit(8, _SENT_TWICE, retry_after=5)


class NoticeButton(NamedTuple):
    """A button in a notice, which posts a form with no fields."""

    label: str
    action: str


def flash_notice(message: str, category: str = "message", button: NoticeButton | None = None) -> None:
    """Flash a notice, optionally with a button."""
    flash({"text": message, **button._asdict()} if button else message, category)  # type: ignore[arg-type]


def join_names(names: Sequence[str]) -> str:
    """Join names as in "a, b and c", cutting a long list short."""
    rest = len(names) - _MAX_NAMES
    *first, last = [*names[:_MAX_NAMES], f"{rest:,} more"] if rest > 1 else names
    return f"{', '.join(first)} and {last}" if first else last


def show_once(kind: str, **values: str) -> None:
    """Pass a new secret to the next page in the session, since the hub stores only its hash."""
    session[f"shown_{kind}"] = values


def take_shown(kind: str) -> dict[str, str] | None:
    """Pop the values that `show_once` saved."""
    values: dict[str, str] | None = session.pop(f"shown_{kind}", None)
    return values


def form_nonce() -> str:
    """One nonce per page, which is enough since a submission is also identified by its URL and fields."""
    return str(g.setdefault("nonce", secrets.token_urlsafe(12)))


@dataclass(frozen=True)
class _StoredResponse:
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    session: dict[str, Any] | None  # None if it was not modified
    senders: tuple[str | None, str | None]  # the session's identity before and after

    def size(self) -> int:
        return len(self.body) + len(ascii((self.headers, self.session))) + 1024  # with the entry's overhead


class Idempotency:
    """Makes a form that is sent twice act once.

    Every form carries a nonce. A duplicate waits for the first submission, then gets its response and its
    session: a browser shows only the last response, and may never have stored the first one's cookie.
    Refusals change nothing, so they are not stored and can be retried.

    Install this before the CSRF check, since the first submission may have replaced the duplicate's token.
    """

    def __init__(self, app: Flask) -> None:
        self._responses = TTLCache[str, _StoredResponse](
            CAPACITY_BYTES, DUPLICATE_SECONDS, time.monotonic, _StoredResponse.size
        )
        self._lock = threading.Lock()
        self._submissions = ConcurrencyLimit(1, _SENT_TWICE, timeout=45)
        app.before_request(self._begin)
        app.after_request(self._store)

    def _begin(self) -> Response | None:
        if request.method != "POST" or is_for_programs() or not request.form.get(_NONCE_FIELD):
            return None
        key = _fingerprint()
        try:
            hold_for_request(self._submissions.slot(key, timeout=0))
        except BusyError:
            with WAITING_DUPLICATES.slot():
                hold_for_request(self._submissions.slot(key))
        with self._lock:
            stored = self._responses.get(key)
        if stored is None:
            g.first_submission = key, session_identity()
        elif session_identity() in stored.senders:  # a form's fields alone must not fetch someone's cookie
            if stored.session is not None:
                session.clear()
                session.update(deepcopy(stored.session))
            return Response(stored.body, stored.status, stored.headers)
        return None

    def _store(self, response: Response) -> Response:
        if "first_submission" in g and response.status_code < 400:
            key, sender = g.first_submission
            stored = _StoredResponse(
                response.status_code,
                response.headers.to_wsgi_list(),
                response.get_data(),
                deepcopy(dict(session)) if session.modified else None,
                (sender, session_identity()),
            )
            with self._lock, suppress(ValueError):  # raised if it is larger than the whole store
                self._responses[key] = stored
        return response


class _Refusal(NamedTuple):
    owner: str | None
    status: int
    page: bytes

    def size(self) -> int:
        return len(self.page) + 1024  # with the entry's overhead


class PostRedirectGet:
    """Keeps a browser from staying on a POST's response, which Back cannot show and a reload would resend.

    Views redirect when they succeed. When they refuse, they return a page with the reason and what was typed.
    Programs get that page at once. For a browser it is stored, and shown once at the form's own URL.
    """

    def __init__(self, app: Flask) -> None:
        self._refusals = TTLCache[str, _Refusal](
            CAPACITY_BYTES, REFUSAL_SECONDS, time.monotonic, _Refusal.size
        )
        self._lock = threading.Lock()
        app.before_request(self._show)
        app.after_request(self._store)

    def _store(self, response: Response) -> BaseResponse:
        refused = request.method == "POST" and response.status_code >= 400 and not is_for_programs()
        navigating = request.headers.get("Accept", "").startswith("text/html")
        # Another worker would not have the page.
        if not (refused and navigating) or request.environ.get("wsgi.multiprocess"):
            return response
        key = secrets.token_urlsafe(16)
        refusal = _Refusal(session_identity(), response.status_code, response.get_data())
        if refusal.size() > self._refusals.maxsize:
            return response
        with self._lock:
            self._refusals[key] = refusal
        form = _form_page()
        return redirect(f"{form}{'&' if '?' in form else '?'}{_REFUSAL_PARAMETER}={key}", 303)

    def _show(self) -> BaseResponse | None:
        if request.method != "GET":
            return None
        if key := request.args.get(_REFUSAL_PARAMETER):
            with self._lock:
                refusal = self._refusals.get(key)
                if refusal and refusal.owner == session_identity():
                    self._refusals.pop(key, None)
                    return Response(refusal.page, refusal.status)
            if (plain := _REFUSAL_IN_URL.sub("", request.full_path)) != request.full_path:
                return redirect(local_path(plain, "/"))
        if isinstance(request.routing_exception, MethodNotAllowed) and not is_for_programs():
            return redirect(_nearest_page(request.path))  # a form's action, from a bookmark or the history
        return None


def _fingerprint() -> str:
    """A hash that identifies a submission by its path, fields and files."""
    digest = sha256(json.dumps([request.path, list(request.form.items(multi=True))]).encode())
    for _, file in request.files.items(multi=True):
        while piece := file.read(64 * 1024):
            digest.update(piece)
        file.seek(0)
    return digest.hexdigest()


def _form_page() -> str:
    """The local URL of the page that the form was on, from Referer if possible."""
    origin = request.headers.get("Origin") or request.host_url.removesuffix("/")
    is_same_origin = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    referrer = (request.referrer or "").removeprefix(origin) if is_same_origin else ""
    page = local_path(referrer, "") if len(referrer) <= _MAX_URL_LENGTH else ""
    return _REFUSAL_IN_URL.sub("", page) or _nearest_page(request.path)


def _nearest_page(path: str) -> str:
    """The path itself if it accepts GET, else its nearest ancestor that does."""
    routes = current_app.url_map.bind("")
    path = path[:_MAX_URL_LENGTH]
    while path:
        try:
            return routes.build(*routes.match(path, "GET"))
        except HTTPException:
            path = path.rpartition("/")[0]
    return "/"
