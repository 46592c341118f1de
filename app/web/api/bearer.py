"""Bearer token authentication. Cookies are never read here, so a forged request gains nothing."""

from typing import Any

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from app.accounts.credentials import Access, token_access
from app.accounts.oauth_grants import granted_access
from app.protocol.fields import JsonObject
from app.web.context import absolute, hub, reads
from app.web.oauth.metadata import RESOURCE_METADATA_PATH, RESOURCE_PATH, scope_of

# For /openapi.json.
TOKEN: list[JsonObject] = [{"token": []}]
NEEDS_TOKEN = {401: "`unauthorized`: the token is missing, unknown or revoked."}
NEEDS_WRITE = {403: "`insufficient_scope`: the token can only read."}
NEEDS_SHARE = {403: "`insufficient_scope`: the token lacks the right shares:write."}


class InsufficientScope(Forbidden):
    def __init__(self, description: str, needs_share: bool = False) -> None:
        super().__init__(description)
        self._needs_share = needs_share

    @property
    def name(self) -> str:
        return "Insufficient Scope"

    def get_headers(self, *_: Any, **__: Any) -> list[tuple[str, str]]:
        return [("WWW-Authenticate", _challenge(self._needs_share, error="insufficient_scope").to_header())]


def bearer_access() -> Access:
    """What the request's token allows. Raises 401 with the challenge of RFC 6750, section 3."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not (token := token.strip()):
        raise _refusal('Send an API token as "Authorization: Bearer <token>".')
    resource = absolute(request.path)
    if access := token_access(reads(), token) or granted_access(reads(), token, resource, hub().now()):
        return access
    raise _refusal(
        "That token is unknown, expired, revoked or for another resource, or its account is disabled.",
        error="invalid_token",
    )


def token_holder() -> int:
    """The token's user id. Raises 403 if a read-only token is used for a write."""
    access = bearer_access()
    if access.read_only and request.method not in ("GET", "HEAD"):
        raise read_only_refusal()
    return access.user_id


def sharing_token_holder() -> int:
    access = bearer_access()
    if not access.can_share:
        raise sharing_refusal()
    return access.user_id


def sharing_refusal() -> InsufficientScope:
    return InsufficientScope(
        "That token may not share. Connect again and tick the box for sharing, or make another token at"
        f" {absolute('/account')}.",
        needs_share=True,
    )


def read_only_refusal() -> InsufficientScope:
    return InsufficientScope(
        "That token can only read. To follow and unfollow, connect again and allow it, or make another"
        f" token at {absolute('/account')}."
    )


def _refusal(reason: str, **details: str) -> Unauthorized:
    reason = f"{reason} Tokens are made at {absolute('/account')}."
    reason += " An app can connect with OAuth instead." if request.path == RESOURCE_PATH else ""
    return Unauthorized(reason, www_authenticate=_challenge(**details))


def _challenge(needs_share: bool = False, /, **details: str) -> WWWAuthenticate:
    if request.path == RESOURCE_PATH:
        # Ask for both scopes and let the person choose: a read-only agent sees no tool to step up for.
        details |= {
            "resource_metadata": absolute(RESOURCE_METADATA_PATH),
            "scope": scope_of(False, needs_share),
        }
    return WWWAuthenticate("bearer", {"realm": "RSS Network", **details})
