"""A size-bounded WSGI cache in front of Flask, for public responses. Each body is compressed once."""

import gzip
import io
import re
import threading
import time
import zlib
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from contextvars import Context
from dataclasses import dataclass
from functools import lru_cache, partial
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.datastructures import Headers
from werkzeug.http import parse_accept_header
from werkzeug.wsgi import ClosingIterator

from app.db.database import Database
from app.directory.languages import language_code
from app.errors import BusyError
from app.limits import ConcurrencyLimit
from app.models.state import HubState
from app.protocol.urls import dns_name
from app.web.personal import FIND_OUTLINE, OUTLINE, Outline
from app.web.sessions import COOKIE, HOST_COOKIE

CAPACITY_BYTES = 48 * 1024 * 1024
CACHE_ERROR = "rssnetwork.turned_away"  # environ key: a BusyError for the app to raise
_MAX_PLAIN_BYTES = 256 * 1024  # larger bodies are kept compressed only
_LIFETIME_SECONDS = 60  # pages say how long ago things happened
_POLL_SECONDS = 0.5
_PRIVATE_FEEDS = "/feeds/"  # their URLs are secrets, so they are never cached
_HAS_SESSION = re.compile(rf"(?:^|[;,\s])(?:{COOKIE}|{HOST_COOKIE})\s*=")
_SERVER_PATH = re.compile(r"(/(?:servers|status|people)/)([^/]+)(\.(?:json|opml|html|rss)|/[^/]+)")
_FEW_FILTERS = re.compile(r"(?!/trending|/discover).*\.(?:json|opml)|/(?:people|servers)/.*\.rss", re.S)
_MAY_BE_LARGE = re.compile(r".*\0/(?:people|shares/shares|servers/.+|topics/.+)\.(?:json|opml)")

# Requests wait for a build, since a stale copy could show what a moderator has hidden.
_BUILDING = "The hub is still putting this together. Try again shortly."
BUILDS_BY_KEY = ConcurrencyLimit(1, _BUILDING, timeout=60, max_waiting=16)
LARGE_BUILDS = ConcurrencyLimit(2, _BUILDING, timeout=60, max_waiting=8)


@dataclass(slots=True)
class _Entry:
    headers: list[tuple[str, str]]
    etag: str
    zipped: bytes
    plain: bytes | None
    length: int
    anonymous_only: bool
    outline: Outline | None
    generation: int = 0
    expires: float = 0
    key_length: int = 0

    @property
    def size(self) -> int:
        outline = self.outline.size if self.outline else 0
        return len(self.zipped) + len(self.plain or b"") + outline + self.key_length + 2048


class _AppResponse(NamedTuple):
    status: str
    headers: list[tuple[str, str]]
    body: ClosingIterator


