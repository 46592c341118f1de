"""Clients whose id is the address of their metadata (draft-ietf-oauth-client-id-metadata-document)."""

import json
import re
from datetime import timedelta
from typing import NoReturn

from app.accounts.client_metadata import MAX_METADATA_BYTES, MAX_URI, ClientError, read_metadata
from app.accounts.clients import save_client
from app.fetch.errors import FetchError
from app.fetch.policy import Target
from app.fetch.reply import Reply
from app.hub import Hub
from app.models.accounts import OAuthClient
from app.protocol.fields import JsonObject
from app.protocol.urls import host_of, serialise

SHORTEST_FRESHNESS = timedelta(minutes=5)  # long enough to answer the consent page
LONGEST_FRESHNESS = timedelta(days=1)

_MAX_AGE = re.compile(r"(?:^|[,\s])max-age=([0-9]{1,9})", re.IGNORECASE)


def document_host(client_id: str) -> str | None:
    """The host that vouches for a client, if its id is a document's address."""
    plain = client_id.startswith("https://") and len(client_id) <= MAX_URI and "#" not in client_id
    if plain and client_id.isascii() and serialise(client_id) == client_id and client_id.split("/", 3)[3]:
        return host_of(client_id)
    return None


def fetch_client(hub: Hub, url: str) -> OAuthClient:
    try:
        reply = hub.fetcher.get(url, MAX_METADATA_BYTES, accept="application/json", check_redirect=_stay)
        metadata = read_metadata(_checked(reply, url))
    except (FetchError, ClientError) as error:
        reason = str(error).removesuffix(".")
        raise ClientError(f"The app’s description at {url} cannot be used: {reason}.") from error
    return save_client(hub, url, metadata, fresh_until=hub.now() + _freshness(reply))


def _stay(_: Target) -> NoReturn:
    """An open redirect on a trusted host would lend its name to anyone's document."""
    raise ClientError("it redirects")


def _checked(reply: Reply, url: str) -> JsonObject:
    if not reply.ok:
        raise ClientError(reply.complaint)
    if reply.cut:
        raise ClientError(f"it is over {MAX_METADATA_BYTES >> 10} KB")
    try:
        document = json.loads(reply.body)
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


def _freshness(reply: Reply) -> timedelta:
    asked = _MAX_AGE.search(reply.headers.get("Cache-Control", ""))
    return min(max(timedelta(seconds=int(asked[1]) if asked else 0), SHORTEST_FRESHNESS), LONGEST_FRESHNESS)
