"""The fetcher that every outgoing request goes through."""

import json
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from http.client import HTTPException
from urllib.parse import quote

import requests
from requests.structures import CaseInsensitiveDict
from urllib3.exceptions import HTTPError

from app import __version__
from app.fetch.connections import (
    Attempt,
    Connector,
    HostAdapter,
    HostConnections,
    Resolver,
    current_attempt,
    resolve_with_dns,
)
from app.fetch.cookies import Cookies
from app.fetch.errors import AddressRefusedError, FetchError, HostBusyError, RedirectError, to_fetch_error
from app.fetch.policy import Target, target_of
from app.fetch.response import FetchResponse, Validators
from app.settings import Settings

PRODUCT = "RSSNetworkHub"
DEADLINE_SECONDS = 10
MAX_REDIRECTS = 5
MAX_FEED_BYTES = 2 * 1024 * 1024
FEED_TYPES = (
    "application/rss+xml, application/atom+xml, application/feed+json, application/xml;q=0.9, */*;q=0.8"
)

_REDIRECTS = (301, 302, 303, 307, 308)
_PERMANENT = (301, 308)
_MAX_DRAIN_BYTES = 16 * 1024
_ASCII = bytes(range(32, 127))

# urllib3 logs a traceback, and the address, for each malformed header that a remote host sends.
logging.getLogger("urllib3").setLevel(logging.ERROR)


def user_agent(base_url: str) -> str:
    return f"{PRODUCT}/{__version__} (+{base_url}/docs/web-feeds)"


class Fetcher:
    """Safe to share between threads. Cookies last one read. It ignores proxy variables and .netrc."""

    def __init__(
        self,
        settings: Settings,
        resolve: Resolver = resolve_with_dns,
        seconds: float = DEADLINE_SECONDS,
        before_waiting: Callable[[], None] = lambda: None,
    ) -> None:
        self._before_waiting = before_waiting
        self._hosts = HostConnections(Connector(settings.connect_to, settings.ca_bundle, resolve))
        # urllib3 also reads Brotli and Zstandard, which some caches send unasked.
        self._headers = {"User-Agent": user_agent(settings.base_url), "Accept-Encoding": "gzip, deflate"}
        self._seconds = seconds

    def keep_alive(self, host: str) -> AbstractContextManager[object]:
        """A context in which requests to the host reuse its connections."""
        return self._hosts.keep_alive(host)

    def get(
        self,
        url: str,
        limit: int,
        *,
        accept: str = "*/*",
        known: Validators | None = None,
        known_at: str | None = None,
        check_redirect: Callable[[Target], bool | None] | None = None,
        upgrade: bool = False,
        refresh: Callable[[FetchResponse], str | None] = lambda response: None,
        write_to: Callable[[bytes], None] | None = None,
    ) -> FetchResponse:
        """GET up to `limit` bytes, following redirects. An error status is returned, not raised.

        - `known` makes the request conditional: at every hop, or only at `known_at` if that is given.
        - `check_redirect` may raise to refuse a hop, or return True to stop and return that redirect.
        - `upgrade` follows a redirect to http: over https.
        - `refresh` may return an address found in the body, which counts as a temporary redirect.
        - `write_to` receives the body as it arrives, and the response then has none.
        """
        headers = self._headers | {"Accept": accept}
        conditional = headers | (known.conditions() if known else {})
        target, attempt, cookies = target_of(url), self._new_attempt(), Cookies()
        permanent, moved_to, upgraded = True, None, False
        visited: dict[str, str | None] = {target.href: None}  # with `moved_to` as it was there
        for _ in range(MAX_REDIRECTS + 1):
            cookie = cookies.headers_for(target.href)
            sent = (conditional if known_at in (None, target.href) else headers) | cookie
            try:
                response = self._get_one(target, sent, limit, attempt, write_to)
            except FetchError as error:
                if upgraded and not isinstance(error, HostBusyError):
                    raise RedirectError(f"it redirects to http:, and over https {error}") from error
                raise
            location = _location(response) if response.status in _REDIRECTS else refresh(response)
            if location is None:
                return replace(response, moved_to=moved_to) if moved_to else response
            upgraded = upgrade and location[:5].lower() == "http:"
            target = _redirect_target(location, response.url, upgraded)
            cookies.keep(response.url, response.cookies)
            if upgraded and target.href == response.url and cookies.headers_for(target.href) == cookie:
                raise RedirectError("it redirects to its own http: address, and the hub reads only https")
            permanent = permanent and response.status in _PERMANENT
            # A detour that comes back, as a cookie check does, is no move.
            moved_to = visited.setdefault(target.href, target.href if permanent else moved_to)
            if check_redirect and check_redirect(target):
                return replace(response, moved_to=moved_to)
        raise RedirectError(f"it redirects more than {MAX_REDIRECTS} times")

    def post_json(self, url: str, document: Mapping[str, object]) -> FetchResponse:
        """POST a JSON document. Redirects are not followed."""
        target, body = target_of(url), json.dumps(document).encode()
        headers = self._headers | {"Content-Type": "application/json", "Content-Length": str(len(body))}
        request = _request("POST", target, headers, body)
        return self._exchange(target, request, _MAX_DRAIN_BYTES, self._new_attempt())

    def _get_one(
        self,
        target: Target,
        headers: Mapping[str, str],
        limit: int,
        attempt: Attempt,
        write_to: Callable[[bytes], None] | None,
    ) -> FetchResponse:
        response = self._exchange(target, _request("GET", target, headers), limit, attempt, write_to)
        if response.status != 406 or "text/html" in headers["Accept"]:
            return response
        # Some sites insist on text/html. It is not named at once, since others then send a page for a feed.
        headers = {**headers, "Accept": f"{headers['Accept']}, text/html;q=0.1"}
        return self._exchange(target, _request("GET", target, headers), limit, attempt, write_to)

    def _new_attempt(self) -> Attempt:
        return Attempt(deadline=time.monotonic() + self._seconds)

    def _exchange(
        self,
        target: Target,
        request: requests.PreparedRequest,
        limit: int,
        attempt: Attempt,
        write_to: Callable[[bytes], None] | None = None,
    ) -> FetchResponse:
        self._before_waiting()
        queued = time.monotonic()
        with self._hosts.connection(target.host, self._seconds) as adapter:
            attempt.deadline += time.monotonic() - queued  # time spent queueing does not count
            chunks: list[bytes] = []
            token = current_attempt.set(attempt)
            try:
                with _send(adapter, request, attempt) as response:
                    cut = _read_body(response, limit, write_to or chunks.append)
            except (OSError, HTTPError, HTTPException, ValueError) as error:
                raise to_fetch_error(error, target.host, self._seconds) from error
            finally:
                current_attempt.reset(token)
        body, cookies = b"".join(chunks), response.raw.headers.getlist("Set-Cookie")
        return FetchResponse(target.href, response.status_code, response.headers, body, cut, cookies=cookies)


