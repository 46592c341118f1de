"""articleKey, version 1: an article's identity across servers. See the hub's page /docs/protocol#key."""

import re
from functools import lru_cache
from hashlib import sha256
from urllib.parse import parse_qsl, quote_plus, unquote

from app.protocol.urls import serialise

KEY_PATTERN = re.compile(r"[0-9a-f]{16}")

_TRACKING_PREFIXES = ("utm_", "at_")
_TRACKING_NAMES = ("fbclid", "gclid")


def article_key(url: str) -> str | None:
    """The key of an address, or None when it is not http(s)."""
    href = serialise(url)
    return key_of(href) if href else None


def key_of(href: str) -> str:
    """The key of an address that is already serialised."""
    return sha256(normalise(href).encode()).hexdigest()[:16]


def normalise(href: str) -> str:
    """The form of a serialised address that is hashed. It is never shown or fetched."""
    address, _, query = href.partition("#")[0].partition("?")
    host, _, path = address.partition("//")[2].partition("/")
    # Once the scheme is https, 443 is the default port even if the address said http.
    host = host.removesuffix(":443").removeprefix("www.")
    normal = f"https://{host}/{path}".rstrip("/")
    kept = _without_tracking(query)
    return f"{normal}?{_sorted_query(kept)}" if kept else normal


def untracked(href: str) -> str:
    """A serialised address without its tracking parameters, and otherwise as it was shared."""
    rest, mark, fragment = href.partition("#")
    address, _, query = rest.partition("?")
    kept = _without_tracking(query)
    return f"{address}{'?' if kept else ''}{kept}{mark}{fragment}"


@lru_cache(maxsize=256)  # called twice per address, and campaigns repeat their queries
def _without_tracking(query: str) -> str:
    return query and "&".join([pair for pair in query.split("&") if pair and not _is_tracking(pair)])


def _is_tracking(pair: str) -> bool:
    name = pair.partition("=")[0]
    if "%" in name:
        name = unquote(name)
    return name.startswith(_TRACKING_PREFIXES) or name in _TRACKING_NAMES


def _sorted_query(query: str) -> str:
    """The query as a browser's sorted URLSearchParams writes it.

    ada's URLSearchParams is not used because it keeps bytes that are not UTF-8, which browsers replace.
    """
    pairs = parse_qsl(query, keep_blank_values=True)
    pairs.sort(key=lambda pair: pair[0].encode("utf-16-be"))  # JavaScript compares UTF-16 code units
    return "&".join(f"{_form_encode(name)}={_form_encode(value)}" for name, value in pairs)


def _form_encode(text: str) -> str:
    return quote_plus(text, safe="*").replace("~", "%7E")
