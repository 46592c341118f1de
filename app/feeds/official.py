"""The official mark. It says only which domain served a feed."""

import re
from collections.abc import Collection
from importlib.resources import files
from urllib.parse import unquote

from app.protocol.json_types import Shape
from app.protocol.urls import host_of, origin_of, with_parents

_LINES = files("app.feeds").joinpath("official_domains.txt").read_text(encoding="utf-8").splitlines()
_ROWS = [line.split() for line in _LINES if line and not line.startswith("#")]
# The domain that each host's feeds are said to be from.
OFFICIAL_DOMAINS = {host: row[0] for row in _ROWS for host in (row[0], row[1].partition("/")[0])}
_WEATHER_FEED_HOSTS = frozenset(address.partition("/")[0] for _, address, *flags in _ROWS if "data" in flags)

# Paths with user-written content: /comments/feed, /blogs/someone/rss, ?feed=comments-rss2.
_PUBLIC_PART = re.compile(
    r"[/=?&.](?:blogs?|(?:with)?comments|commentaires|comentarios|kommentare|community|discussions?|forums?"
    r"|messageboards?|users?)(?![a-z])",
    re.I,
)


class Official(Shape):
    """The feed is served from a major news outlet's or weather service's domain."""

    domain: str


def served_by(url: str) -> str:
    """Its host; followed, for a feed of comments or hosted blogs, by a path, so that it gets no mark."""
    part = _PUBLIC_PART.search(unquote(url.removeprefix(origin_of(url))))
    return f"{host_of(url)}/{part[0][1:].lower()}" if part else host_of(url)


def official_domain(host: str, extra: Collection[str] = ()) -> str | None:
    """A listed host's domain, or else the one among `extra` that it is or lies under, by whole labels."""
    return OFFICIAL_DOMAINS.get(host) or next((name for name in with_parents(host) if name in extra), None)


def official_mark(host: str, extra: tuple[str, ...]) -> Official | None:
    domain = official_domain(host, extra)
    return Official(domain) if domain else None


def is_weather_feed_host(host: str) -> bool:
    return host in _WEATHER_FEED_HOSTS