def _request(
    method: str, target: Target, headers: Mapping[str, str], body: bytes | None = None
) -> requests.PreparedRequest:
    """Build the request by hand, because `prepare` would reparse and rewrite the checked address."""
    request = requests.PreparedRequest()
    request.method, request.url, request.body = method, target.href, body
    request.headers = CaseInsensitiveDict(headers)
    return request


def _send(adapter: HostAdapter, request: requests.PreparedRequest, attempt: Attempt) -> requests.Response:
    # A Session would inflate a redirect's whole body and keep cookies for good; the adapter does neither.
    attempt.is_new_connection = False
    try:
        return adapter.send(request, stream=True)
    except requests.ConnectionError:
        if attempt.is_new_connection or request.method != "GET":
            raise
        # The host closed an idle connection just as it was reused (RFC 9112, section 9.3.1).
        return adapter.send(request, stream=True)


def _read_body(response: requests.Response, limit: int, write: Callable[[bytes], None]) -> bool:
    """Pass the body to `write`. Returns whether it exceeded `limit`, counted after decompression."""
    raw = response.raw
    if not 200 <= response.status_code < 300:
        # The body is not needed, but draining a short one lets the connection be reused.
        if raw.length_remaining is not None and raw.length_remaining <= _MAX_DRAIN_BYTES:
            raw.drain_conn()
        return False
    left = limit
    while left >= 0 and (chunk := raw.read(min(left + 1, 1 << 18), decode_content=True)):
        write(chunk[:left])
        left -= len(chunk)
    return left < 0


def _location(response: FetchResponse) -> str:
    location = response.headers.get("Location", "").strip()
    if not location:
        raise RedirectError(f"{response.error_message} without saying where to go")
    # Header bytes arrive as Latin-1; browsers escape those outside ASCII one by one.
    return quote(location.encode("latin-1"), safe=_ASCII)


def _redirect_target(location: str, origin: str, upgraded: bool) -> Target:
    try:
        return target_of(location, origin, upgrade=upgraded)
    except AddressRefusedError as error:
        raise RedirectError(f"it redirects to an address that cannot be followed: {error}") from error