class Generation:
    """The database's counter of visible changes.

    It is exact after this process's own writes, and otherwise up to half a second old.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._state = (0, -1, 0.0)  # the generation, our commit count then, and the next poll time

    def current(self) -> int:
        generation, commits, poll_at = self._state
        if commits != self._database.commits or time.monotonic() >= poll_at:
            commits, poll_at = self._database.commits, time.monotonic() + _POLL_SECONDS
            try:
                with self._database.snapshots.connect() as connection:
                    generation = connection.scalar(select(HubState.generation)) or 0
            except SQLAlchemyError:
                pass  # cached entries are served until they expire; the app reports the failure
            self._state = (generation, commits, poll_at)
        return generation


class PublicCache:
    """WSGI middleware. An entry is fresh until it expires or the generation changes."""

    def __init__(self, app: WSGIApplication, database: Database, capacity: int = CAPACITY_BYTES) -> None:
        self._app, self._generation, self._capacity = app, Generation(database), capacity
        self._entries: OrderedDict[str, _Entry] = OrderedDict()
        self.size, self._sweep_at = 0, 0.0
        self._lock = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD") or environ["PATH_INFO"].startswith(
            _PRIVATE_FEEDS
        ):
            return self._app(environ, start_response)
        has_session = "HTTP_COOKIE" in environ and bool(_HAS_SESSION.search(environ["HTTP_COOKIE"]))
        try:
            found = self._find(environ, has_session)
        except BusyError as error:
            return self._app(environ | {CACHE_ERROR: error}, start_response)
        if isinstance(found, _Entry):
            return _serve(found, environ, start_response)
        try:
            start_response(found.status, found.headers)
        except BaseException:  # the server refused a header, and will not close a body that it never got
            found.body.close()
            raise
        return _for_method(environ, found.body)

    def _find(self, environ: WSGIEnvironment, has_session: bool) -> _Entry | _AppResponse:
        """Return a fresh entry, building it if needed, or the app's response if that cannot be cached."""
        key = _key(environ)
        entry, fresh = self._look_up(key, has_session)
        if entry and fresh:
            return entry

        # A key that is known to be cacheable is built by one thread while the others wait.
        with ExitStack() as held:
            is_cacheable = entry or key.endswith((".json", ".opml", ".rss"))
            if is_cacheable:
                held.enter_context(BUILDS_BY_KEY.slot(key))
                entry, fresh = self._look_up(key, has_session)
                if entry and fresh:
                    return entry
            if _MAY_BE_LARGE.fullmatch(key):
                held.enter_context(LARGE_BUILDS.slot())
            generation = self._generation.current()
            inner: WSGIEnvironment = environ | {
                "REQUEST_METHOD": "GET",
                "HTTP_IF_NONE_MATCH": entry.etag if entry else "",
            }
            if has_session and not is_cacheable:  # otherwise the lookup would wait for the slot held here
                inner[FIND_OUTLINE] = partial(self._outline, environ)
            response = _call(self._app, inner)
            if response.status.startswith("200") and _is_public(response.headers):
                entry = _pack(response, inner.get(OUTLINE))
            elif entry and response.status.startswith("304"):
                response.body.close()
            else:
                return response
            self._store(key, entry, generation)
            return entry

    def _outline(self, environ: WSGIEnvironment) -> Outline | None:
        """The outline of the page that this request would get with no cookie."""
        anonymous = {name: value for name, value in environ.items() if name != "HTTP_COOKIE"}
        # In an empty context, or Flask would let it share `g` with the signed-in request.
        found = Context().run(self._find, anonymous, False)
        if isinstance(found, _Entry):
            return found.outline
        found.body.close()
        return None

    def _look_up(self, key: str, has_session: bool) -> tuple[_Entry | None, bool]:
        """Return the entry that this request may use, if any, and whether it is fresh."""
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or (has_session and entry.anonymous_only):
                return None, False
            self._entries.move_to_end(key)
        return entry, entry.generation == self._generation.current() and time.monotonic() < entry.expires

    def _store(self, key: str, entry: _Entry, generation: int) -> None:
        entry.generation, entry.expires = generation, time.monotonic() + _LIFETIME_SECONDS
        entry.key_length = len(key)
        with self._lock:
            replaced = self._entries.pop(key, None)
            self._entries[key] = entry
            self.size += entry.size - (replaced.size if replaced else 0)
            while self.size > self._capacity and len(self._entries) > 1:
                self.size -= self._entries.popitem(last=False)[1].size
            if time.monotonic() >= self._sweep_at:
                self._sweep()

    def _sweep(self) -> None:
        """Drop expired entries, except large documents, which may be revalidated by their ETag."""
        now = time.monotonic()
        self._sweep_at = now + _LIFETIME_SECONDS / 4
        for key, entry in list(self._entries.items()):
            if entry.expires <= now and (entry.plain is not None or entry.outline):
                self.size -= self._entries.pop(key).size


def _key(environ: WSGIEnvironment) -> str:
    """The cache key: the query and the path, both normalised."""
    path: str = environ["PATH_INFO"]
    query = environ.get("QUERY_STRING", "")
    # Ignore unused parameters, or a made-up query would rebuild the whole of /people.json.
    if _FEW_FILTERS.fullmatch(path):
        has_filter = query and (path.endswith(".opml") or path.startswith("/topics"))
        query = _filter_key(query, path.endswith(".opml")) if has_filter else ""
    if match := _SERVER_PATH.fullmatch(path):  # likewise for each spelling of a server's name
        name = dns_name(match[2].encode("latin-1").decode(errors="replace"))
        path = f"{match[1]}{name}{match[3]}" if name else path
    return f"{query}\0{path}" if query else f"\0{path}"


