"""OAuth clients: their metadata (RFC 7591, section 2), redirect URIs and storage.

A client either registers itself or uses the URL of its metadata as its id
(draft-ietf-oauth-client-id-metadata-document). Anyone can add a client, so unused ones are evicted.
"""

import json
import re
from datetime import datetime, timedelta
from typing import NamedTuple, NoReturn

from ada_url import URL
from sqlalchemy import delete, exists, or_, select
from sqlalchemy.orm import Session

from app.accounts.credentials import digest_of
from app.errors import HubError
from app.fetch.errors import FetchError
from app.fetch.policy import Target
from app.fetch.response import FetchResponse
from app.formatting import clipped
from app.hub import Hub
from app.models.accounts import OAuthClient, OAuthGrant
from app.protocol.fields import JsonObject
from app.protocol.urls import host_of, serialise

MAX_METADATA_BYTES = 16 * 1024
MAX_CLIENT_NAME = 60
MAX_REDIRECT_URIS = 10
MAX_URI = 500

# Applies only to stored metadata documents. A registered client is told that it never expires.
USED_CLIENT_LIFETIME = timedelta(days=180)  # longer than a grant's
MAX_UNCONNECTED_CLIENTS = 5000  # applies separately to never-connected and to disconnected clients

_MIN_FRESHNESS = timedelta(minutes=5)  # long enough to answer the consent page
_MAX_FRESHNESS = timedelta(days=1)
_MAX_AGE = re.compile(r"(?:^|[,\s])max-age=([0-9]{1,9})", re.IGNORECASE)

_LOOPBACK = re.compile(r"(http://(?:localhost|127\.0\.0\.1|\[::1\]))(?::[0-9]{1,5})?(?=[/?]|\Z)")
# Stricter than a browser, so that every parser finds the host that the consent page names.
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
# Not private-use schemes: they run script, open files, or send the browser or system to another host.
_PUBLIC_SCHEME = re.compile(
    r"(?:.*[+.-])?https?|s?ftps?|wss?|javascript|vbscript|data|blob|about|file|filesystem|jar|view-source"
    r"|resource|content|intent|android-app|mailto|tel|sms|smb|afp|nfs|ssh|telnet|ldaps?|gopher|davs?|feed"
    r"|webcal|search|search-ms|shell|(?:ms-|web\+|chrome|googlechrome|microsoft-edge|firefox|moz-|safari-).*"
)


class ClientError(HubError):
    """The client's metadata is invalid."""


class RedirectUriError(ClientError):
    pass


class ClientMetadata(NamedTuple):
    name: str
    redirect_uris: list[str]


def read_metadata(document: JsonObject) -> ClientMetadata:
    """Validate client metadata. Unusable redirect URIs are dropped, since they may be for other servers."""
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
    """Whether the URI matches a registered one exactly, ignoring a loopback port (RFC 8252, section 7.3)."""
    return _is_usable(uri) and _without_loopback_port(uri) in map(_without_loopback_port, registered)


def is_local(uri: str) -> bool:
    """Whether the redirect URI leads to a program on the user's device."""
    return bool(_private_use_scheme(uri)) or return_host(uri) in ("localhost", "127.0.0.1", "[::1]")


def return_host(uri: str) -> str:
    """The redirect URI's host, for display; or its private-use scheme, whose host could be anything."""
    scheme = _private_use_scheme(uri)
    return f"{scheme}://" if scheme else host_of(serialise(uri) or uri)


def find_client(session: Session, client_id: str, now: datetime) -> OAuthClient | None:
    if not client_id.isprintable():  # PostgreSQL cannot compare a NUL
        return None
    unexpired = or_(OAuthClient.expires_at.is_(None), OAuthClient.expires_at > now)
    return session.scalar(select(OAuthClient).where(OAuthClient.id == client_id, unexpired))


def save_client(
    hub: Hub,
    client_id: str,
    metadata: ClientMetadata,
    secret: str | None = None,
    fresh_until: datetime | None = None,
) -> OAuthClient:
    """Insert or update a client. `fresh_until` is given only for one read from a metadata document."""
    with hub.db.write() as session:
        client = session.get(OAuthClient, client_id)
        if client is None:
            _evict(session, was_connected=False, keep=MAX_UNCONNECTED_CLIENTS - 1)
            _evict(session, was_connected=True, keep=MAX_UNCONNECTED_CLIENTS)
            client = OAuthClient(id=client_id)
            session.add(client)
        client.name, client.redirect_uris = metadata
        client.secret_digest, client.fresh_until = secret and digest_of(secret), fresh_until
        mark_used(client, hub.now())
    return client


