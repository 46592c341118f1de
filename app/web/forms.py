"""What a form's answer leaves in the cookie, for the page that it redirects to.

Idempotent forms: one that is sent twice acts once.

Every form carries a nonce. A second copy waits for the first, and then gets its answer and its session: a
browser shows only the last answer, and may never have stored the first one's cookie. Refusals changed
nothing, so they are not kept, and sending one again tries again.

A browser never stays on the answer to a POST, which Back cannot show and a reload would send again.

Views redirect when they succeed. When they refuse they answer with a page, which holds the reason and what
was typed. Programs get that at once; for a browser it is kept, and shown once at the form's own address.
"""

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

_MOST_NAMED = 8  # a cookie holds 4 KB


class Offer(NamedTuple):
    """A button in a notice, which sends a form with no fields."""

    label: str
    action: str


def tell(message: str, category: str = "message", offer: Offer | None = None) -> None:
    flash({"text": message, **offer._asdict()} if offer else message, category)  # type: ignore[arg-type]


def named(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    rest = len(names) - _MOST_NAMED
    *first, last = [*names[:_MOST_NAMED], f"{rest:,} more"] if rest > 1 else names
    return f"{', '.join(first)} and {last}" if first else last


def show_once(kind: str, **values: str) -> None:
    """For a new secret, of which the hub keeps only a hash."""
    session[f"shown_{kind}"] = values


def take_shown(kind: str) -> dict[str, str] | None:
    values: dict[str, str] | None = session.pop(f"shown_{kind}", None)
    return values


FIELD = "nonce"
DUPLICATE_SECONDS = 30  # a page that Back brings out of a cache has its old nonce, and must work again
CAPACITY_BYTES = 8 * 1024 * 1024

_SENT_TWICE = "That was sent twice, and the hub is still working on the first."
WAITING_COPIES = thread_limit(8, _SENT_TWICE, retry_after=5)


@dataclass(frozen=True)
class _Answer:
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    session: dict[str, Any] | None  # None if it was left as it was
    senders: tuple[str | None, str | None]  # the session's identity before and after

    def size(self) -> int:
        return len(self.body) + len(ascii((self.headers, self.session))) + 1024  # with the entry's overhead


def form_nonce() -> str:
    """One serves a whole page, since a submission is known by its address and fields too."""
    return str(g.setdefault("nonce", secrets.token_urlsafe(12)))


class Idempotency:
    """Install it before the CSRF check: the first copy may have replaced the token that the second holds."""

    def __init__(self, app: Flask) -> None:
        self._answers = TTLCache[str, _Answer](
            CAPACITY_BYTES, DUPLICATE_SECONDS, time.monotonic, _Answer.size
        )
        self._lock = threading.Lock()
        self._submissions = ConcurrencyLimit(1, _SENT_TWICE, timeout=45)
        app.before_request(self._begin)
        app.after_request(self._keep)

    def _begin(self) -> Response | None:
        if request.method != "POST" or is_for_programs() or not request.form.get(FIELD):
            return None
        key = _fingerprint()
        try:
            hold_for_request(self._submissions.slot(key, timeout=0))
        except BusyError:
            with WAITING_COPIES.slot():
                hold_for_request(self._submissions.slot(key))
        with self._lock:
            answer = self._answers.get(key)
        if answer is None:
            g.first_copy = key, session_identity()
        elif session_identity() in answer.senders:  # a form's fields alone must not fetch someone's cookie
            if answer.session is not None:
                session.clear()
                session.update(deepcopy(answer.session))
            return Response(answer.body, answer.status, answer.headers)
        return None

    def _keep(self, response: Response) -> Response:
        if "first_copy" in g and response.status_code < 400:
            key, sender = g.first_copy
            answer = _Answer(
                response.status_code,
                response.headers.to_wsgi_list(),
                response.get_data(),
                deepcopy(dict(session)) if session.modified else None,
                (sender, session_identity()),
            )
            with self._lock, suppress(ValueError):  # it is larger than the whole cache
                self._answers[key] = answer
        return response


def _fingerprint() -> str:
    digest = sha256(json.dumps([request.path, list(request.form.items(multi=True))]).encode())
    for _, file in request.files.items(multi=True):
        while piece := file.read(64 * 1024):
            digest.update(piece)
        file.seek(0)
    return digest.hexdigest()


REFUSAL_SECONDS = 60
_PARAMETER = "refused"
_IN_AN_ADDRESS = re.compile(rf"[?&]{_PARAMETER}=[\w-]*$")
_LONGEST_ADDRESS = 3000  # proxies limit an answer's headers to 4 KB


class _Refusal(NamedTuple):
    owner: str | None
    status: int
    page: bytes

    def size(self) -> int:
        return len(self.page) + 1024  # with the entry's overhead


class PostRedirectGet:
    def __init__(self, app: Flask) -> None:
        self._refusals = TTLCache[str, _Refusal](
            CAPACITY_BYTES, REFUSAL_SECONDS, time.monotonic, _Refusal.size
        )
        self._lock = threading.Lock()
        app.before_request(self._show)
        app.after_request(self._keep)

    def _keep(self, response: Response) -> BaseResponse:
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
        form = _page_of_the_form()
        return redirect(f"{form}{'&' if '?' in form else '?'}{_PARAMETER}={key}", 303)

    def _show(self) -> BaseResponse | None:
        if request.method != "GET":
            return None
        if key := request.args.get(_PARAMETER):
            with self._lock:
                refusal = self._refusals.get(key)
                if refusal and refusal.owner == session_identity():
                    self._refusals.pop(key, None)
                    return Response(refusal.page, refusal.status)
            if (plain := _IN_AN_ADDRESS.sub("", request.full_path)) != request.full_path:
                return redirect(local_path(plain, "/"))
        if isinstance(request.routing_exception, MethodNotAllowed) and not is_for_programs():
            return redirect(_nearest_page(request.path))  # a form's action, from a bookmark or the history
        return None


def _page_of_the_form() -> str:
    origin = request.headers.get("Origin") or request.host_url.removesuffix("/")
    ours = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    referrer = (request.referrer or "").removeprefix(origin) if ours else ""
    page = local_path(referrer, "") if len(referrer) <= _LONGEST_ADDRESS else ""
    return _IN_AN_ADDRESS.sub("", page) or _nearest_page(request.path)


def _nearest_page(path: str) -> str:
    """The path itself if it can be opened, else the closest one above it."""
    routes = current_app.url_map.bind("")
    path = path[:_LONGEST_ADDRESS]
    while path:
        try:
            return routes.build(*routes.match(path, "GET"))
        except HTTPException:
            path = path.rpartition("/")[0]
    return "/"
