"""A browser never stays on the answer to a POST, which Back cannot show and a reload would send again.

Views redirect when they succeed. When they refuse they answer with a page, which holds the reason and what
was typed. Programs get that at once; for a browser it is kept, and shown once at the form's own address.
"""

import re
import secrets
import threading
import time
from typing import NamedTuple

from cachetools import TTLCache
from flask import Flask, Response, current_app, redirect, request
from werkzeug.exceptions import HTTPException, MethodNotAllowed
from werkzeug.wrappers import Response as BaseResponse

from app.web.headers import is_for_programs
from app.web.parameters import local_path
from app.web.sessions import session_identity

KEPT_SECONDS = 60
CAPACITY_BYTES = 8 * 1024 * 1024
_PARAMETER = "refused"
_IN_AN_ADDRESS = re.compile(rf"[?&]{_PARAMETER}=[\w-]*$")
_LONGEST_ADDRESS = 3000  # proxies limit an answer's headers to 4 KB


class _Refusal(NamedTuple):
    owner: str | None
    status: int
    page: bytes

    def size(self) -> int:
        return len(self.page) + 1024  # with the entry's overhead


class Landing:
    def __init__(self, app: Flask) -> None:
        self._refusals = TTLCache[str, _Refusal](CAPACITY_BYTES, KEPT_SECONDS, time.monotonic, _Refusal.size)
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
