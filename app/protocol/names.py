"""Server names, and the domains that they belong to."""

import re
from functools import cache
from typing import Any

from ada_url import URL

from app.errors import HubError

_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"
_DNS_NAME = re.compile(rf"(?:{_LABEL}\.)+(?![0-9]+$){_LABEL}")
_MORE_THAN_A_HOST = re.compile(r"[\s/\\:@?#%]")


class BadServerNameError(HubError):
    pass


def dns_name(text: str) -> str | None:
    """A name of two or more labels in lower-case punycode, or None. IP addresses are not names."""
    if len(text) > 1000 or _MORE_THAN_A_HOST.search(text):
        return None
    try:
        name = URL(f"https://{text}/").hostname.removesuffix(".")
    except ValueError:
        return None
    return name if len(name) <= 253 and _DNS_NAME.fullmatch(name) else None


def server_name(typed: object) -> str:
    """A server's name as someone typed it: case, a final dot, `https://` and `/` are forgiven."""
    bare = re.sub(r"(?i)^https://", "", typed.strip()).removesuffix("/") if isinstance(typed, str) else ""
    if name := dns_name(bare):
        return name
    raise BadServerNameError(
        '"server" must be a host name such as reader.example.org, with no port, path or IP address.'
    )


def parse_address(typed: str) -> tuple[str, str] | None:
    """The handle and server of `handle@server`, with or without a leading @."""
    match = re.fullmatch(r"@?([A-Za-z0-9-]{1,64})@(\S+)", typed)
    server = dns_name(match[2]) if match else None
    return (match[1].lower(), server) if match and server else None


def registrable_domain(name: str) -> str:
    """The part of a name that one owner registers, by the Public Suffix List with its private section."""
    return _suffix_list().privatesuffix(name) or name


def is_public_suffix(name: str) -> bool:
    return _suffix_list().privatesuffix(name) is None


def has_real_ending(name: str) -> bool:
    """Whether its last label is a top-level domain, or one that is reserved for examples and tests."""
    ending = name.rpartition(".")[2]
    return ending in ("example", "test") or bool(_suffix_list().publicsuffix(name, accept_unknown=False))


def with_parents(name: str) -> list[str]:
    """A name and each domain above it, longest first."""
    labels = name.split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


@cache
def _suffix_list() -> Any:
    # Loading it takes a tenth of a second, which most commands need not spend.
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
