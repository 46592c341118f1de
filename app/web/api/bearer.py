"""Whose API token a request carries. Cookies are never read here, so a forged request gains nothing."""

from flask import request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from app.accounts.credentials import Purpose, holder_of
from app.web.context import absolute, hub, reads


def token_holder() -> int:
    """The account's id, or 401 with the challenge of RFC 6750, section 3."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise _refusal('Send an API token as "Authorization: Bearer <token>".')
    if user := holder_of(reads(), Purpose.TOKEN, token.strip(), hub().now()):
        return user.id
    raise _refusal("That token is unknown or revoked, or its account is disabled.", error="invalid_token")


def _refusal(reason: str, **challenge: str) -> Unauthorized:
    return Unauthorized(
        f"{reason} Tokens are made at {absolute('/account')}.",
        www_authenticate=WWWAuthenticate("bearer", {"realm": "RSS Network", **challenge}),
    )
