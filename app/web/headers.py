"""HTTP headers: security, CORS and caching on responses, and trusted proxies on requests."""

import ipaddress
import re
from collections.abc import Iterable
from datetime import datetime
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from flask import Response, g, request, session
from werkzeug.middleware.proxy_fix import ProxyFix

from app import __version__
from app.settings import Settings
from app.web.context import hub
from app.web.sessions import has_cookie

DOCUMENT_SECONDS = 300
CONSENT_PATH = "/oauth/authorize"

CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' https:; connect-src 'self';"
    " manifest-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_SECURITY_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
# Browsers apply form-action to every redirect after a form, and an app's callback may redirect anywhere.
_CONSENT_HEADERS = {
    "Content-Security-Policy": CONTENT_SECURITY_POLICY.replace(" form-action 'self';", ""),
    "X-Frame-Options": "DENY",
}
_OAUTH_PATHS = r"/\.well-known/oauth-|/oauth/(?:register|token|revoke)$"
# None of these reads a cookie, so any site may call them.
_JSON_PATHS = re.compile(rf"{_OAUTH_PATHS}|/(?:api|v1)/|/(?:open|me)/mcp|.*\.json$")
_CORS_PATHS = re.compile(rf"{_OAUTH_PATHS}|/(?:api|v1)/|/servers/.*\.html$|/shares/|.*\.(?:json|rss|opml)$")
_MCP_PATHS = ("/open/mcp", "/me/mcp")
_PRIVATE_SUFFIXES = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def is_private_hub() -> bool:
    """Whether the hub's own URL is on loopback or a private network."""
    host = (urlsplit(hub().settings.base_url).hostname or "").removesuffix(".")
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith(_PRIVATE_SUFFIXES)


def is_for_programs() -> bool:
    """Whether the request is for a JSON route, whose errors are JSON too."""
    return bool(_JSON_PATHS.match(request.path))


def same_for_everyone(response: Response, seconds: int = DOCUMENT_SECONDS) -> Response:
    """Mark a response as publicly cacheable, whether or not the visitor has a session."""
    g.same_for_everyone = True
    response.headers["Cache-Control"] = f"public, max-age={seconds}"
    return response


def is_not_modified(response: Response, changed_at: datetime) -> bool:
    """Set the ETag from `changed_at`. If it matches If-None-Match, set the status to 304 and return True."""
    tag = f"{changed_at.timestamp():.3f}-{__version__}"
    response.set_etag(tag, weak=True)
    if request.if_none_match.contains_weak(tag):
        response.status_code = 304
    return response.status_code == 304


def public_page(response: Response, seconds: int = 0) -> Response:
    """Mark a page as publicly cacheable, if it was rendered for a visitor with no session."""
    if not has_cookie() and not session and response.status_code == 200:
        response.headers.setdefault("Cache-Control", f"public, max-age={seconds}")
        response.vary.add("Cookie")
    return response


def add_standard_headers(response: Response) -> Response:
    """Add the security, CORS and default Cache-Control headers."""
    path = request.path
    response.headers.extend(
        _SECURITY_HEADERS | _CONSENT_HEADERS if path == CONSENT_PATH else _SECURITY_HEADERS
    )
    response.headers.setdefault("Cache-Control", "private, no-store")
    if request.is_secure:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    is_mcp = path in _MCP_PATHS
    if _CORS_PATHS.match(path) or (is_mcp and not is_private_hub()):
        response.headers["Access-Control-Allow-Origin"] = "*"
        response.headers["Access-Control-Expose-Headers"] = (
            "Retry-After, WWW-Authenticate" if is_mcp else "ETag, Retry-After"
        )
        if request.method == "OPTIONS":
            response.headers["Access-Control-Allow-Methods"] = response.headers.get("Allow", "GET")
            response.headers["Access-Control-Allow-Headers"] = (
                "Authorization, Content-Type, If-None-Match, MCP-Protocol-Version, Mcp-Method, Mcp-Name"
            )
            response.headers["Access-Control-Max-Age"] = "86400"
    return response


def behind_proxies(app: WSGIApplication, settings: Settings) -> WSGIApplication:
    """Pin the host to BASE_URL's, and trust forwarding headers only as far back as TRUSTED_PROXIES."""
    host = settings.base_url.partition("://")[2]

    def pinned(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["HTTP_HOST"], environ["SCRIPT_NAME"] = host, ""
        if settings.is_https:
            environ["wsgi.url_scheme"] = "https"
        return app(environ, start_response)

    proxies = settings.trusted_proxies
    return ProxyFix(pinned, x_for=proxies, x_proto=1) if proxies else pinned
