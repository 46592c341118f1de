"""The cookies of one read. Some sites set one in a redirect, and serve the feed only if it comes back."""

import re
import warnings
from collections.abc import Iterable
from email.message import Message
from http.cookiejar import Cookie, CookieJar, DefaultCookiePolicy
from io import BytesIO
from urllib.parse import urlsplit
from urllib.request import Request
from urllib.response import addinfourl

from app.protocol.urls import registrable_domain

MAX_COOKIES = 50
MAX_BYTES = 8000  # of all names and values, since servers refuse a longer header

_SAFE_TO_ECHO = re.compile(r"[\t -~\x80-\xff]{1,4096}")  # the size is RFC 6265's, section 6.1

# The jar drops a cookie with an absurd Max-Age, and would print a traceback too.
warnings.filterwarnings("ignore", "http.cookiejar bug!")


class _Policy(DefaultCookiePolicy):
    """Adds the Public Suffix List, so that no site sets a cookie for another (RFC 6265, section 5.3)."""

    def set_ok(self, cookie: Cookie, request: Request) -> bool:
        host, domain = urlsplit(request.full_url).hostname or "", cookie.domain.lstrip(".")
        if cookie.domain_specified and domain != host:
            site, is_ip = registrable_domain(host), host.rpartition(".")[2].isdigit()
            if is_ip or not f".{domain}".endswith(f".{site}"):
                return False
        return super().set_ok(cookie, request)


class Cookies:
    def __init__(self) -> None:
        # A cookie with no Domain is for its own host alone.
        self._jar = CookieJar(_Policy(strict_ns_domain=DefaultCookiePolicy.DomainStrictNonDomain))

    def keep(self, url: str, set_cookies: Iterable[str]) -> None:
        """Take the Set-Cookie headers that `url` sent, as far as they fit."""
        request, headers = Request(url), Message()
        for header in filter(_SAFE_TO_ECHO.fullmatch, set_cookies):
            headers["Set-Cookie"] = header
        response = addinfourl(BytesIO(), headers, url)
        for cookie in self._jar.make_cookies(response, request):  # type: ignore[arg-type]
            if len(self._jar) < MAX_COOKIES and sum(map(_size, (cookie, *self._jar))) <= MAX_BYTES:
                self._jar.set_cookie_if_ok(cookie, request)

    def headers_for(self, url: str) -> dict[str, str]:
        if not self._jar:
            return {}
        self._jar.add_cookie_header(request := Request(url))
        return dict(request.header_items())


def _size(cookie: Cookie) -> int:
    return len(f"{cookie.name}={cookie.value}; ")