def _filter_key(query: str, is_opml: bool) -> str:
    """Reduce a query to its language code and an OPML file's `per`, with "-" for an invalid value."""
    values = parse_qs(query, keep_blank_values=True)
    language, per = values.get("language", [""])[0], values.get("per", [""])[0] if is_opml else ""
    return (language and (language_code(language) or "-")) + {"": "", "feed": "", "person": "+"}.get(per, "-")


def _call(app: WSGIApplication, environ: WSGIEnvironment) -> _AppResponse:
    """Call the app. Flask starts its response before it returns the body, and never uses `write`."""
    started: list[Any] = []
    body = app(environ, lambda status, headers, *_: started.extend((status, headers)))  # type: ignore[arg-type]
    return _AppResponse(started[0], started[1], ClosingIterator(body))


def _is_public(header_list: list[tuple[str, str]]) -> bool:
    headers = dict(header_list)
    return headers.get("Cache-Control", "").startswith("public") and "Set-Cookie" not in headers


def _pack(response: _AppResponse, outline: Outline | None) -> _Entry:
    """Read and compress a response into a cache entry."""
    headers, body = Headers(response.headers), response.body
    compressor, digest = zlib.compressobj(6, wbits=31), sha256()
    zipped, plain, length = [], [], 0
    try:
        for chunk in body:
            zipped.append(compressor.compress(chunk))
            digest.update(chunk)
            length += len(chunk)
            if length <= _MAX_PLAIN_BYTES:
                plain.append(chunk)
    finally:
        body.close()
    # Weak, because the compressed and the plain body share it (RFC 9110, section 8.8.3.3).
    etag = headers.get("ETag") or f'W/"{digest.hexdigest()[:20]}"'
    varies = [*filter(None, [headers.get("Vary")]), "Accept-Encoding"]
    headers.remove("Content-Length")
    headers.update({"ETag": etag, "Vary": ", ".join(varies)})
    whole = b"".join(plain) if length <= _MAX_PLAIN_BYTES else None
    compressed = b"".join([*zipped, compressor.flush()])
    return _Entry(headers.to_wsgi_list(), etag, compressed, whole, length, len(varies) > 1, outline)


def _serve(entry: _Entry, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if_none_match = environ.get("HTTP_IF_NONE_MATCH")
    if if_none_match and (if_none_match == "*" or entry.etag[2:] in if_none_match):
        start_response(
            "304 Not Modified", [header for header in entry.headers if header[0] != "Content-Type"]
        )
        return ()
    if _accepts_gzip(environ.get("HTTP_ACCEPT_ENCODING", "")):
        start_response(
            "200 OK",
            [*entry.headers, ("Content-Encoding", "gzip"), ("Content-Length", str(len(entry.zipped)))],
        )
        return _for_method(environ, (entry.zipped,))
    start_response("200 OK", [*entry.headers, ("Content-Length", str(entry.length))])
    return _for_method(environ, _unzipped(entry.zipped) if entry.plain is None else (entry.plain,))


def _for_method(environ: WSGIEnvironment, body: Iterable[bytes]) -> Iterable[bytes]:
    """Drop the body for HEAD, but still close it."""
    return ClosingIterator((), getattr(body, "close", None)) if environ["REQUEST_METHOD"] == "HEAD" else body


def _unzipped(zipped: bytes) -> Iterator[bytes]:
    with gzip.open(io.BytesIO(zipped)) as file:
        while chunk := file.read(_MAX_PLAIN_BYTES):
            yield chunk


@lru_cache(maxsize=64)
def _accepts_gzip(accept_encoding: str) -> bool:
    return parse_accept_header(accept_encoding).quality("gzip") > 0
