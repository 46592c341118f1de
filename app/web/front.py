"""A request's host, scheme and client address, as far as proxies are trusted for them."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.middleware.proxy_fix import ProxyFix

from app.settings import Settings


def behind_proxies(app: WSGIApplication, settings: Settings) -> WSGIApplication:
    """The host is always BASE_URL's. Forwarding headers count only as far back as TRUSTED_PROXIES."""
    host = settings.base_url.partition("://")[2]

    def pinned(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        environ["HTTP_HOST"], environ["SCRIPT_NAME"] = host, ""
        if settings.is_https:
            environ["wsgi.url_scheme"] = "https"
        return app(environ, start_response)

    proxies = settings.trusted_proxies
    return ProxyFix(pinned, x_for=proxies, x_proto=1) if proxies else pinned
