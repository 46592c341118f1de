"""Web addresses, read as browsers read them (the WHATWG URL standard)."""

import re

from ada_url import URL

MAX_URL_LENGTH = 2048

# Most addresses are already in the form that the standard would write, and matching them here is
# several times quicker than a call into ada. A property test holds that the two agree.
_ALREADY_SERIALISED = re.compile(
    r"https?://(?>(?!xn--)[a-z0-9-]++\.)++[a-z]++"
    r"(?>/(?!\.|%2[eE])[\w\-.~%!$&'()*+,;=:@]*+)++"
    r"(?:\?[\w\-.~%!$&()*+,;=:@/?]*+)?",
    re.ASCII,
)


def is_plainly_serialised(text: str) -> bool:
    """True only of an http(s) address in its standard spelling, though not of every one."""
    return bool(_ALREADY_SERIALISED.fullmatch(text))


def serialise(text: str, base: str | None = None) -> str | None:
    """An http(s) address in its standard spelling, less credentials; None for anything else."""
    if is_plainly_serialised(text):
        return text
    try:
        url = URL(text, base)
    except ValueError:
        return None
    href = url.href
    if not href.startswith(("https://", "http://")):
        return None
    if "@" in href:
        url.username = url.password = ""
        return url.href
    return href


def web_url(text: str, base: str | None = None) -> str | None:
    """As `serialise`, for addresses that the hub keeps: overlong ones are None too."""
    href = serialise(text, base)
    return href if href and len(href) <= MAX_URL_LENGTH else None


def origin_of(href: str) -> str:
    """The scheme, host and port of a serialised address."""
    return href[: href.index("/", len("https://"))]


def host_of(href: str) -> str:
    """The host of a serialised address, without its port or a final dot."""
    authority = href.split("/", 3)[2]
    host = authority if authority.endswith("]") else authority.rsplit(":", 1)[0]
    return host.removesuffix(".")


def publisher_of(href: str) -> str:
    """The name that people know a site by: its host, less a leading `www.`."""
    return host_of(href).removeprefix("www.")
