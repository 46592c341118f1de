"""What an OAuth client says of itself (RFC 7591, section 2), and where it may be sent back to."""

import re
from typing import NamedTuple

from ada_url import URL

from app.errors import HubError
from app.protocol.fields import JsonObject
from app.protocol.urls import host_of, serialise
from app.words import clipped

MAX_METADATA_BYTES = 16 * 1024
MAX_CLIENT_NAME = 60
MAX_REDIRECT_URIS = 10
MAX_URI = 500

_LOOPBACK = re.compile(r"(http://(?:localhost|127\.0\.0\.1|\[::1\]))(?::[0-9]{1,5})?(?=[/?]|\Z)")
# Narrower than a browser's reading, so that every parser finds the host that the consent page names.
_PATH_AND_QUERY = r"(?:[/?](?:[\w\-.~!$&'()*+,;=:@/?]|%[0-9A-Fa-f]{2})*)?"
_WEB_URI = re.compile(
    rf"(?:https://[A-Za-z0-9.-]+(?::[0-9]{{1,5}})?|{_LOOPBACK.pattern}){_PATH_AND_QUERY}", re.ASCII
)
# A native app's own scheme (RFC 8252, section 7.1), as in com.example.app:/done or editor://callback.
_PRIVATE_USE_URI = re.compile(
    r"([A-Za-z][A-Za-z0-9+.-]{1,99}):"
    rf"(?://(?:[\w-]{{1,63}}(?:\.[\w-]{{1,63}})*(?::[0-9]{{1,5}})?)?|(?=/[^/])){_PATH_AND_QUERY}",
    re.ASCII,
)
# These run script, open files, or have the browser or the system go to another host, so are no app's own.
_PUBLIC_SCHEME = re.compile(
    r"(?:.*[+.-])?https?|s?ftps?|wss?|javascript|vbscript|data|blob|about|file|filesystem|jar|view-source"
    r"|resource|content|intent|android-app|mailto|tel|sms|smb|afp|nfs|ssh|telnet|ldaps?|gopher|davs?|feed"
    r"|webcal|search|search-ms|shell|(?:ms-|web\+|chrome|googlechrome|microsoft-edge|firefox|moz-|safari-).*"
)


class ClientError(HubError):
    """The app's description of itself cannot be used."""


class RedirectUriError(ClientError):
    pass


class ClientMetadata(NamedTuple):
    name: str
    redirect_uris: list[str]


def read_metadata(document: JsonObject) -> ClientMetadata:
    """An app may list addresses for other servers too, so those that the hub cannot use are left out."""
    listed, name = document.get("redirect_uris"), document.get("client_name")
    if not isinstance(listed, list) or not 0 < len(listed) <= MAX_REDIRECT_URIS:
        raise RedirectUriError(f"redirect_uris must be a list of 1 to {MAX_REDIRECT_URIS} addresses.")
    usable = [uri for uri in listed if isinstance(uri, str) and _is_usable(uri)]
    if not usable:
        raise RedirectUriError(
            "redirect_uris needs an address that is https, http on localhost, 127.0.0.1 or [::1], or in the"
            f" app's own scheme, with no user name or fragment, in up to {MAX_URI} ASCII characters."
        )
    if not isinstance(name, str | None):
        raise ClientError("client_name must be a string.")
    # Invisible characters could reverse or hide the words around the name.
    visible = "".join(letter for letter in " ".join((name or "").split()) if letter.isprintable()).strip()
    return ClientMetadata(clipped(visible or return_host(usable[0]), MAX_CLIENT_NAME), usable)


def is_registered(uri: str, registered: list[str]) -> bool:
    """Exactly, but that a program on the person's computer takes any free port (RFC 8252, section 7.3)."""
    return _is_usable(uri) and _without_loopback_port(uri) in map(_without_loopback_port, registered)


def is_local(uri: str) -> bool:
    """Whether it leads to a program on the person's device."""
    return bool(_own_scheme(uri)) or return_host(uri) in ("localhost", "127.0.0.1", "[::1]")


def return_host(uri: str) -> str:
    """Under an app's own scheme the host could be anything, so the scheme is named in its place."""
    scheme = _own_scheme(uri)
    return f"{scheme}://" if scheme else host_of(serialise(uri) or uri)


def _own_scheme(uri: str) -> str | None:
    found = _PRIVATE_USE_URI.fullmatch(uri)
    return found[1].lower() if found and not _PUBLIC_SCHEME.fullmatch(found[1].lower()) else None


def _is_usable(uri: str) -> bool:
    if len(uri) > MAX_URI:
        return False
    return bool(URL.can_parse(uri) if _own_scheme(uri) else _WEB_URI.fullmatch(uri) and serialise(uri))


def _without_loopback_port(uri: str) -> str:
    found = _LOOPBACK.match(uri)
    return found[1] + uri[found.end() :] if found else uri
