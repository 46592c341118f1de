"""The code flow, refreshing and revocation. Authlib checks each request, and app.accounts keeps the state."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from authlib.oauth2.rfc6749 import (
    AuthorizationCodeGrant,
    AuthorizationCodeMixin,
    InvalidGrantError,
    OAuth2Error,
    OAuth2Request,
    RefreshTokenGrant,
    TokenMixin,
)
from authlib.oauth2.rfc7009 import RevocationEndpoint
from authlib.oauth2.rfc7636 import CodeChallenge
from flask import request as http_request
from msgspec.structs import asdict

from app.accounts.grants import (
    ACCESS_LIFETIME,
    REFRESH_PREFIX,
    Consent,
    create_grant,
    grant_of_code,
    grant_of_token,
    is_spent,
    issue_tokens,
    revoke_grant,
)
from app.models.accounts import OAuthGrant
from app.protocol.fields import JsonObject
from app.protocol.urls import serialise
from app.web.context import absolute, hub, reads
from app.web.oauth.clients import Client
from app.web.oauth.discovery import AUTH_METHODS, RESOURCE_PATH
from app.web.oauth.schemas import TokenResponse
from app.web.oauth.scopes import asks_only_to_read, scope_of
from app.web.throttle import Limit, spend


class Owner(NamedTuple):
    """An account, with the rights that it chooses to give."""

    user_id: int
    read_only: bool = True


Request = OAuth2Request[Client, Owner]


class InvalidTargetError(OAuth2Error):
    error = "invalid_target"


@dataclass
class Grant(AuthorizationCodeMixin, TokenMixin):
    stored: OAuthGrant

    @property
    def owner(self) -> Owner:
        return Owner(self.stored.user_id, self.stored.read_only)

    def get_redirect_uri(self) -> str:
        """The one that the token request must name. Empty if it need not, and does not."""
        is_implied = self.stored.client.redirect_uris == [self.stored.redirect_uri]
        return "" if is_implied and not http_request.form.get("redirect_uri") else self.stored.redirect_uri

    def get_scope(self) -> str:
        return scope_of(self.stored.read_only)

    def check_client(self, client: Client) -> bool:
        return self.stored.client_id == client.stored.id


class S256Only(CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD = ["S256"]  # noqa: RUF012 (Authlib's own is no ClassVar)

    def is_code_challenge_required(self, request: Request) -> bool:
        return True

    def get_authorization_code_challenge(self, authorization_code: Grant) -> str:
        return authorization_code.stored.code_challenge

    def get_authorization_code_challenge_method(self, authorization_code: Grant) -> str:
        return "S256"


class CodeFlow(AuthorizationCodeGrant[Client, Owner, Grant]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS

    def validate_requested_scope(self) -> None:
        _check_resource(self.request, absolute(RESOURCE_PATH))

    def save_authorization_code(self, code: str, request: Request) -> None:
        consent = Consent(
            client_id=request.client.get_client_id(),
            redirect_uri=request.payload.redirect_uri or request.client.get_default_redirect_uri(),
            resource=absolute(RESOURCE_PATH),
            code_challenge=request.payload.data["code_challenge"],
            read_only=request.user.read_only or asks_only_to_read(request.scope),
        )
        create_grant(hub(), request.user.user_id, consent, code)

    def query_authorization_code(self, code: str, client: Client) -> Grant:
        """A spent code too. It ends its grant only with the verifier, so a browser's history cannot."""
        found = grant_of_code(reads(), code, hub().now())
        if found is None or not Grant(found).check_client(client):
            raise InvalidGrantError("The code is unknown, has expired, or is another client's.")
        return Grant(found)

    def authenticate_user(self, authorization_code: Grant) -> Owner:
        return authorization_code.owner

    def generate_token(self, *_: Any, **__: Any) -> JsonObject:
        return _exchange(self.request, self.request.authorization_code, None)

    def delete_authorization_code(self, authorization_code: Grant) -> None:
        """It was spent in the transaction that made the tokens."""


class Refresh(RefreshTokenGrant[Client, Owner, Grant]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS

    def authenticate_refresh_token(self, refresh_token: str) -> Grant:
        found = grant_of_token(reads(), refresh_token, hub().now())
        if found is None or not refresh_token.startswith(REFRESH_PREFIX):
            raise InvalidGrantError("The refresh token is unknown, has expired, or was revoked.")
        return Grant(found)

    def _validate_token_scope(self, token: Grant) -> None:
        """A client may repeat the scope that it first asked for. It gets no more than it was granted."""

    def authenticate_user(self, refresh_token: Grant) -> Owner:
        return refresh_token.owner

    def generate_token(self, *_: Any, **__: Any) -> JsonObject:
        return _exchange(self.request, self.request.refresh_token, self.request.form["refresh_token"])

    def revoke_old_credential(self, refresh_token: Grant) -> None:
        """It was spent in the transaction that made the tokens."""


class Revocation(RevocationEndpoint[Client, Owner, Grant]):
    """Either kind of token ends the whole grant (RFC 7009, section 2.1)."""

    CLIENT_AUTH_METHODS = AUTH_METHODS

    def query_token(self, token_string: str, token_type_hint: str) -> Grant | None:
        found = grant_of_token(reads(), token_string, hub().now())
        return Grant(found) if found else None

    def revoke_token(self, token: Grant, request: Request) -> None:
        revoke_grant(hub(), token.stored.user_id, token.stored.id)


def _exchange(request: Request, grant: Grant, refresh_token: str | None) -> JsonObject:
    if grant.stored.resource != absolute(RESOURCE_PATH):
        raise InvalidGrantError("The hub has moved since this was granted. Connect again.")
    _check_resource(request, grant.stored.resource)
    # Not for a spent one, or a thief could hide a reuse by using up the limit.
    if not is_spent(grant.stored, refresh_token, hub().now()):
        spend(Limit.TOKEN_EXCHANGES, grant.stored.id)
    tokens = issue_tokens(hub(), grant.stored.id, refresh_token, asks_only_to_read(request.payload.scope))
    if tokens is None:
        spent = "refresh token" if refresh_token else "code"
        raise InvalidGrantError(f"The {spent} was used before, so its grant has ended. Connect again.")
    response = TokenResponse(
        token_type="Bearer",
        access_token=tokens.access,
        expires_in=int(ACCESS_LIFETIME.total_seconds()),
        refresh_token=tokens.refresh,
        scope=scope_of(tokens.read_only),
    )
    return asdict(response)


def _check_resource(request: Request, resource: str) -> None:
    """RFC 8707. Clients from before MCP's 2025-06-18 revision name none, and there is only one."""
    for asked in filter(None, request.payload.datalist.get("resource", ())):
        if (serialise(asked) or "").removesuffix("/") != resource:
            raise InvalidTargetError(f"The only resource here is {resource}.")