def mark_used(client: OAuthClient, now: datetime) -> None:
    client.used_at = now
    client.expires_at = now + USED_CLIENT_LIFETIME if client.fresh_until else None


def document_host(client_id: str) -> str | None:
    """The host that vouches for a client, or None if its id is not a metadata document's URL."""
    plain = client_id.startswith("https://") and len(client_id) <= MAX_URI and "#" not in client_id
    if plain and client_id.isascii() and serialise(client_id) == client_id and client_id.split("/", 3)[3]:
        return host_of(client_id)
    return None


def fetch_client(hub: Hub, url: str) -> OAuthClient:
    """Fetch, validate and store the metadata document at `url`."""
    try:
        response = hub.fetcher.get(
            url, MAX_METADATA_BYTES, accept="application/json", check_redirect=_refuse_redirect
        )
        metadata = read_metadata(_parse_document(response, url))
    except (FetchError, ClientError) as error:
        reason = str(error).removesuffix(".")
        raise ClientError(f"The app’s description at {url} cannot be used: {reason}.") from error
    return save_client(hub, url, metadata, fresh_until=hub.now() + _freshness(response))


def _private_use_scheme(uri: str) -> str | None:
    found = _PRIVATE_USE_URI.fullmatch(uri)
    return found[1].lower() if found and not _PUBLIC_SCHEME.fullmatch(found[1].lower()) else None


def _is_usable(uri: str) -> bool:
    if len(uri) > MAX_URI:
        return False
    return bool(
        URL.can_parse(uri) if _private_use_scheme(uri) else _WEB_URI.fullmatch(uri) and serialise(uri)
    )


def _without_loopback_port(uri: str) -> str:
    found = _LOOPBACK.match(uri)
    return found[1] + uri[found.end() :] if found else uri


def _evict(session: Session, was_connected: bool, keep: int) -> None:
    """Delete the least recently used clients that have no grant, leaving `keep` of them.

    Refusing new clients when full would let an attacker block registration. Never-connected and disconnected
    clients are counted separately, so that neither kind can crowd out the other.
    """
    unconnected = select(OAuthClient.id).where(
        OAuthClient.was_connected == was_connected, ~exists().where(OAuthGrant.client_id == OAuthClient.id)
    )
    surplus = unconnected.order_by(OAuthClient.used_at.desc()).offset(keep)
    session.execute(delete(OAuthClient).where(OAuthClient.id.in_(session.scalars(surplus).all())))


def _refuse_redirect(_: Target) -> NoReturn:
    """An open redirect on a trusted host would let anyone's document appear under that host's name."""
    raise ClientError("it redirects")


def _parse_document(response: FetchResponse, url: str) -> JsonObject:
    if not response.ok:
        raise ClientError(response.error_message)
    if response.cut:
        raise ClientError(f"it is over {MAX_METADATA_BYTES >> 10} KB")
    try:
        document = json.loads(response.body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict):
        raise ClientError("it is not a JSON object")
    if document.get("client_id") != url:
        raise ClientError("its client_id is not its own address")
    if not document.get("client_name"):
        raise ClientError("it has no client_name")
    # ChatGPT prefers a signed assertion, and lists "none" among the methods that it can use instead.
    others = document.get("token_endpoint_auth_methods_supported")
    methods = [
        document.get("token_endpoint_auth_method", "none"),
        *(others if isinstance(others, list) else ()),
    ]
    if "none" not in methods or "client_secret" in document:
        raise ClientError("it must offer the token_endpoint_auth_method none, and hold no client_secret")
    return document


def _freshness(response: FetchResponse) -> timedelta:
    max_age = _MAX_AGE.search(response.headers.get("Cache-Control", ""))
    return min(max(timedelta(seconds=int(max_age[1]) if max_age else 0), _MIN_FRESHNESS), _MAX_FRESHNESS)
