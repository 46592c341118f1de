"""Which addresses the hub may contact. Pure functions."""

from collections.abc import Callable
from ipaddress import IPv4Address, ip_address, ip_network
from typing import NamedTuple

from ada_url import URL

from app.fetch.errors import AddressRefusedError, RedirectError
from app.protocol.urls import MAX_URL_LENGTH, host_of, is_plainly_serialised

# IANA's special-purpose registries (RFC 6890), spelled out because `is_global` passes several of them.
_SPECIAL_V4 = tuple(
    ip_network(network)
    for network in (
        "0.0.0.0/8",
        "10.0.0.0/8",
        "100.64.0.0/10",
        "127.0.0.0/8",
        "169.254.0.0/16",
        "172.16.0.0/12",
        "192.0.0.0/24",
        "192.0.2.0/24",
        "192.88.99.0/24",
        "192.168.0.0/16",
        "198.18.0.0/15",
        "198.51.100.0/24",
        "203.0.113.0/24",
        "224.0.0.0/3",
    )
)
_GLOBAL_V6 = ip_network("2000::/3")
_SPECIAL_V6 = tuple(map(ip_network, ("2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")))


class Target(NamedTuple):
    """A parsed address. The same parse is used to check it and to connect."""

    href: str
    host: str


def is_public(ip: str) -> bool:
    address = ip_address(ip)
    if isinstance(address, IPv4Address):
        return not any(address in network for network in _SPECIAL_V4)
    return address in _GLOBAL_V6 and not any(address in network for network in _SPECIAL_V6)


def target_of(text: str, base: str | None = None, upgrade: bool = False) -> Target:
    """Parse an address and apply every check that needs no DNS. With `upgrade`, http: becomes https."""
    href = text if is_plainly_serialised(text) and not upgrade else _parse(text, base, upgrade)
    if not href.startswith("https://"):
        raise AddressRefusedError("the hub reads only https addresses")
    if len(href) > MAX_URL_LENGTH:
        raise AddressRefusedError(f"it is longer than {MAX_URL_LENGTH:,} characters")
    authority = href.split("/", 3)[2]
    if "@" in authority:
        raise AddressRefusedError("the hub does not read addresses that hold a user name or password")
    if ":" in authority.rpartition("]")[2]:
        raise AddressRefusedError("the hub connects only to port 443")
    host = authority.strip("[]").removesuffix(".")
    is_ip = authority.startswith("[") or host.rpartition(".")[2].isdigit()
    if is_ip and not is_public(host):
        raise AddressRefusedError(f"{host} is not a public address")
    if not is_ip and ("." not in host or not all(0 < len(label) < 64 for label in host.split("."))):
        raise AddressRefusedError("its host is not a public DNS name")
    # A trailing dot names the same host. Drop it, so that one feed does not get two addresses.
    return Target(href.replace(authority, host, 1) if authority.endswith(".") else href, host)


def same_host_only(url: str) -> Callable[[Target], None]:
    """A redirect check that refuses to leave `url`'s host, since another host cannot speak for it."""

    def check(target: Target) -> None:
        if target.host != host_of(url):
            raise RedirectError(f"it redirects to {target.host}, and must be served by {host_of(url)} itself")

    return check


def _parse(text: str, base: str | None, upgrade: bool) -> str:
    try:
        url = URL(text, base)
    except ValueError:
        raise AddressRefusedError("it is not a valid web address") from None
    if upgrade and url.protocol == "http:":
        url.protocol = "https:"
    return url.href.partition("#")[0]
