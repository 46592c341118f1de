"""Server names, domains, and web addresses, parsed as browsers parse them (the WHATWG URL standard)."""

import re
import threading
from functools import cache
from typing import Any

from ada_url import URL

from app.errors import HubError

MAX_URL_LENGTH = 2048


_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_DNS_NAME = re.compile(rf"(?:{_LABEL}\.)+(?![0-9]+$){_LABEL}")
_NON_HOST_CHARACTER = re.compile(r"[\s/\\:@?#%]")

# Most addresses are already in the form that the standard would write, and matching them here is
# several times quicker than a call into ada. A property test checks that the two agree.
_ALREADY_SERIALISED = re.compile(
    r"https?://(?>(?!xn--)[a-z0-9-]++\.)++[a-z]++"
    r"(?>/(?!\.|%2[eE])[\w\-.~%!$&'()*+,;=:@]*+)++"
    r"(?:\?[\w\-.~%!$&()*+,;=:@/?]*+)?",
    re.ASCII,
)
_LOADING = threading.Lock()


class BadServerNameError(HubError):
    pass


def dns_name(text: str) -> str | None:
    """A name of two or more labels in lower-case punycode, or None. IP addresses are not names."""
    if len(text) > 1000 or _NON_HOST_CHARACTER.search(text):
        return None
    try:
        name = URL(f"https://{text}/").hostname.removesuffix(".")
    except ValueError:
        return None
    return name if len(name) <= 253 and _DNS_NAME.fullmatch(name) else None


def directory_name(text: str) -> str | None:
    """Like `dns_name`, but also an IPv4 address or a single label, which only a hub's own server can have."""
    return dns_name(text) or (text.lower() if re.fullmatch(r"[\w.-]{1,253}", text, re.ASCII) else None)


def server_name(typed: object) -> str:
    """Normalise a typed server name, allowing any case, a final dot, `https://` and `/`."""
    bare = re.sub(r"(?i)^https://", "", typed.strip()).removesuffix("/") if isinstance(typed, str) else ""
    if name := dns_name(bare):
        return name
    raise BadServerNameError(
        '"server" must be a host name such as reader.example.org, with no port, path or IP address.'
    )


def parse_address(typed: str) -> tuple[str, str] | None:
    """The handle and server of `handle@server`, with or without a leading @."""
    match = re.fullmatch(r"@?([A-Za-z0-9-]{1,64})@(\S+)", typed)
    is_local = match and re.fullmatch(r"localhost|[0-9]+(?:\.[0-9]+){3}", match[2])  # a hub with no name
    server = match and (match[2] if is_local else dns_name(match[2]))
    return (match[1].lower(), server) if match and server else None


def registrable_domain(name: str) -> str:
    """The part of a name that one owner registers, by the Public Suffix List with its private section."""
    return _suffix_list().privatesuffix(name) or name


def is_public_suffix(name: str) -> bool:
    return _suffix_list().privatesuffix(name) is None


def has_known_tld(name: str) -> bool:
    """Whether a name's last label is a top-level domain, or is reserved for examples and tests."""
    tld = name.rpartition(".")[2]
    return tld in ("example", "test") or bool(_suffix_list().publicsuffix(name, accept_unknown=False))


def with_parents(name: str) -> list[str]:
    """A name and each domain above it, longest first."""
    labels = name.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


def is_plainly_serialised(text: str) -> bool:
    """A fast check that text is a serialised http(s) address. It gives only false negatives."""
    return bool(_ALREADY_SERIALISED.fullmatch(text))


def serialise(text: str, base: str | None = None) -> str | None:
    """An http(s) address in its standard form, without credentials; None for anything else."""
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
    """Like `serialise`, but also None for an address too long for the hub to store."""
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
    """The name that people know a site by: its host without a leading `www.`."""
    return host_of(href).removeprefix("www.")


def _suffix_list() -> Any:
    with _LOADING:  # or every thread that arrives meanwhile would load its own
        return _load_suffix_list()


@cache
def _load_suffix_list() -> Any:
    # Loading it takes a tenth of a second, and most commands do not need it.
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
