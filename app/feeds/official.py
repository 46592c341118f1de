"""The "official" mark for feeds of major news outlets and weather services.

It says only which domain served a feed.
"""

import re
from collections.abc import Collection
from importlib.resources import files
from urllib.parse import unquote

from app.protocol.json_types import Shape
from app.protocol.urls import host_of, origin_of, with_parents

_LINES = files("app.feeds").joinpath("official_domains.txt").read_text(encoding="utf-8").splitlines()
_ROWS = [line.split() for line in _LINES if line and not line.startswith("#")]
# Each listed host, and the domain that its mark shows.
OFFICIAL_DOMAINS = {host: row[0] for row in _ROWS for host in (row[0], row[1].partition("/")[0])}
_WEATHER_FEED_HOSTS = frozenset(address.partition("/")[0] for _, address, *flags in _ROWS if "data" in flags)

# Paths with user-written content: /comments/feed, /blogs/someone/rss, ?feed=comments-rss2.
_USER_CONTENT = re.compile(
    r"[/=?&.](?:blogs?|(?:with)?comments|commentaires|comentarios|kommentare|community|discussions?|forums?"
    r"|messageboards?|users?)(?![a-z])",
    re.I,
)


class Official(Shape):
    """The feed is served from a major news outlet's or weather service's domain."""

    domain: str


def served_by(url: str) -> str:
    """The address's host. For comments or hosted blogs a path is appended, so that they get no mark."""
    part = _USER_CONTENT.search(unquote(url.removeprefix(origin_of(url))))
    return f"{host_of(url)}/{part[0][1:].lower()}" if part else host_of(url)


def official_domain(host: str, extra: Collection[str] = ()) -> str | None:
    """The domain of a listed host, or else the entry of `extra` that is the host or a parent domain."""
    return OFFICIAL_DOMAINS.get(host) or next((name for name in with_parents(host) if name in extra), None)


def official_mark(host: str, extra: tuple[str, ...]) -> Official | None:
    domain = official_domain(host, extra)
    return Official(domain) if domain else None


def is_weather_feed_host(host: str) -> bool:
    return host in _WEATHER_FEED_HOSTS
