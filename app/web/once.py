"""Idempotent forms: one that is sent twice acts once.

Every form carries a nonce. A second copy waits for the first, and then gets its answer and its session: a
browser shows only the last answer, and may never have stored the first one's cookie. Refusals changed
nothing, so they are not kept, and sending one again tries again.
"""

import json
import secrets
import threading
import time
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from cachetools import TTLCache
from flask import Flask, Response, g, request, session

from app.errors import BusyError
from app.limits import ConcurrencyLimit
from app.web.cleanup import hold_for_request
from app.web.headers import is_for_programs
from app.web.sessions import session_identity
from app.web.throttle import thread_limit

FIELD = "nonce"
KEPT_SECONDS = 30  # a page that Back brings out of a cache has its old nonce, and must work again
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


class Once:
    """Install it before the CSRF check: the first copy may have replaced the token that the second holds."""

    def __init__(self, app: Flask) -> None:
        self._answers = TTLCache[str, _Answer](CAPACITY_BYTES, KEPT_SECONDS, time.monotonic, _Answer.size)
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
