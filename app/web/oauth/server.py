"""The authorization server: registration (RFC 7591), consent, the code flow, refreshing and revocation.

Authlib validates each request through these adapters, and `app.accounts` stores the state.
"""

from dataclasses import dataclass
from hmac import compare_digest
from typing import Any, NamedTuple

from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import (
    AuthorizationCodeGrant,
    AuthorizationCodeMixin,
    ClientMixin,
    InsecureTransportError,
    InvalidClientError,
    InvalidGrantError,
    JsonRequest,
    OAuth2Error,
    OAuth2Request,
    RefreshTokenGrant,
    TokenMixin,
)
from authlib.oauth2.rfc7009 import RevocationEndpoint
from authlib.oauth2.rfc7591 import (
    ClientRegistrationEndpoint,
    InvalidClientMetadataError,
    InvalidRedirectURIError,
)
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oauth2.rfc9207 import IssuerParameter
from flask import abort, render_template, request
from flask.typing import ResponseReturnValue
from msgspec.structs import asdict

from app.accounts.credentials import digest_of
from app.accounts.oauth_clients import (
    MAX_METADATA_BYTES,
    ClientError,
    ClientMetadata,
    RedirectUriError,
    document_host,
    fetch_client,
    find_client,
    is_local,
    is_registered,
    read_metadata,
    return_host,
    save_client,
)
from app.accounts.oauth_grants import (
    ACCESS_LIFETIME,
    REFRESH_PREFIX,
    Consent,
    create_grant,
    grant_of_code,
    grant_of_token,
    is_used_up,
    issue_tokens,
    revoke_grant,
)
from app.accounts.passwords import AccountError
from app.models.accounts import OAuthClient, OAuthGrant
from app.protocol.fields import JsonObject, quoted
from app.protocol.urls import serialise
from app.web.bodies import parse_json, read_body
from app.web.context import absolute, hub, reads
from app.web.oauth.metadata import (
    AUTH_METHODS,
    GRANT_TYPES,
    RESOURCE_PATH,
    TokenResponse,
    asks_only_to_read,
    may_share,
    scope_of,
)
from app.web.parameters import field
from app.web.rate_limits import Limit, hit, waiting_on
from app.web.sessions import account

MAX_STATE_BYTES = 8000  # escaped in a redirect, it must fit the proxy_buffer_size of deploy/nginx.conf

_AUTHORIZE_PARAMETERS = (
    "response_type",
    "client_id",
    "redirect_uri",
    "scope",
    "state",
    "code_challenge",
    "code_challenge_method",
    "resource",
)


@dataclass
class Client(ClientMixin):
    stored: OAuthClient

    def get_client_id(self) -> str:
        return self.stored.id

    def get_default_redirect_uri(self) -> str:
        """Empty if the client has several, so its requests must name one (RFC 6749, section 3.1.2.3)."""
        first, *others = self.stored.redirect_uris
        return "" if others else first

    def get_allowed_scope(self, scope: str | None) -> str:
        return scope_of(asks_only_to_read(scope), may_share(scope))

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        return is_registered(redirect_uri, self.stored.redirect_uris)

    def check_client_secret(self, client_secret: str) -> bool:
        return compare_digest(self.stored.secret_digest or "", digest_of(client_secret))

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == (self.stored.secret_digest is None)

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type in GRANT_TYPES


class Registration(ClientRegistrationEndpoint[Client]):
    def authenticate_token(self, request: JsonRequest) -> bool:
        """Anyone may register. A client can do nothing until an account consents."""
        return True

    def extract_client_metadata(self, request: JsonRequest) -> JsonObject:
        """Return only the fields that the hub stores, validated like a client metadata document."""
        try:
            asked = parse_json(read_body(MAX_METADATA_BYTES))
        except ValueError:
            asked = None
        if not isinstance(asked, dict):
            raise InvalidClientMetadataError("The body must be a JSON object.")
        try:
            metadata = read_metadata(asked)
        except RedirectUriError as error:
            raise InvalidRedirectURIError(str(error)) from error
        except ClientError as error:
            raise InvalidClientMetadataError(str(error)) from error
        method = asked.get("token_endpoint_auth_method") or "client_secret_basic"
        if method not in AUTH_METHODS:
            raise InvalidClientMetadataError(
                f"token_endpoint_auth_method must be one of {', '.join(AUTH_METHODS)}."
            )
        return {
            "client_name": metadata.name,
            "redirect_uris": metadata.redirect_uris,
            "token_endpoint_auth_method": method,
            "grant_types": GRANT_TYPES,
            "response_types": ["code"],
        }

    def save_client(
        self, client_info: JsonObject, client_metadata: JsonObject, request: JsonRequest
    ) -> Client:
        metadata = ClientMetadata(client_metadata["client_name"], client_metadata["redirect_uris"])
        return Client(
            save_client(hub(), client_info["client_id"], metadata, client_info.get("client_secret"))
        )


class Owner(NamedTuple):
    """The resource owner: an account, with the rights that it chooses to grant."""

    user_id: int
    read_only: bool = True
    can_share: bool = False


Request = OAuth2Request[Client, Owner]


class InvalidTargetError(OAuth2Error):
    error = "invalid_target"


@dataclass
class Grant(AuthorizationCodeMixin, TokenMixin):
    stored: OAuthGrant

    @property
    def owner(self) -> Owner:
        return Owner(self.stored.user_id, self.stored.read_only, self.stored.can_share)

    def get_redirect_uri(self) -> str:
        """The URI that the token request must name, or empty if it may omit it and does."""
        is_implied = self.stored.client.redirect_uris == [self.stored.redirect_uri]
        return "" if is_implied and not request.form.get("redirect_uri") else self.stored.redirect_uri

    def get_scope(self) -> str:
        return scope_of(self.stored.read_only, self.stored.can_share)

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
            can_share=request.user.can_share and may_share(request.scope),
        )
        create_grant(hub(), request.user.user_id, consent, code)

    def query_authorization_code(self, code: str, client: Client) -> Grant:
        """Find a code's grant, even if the code was used.

        Reuse ends the grant only with the verifier, so a code from a browser's history cannot end it.
        """
        found = grant_of_code(reads(), code, hub().now())
        if found is None or not Grant(found).check_client(client):
            raise InvalidGrantError("The code is unknown, has expired, or is another client's.")
        return Grant(found)

    def authenticate_user(self, authorization_code: Grant) -> Owner:
        return authorization_code.owner

    def generate_token(self, *_: Any, **__: Any) -> JsonObject:
        return _exchange(self.request, self.request.authorization_code, None)

    def delete_authorization_code(self, authorization_code: Grant) -> None:
        """Nothing to do: it was used up in the transaction that issued the tokens."""


class Refresh(RefreshTokenGrant[Client, Owner, Grant]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTH_METHODS

    def authenticate_refresh_token(self, refresh_token: str) -> Grant:
        found = grant_of_token(reads(), refresh_token, hub().now())
        if found is None or not refresh_token.startswith(REFRESH_PREFIX):
            raise InvalidGrantError("The refresh token is unknown, has expired, or was revoked.")
        return Grant(found)

    def _validate_token_scope(self, token: Grant) -> None:
        """Accept any scope, since a client may repeat its first. It never gets more than was granted."""

    def authenticate_user(self, refresh_token: Grant) -> Owner:
        return refresh_token.owner

    def generate_token(self, *_: Any, **__: Any) -> JsonObject:
        return _exchange(self.request, self.request.refresh_token, self.request.form["refresh_token"])

    def revoke_old_credential(self, refresh_token: Grant) -> None:
        """Nothing to do: it was used up in the transaction that issued the tokens."""


class Revocation(RevocationEndpoint[Client, Owner, Grant]):
    """Either kind of token ends the whole grant (RFC 7009, section 2.1)."""

    CLIENT_AUTH_METHODS = AUTH_METHODS

    def query_token(self, token_string: str, token_type_hint: str) -> Grant | None:
        found = grant_of_token(reads(), token_string, hub().now())
        return Grant(found) if found else None

    def revoke_token(self, token: Grant, request: Request) -> None:
        revoke_grant(hub(), token.stored.user_id, token.stored.id)


class _Issuer(IssuerParameter):
    def get_issuer(self) -> str:
        return hub().settings.base_url


class OAuthServer(AuthorizationServer[Client, Owner]):
    def __init__(self) -> None:
        super().__init__()
        self.register_grant(CodeFlow, [S256Only()])
        self.register_grant(Refresh)
        self.register_endpoint(Registration)
        self.register_endpoint(Revocation)
        self.register_extension(_Issuer())

    def query_client(self, client_id: str) -> Client:
        if found := find_client(reads(), client_id, hub().now()):
            return Client(found)
        # Claude takes a 401 as the sign to register again.
        raise InvalidClientError("The client is unknown or has expired. Register it again.", status_code=401)

    def save_token(self, token: JsonObject, request: Request) -> None:
        """Nothing to do: tokens are stored as they are issued."""


SERVER = OAuthServer()


def authorize() -> ResponseReturnValue:
    """Validate an authorization request. GET shows the consent page, and POST sends the decision back."""
    client = _requesting_client()
    redirect_uri = request.values.get("redirect_uri") or Client(client).get_default_redirect_uri()
    if not redirect_uri:
        abort(400, "The app has registered several addresses, so its request must name one as redirect_uri.")
    if len(request.values.get("state", "").encode()) > MAX_STATE_BYTES:
        abort(400, f"The app’s state is over {MAX_STATE_BYTES:,} bytes.")
    if not is_registered(redirect_uri, client.redirect_uris):
        abort(400, f"The app’s redirect_uri, {quoted(redirect_uri)}, is not one that it has registered.")
    owner = Owner(account().id, read_only=field("rights") != "write", can_share=bool(field("share")))
    try:
        grant = SERVER.get_consent_grant(end_user=owner)
        if request.method != "POST":
            return _consent_page(client, redirect_uri)
        allowed = field("decision") == "allow"
        return SERVER.create_authorization_response(grant=grant, grant_user=owner if allowed else None)
    except AccountError as error:
        return _consent_page(client, redirect_uri, str(error)), 422
    except InsecureTransportError:
        abort(400, "Apps can connect only over https or on loopback, and this hub’s address is neither.")
    except OAuth2Error as error:
        # A link and no redirect: anyone can register an address, and the hub must not forward to it unasked.
        back = SERVER.handle_error_response(None, error).location
        host, reason = return_host(redirect_uri), error.description
        return render_template("oauth/not_connected.html", reason=reason, back=back, host=host), 400


def _exchange(request: Request, grant: Grant, refresh_token: str | None) -> JsonObject:
    """Issue new tokens for a code, or for `refresh_token` if it is given."""
    if grant.stored.resource != absolute(RESOURCE_PATH):
        raise InvalidGrantError("The hub has moved since this was granted. Connect again.")
    _check_resource(request, grant.stored.resource)
    # A reused token is not rate limited, or a thief could hide the reuse by exhausting the limit.
    if not is_used_up(grant.stored, refresh_token, hub().now()):
        hit(Limit.TOKEN_EXCHANGES, grant.stored.id)
    scope = request.payload.scope
    tokens = issue_tokens(hub(), grant.stored.id, refresh_token, asks_only_to_read(scope), may_share(scope))
    if tokens is None:
        credential = "refresh token" if refresh_token else "code"
        raise InvalidGrantError(f"The {credential} was used before, so its grant has ended. Connect again.")
    response = TokenResponse(
        token_type="Bearer",
        access_token=tokens.access,
        expires_in=int(ACCESS_LIFETIME.total_seconds()),
        refresh_token=tokens.refresh,
        scope=scope_of(tokens.read_only, tokens.can_share),
    )
    return asdict(response)


def _check_resource(request: Request, resource: str) -> None:
    """Refuse any other resource (RFC 8707). Naming none is fine, as clients before MCP 2025-06-18 do."""
    for asked in filter(None, request.payload.datalist.get("resource", ())):
        if (serialise(asked) or "").removesuffix("/") != resource:
            raise InvalidTargetError(f"The only resource here is {resource}.")


def _requesting_client() -> OAuthClient:
    """The request's client, fetching its metadata document if the stored one is missing or stale."""
    client_id, now = request.values.get("client_id", ""), hub().now()
    if not client_id:
        abort(400, "The app did not say which it is: its request has no client_id.")
    known, host = find_client(reads(), client_id, now), document_host(client_id)
    if known and (known.fresh_until is None or now < known.fresh_until):
        return known
    if host is None:
        abort(
            400,
            "The app’s client_id is unknown or has expired. Remove this hub from the app, and add it again.",
        )
    hit(Limit.CLIENT_DOCUMENTS, account().id)
    try:
        with waiting_on("feeds", host):
            return fetch_client(hub(), client_id)
    except ClientError as error:
        abort(400, str(error))


def _consent_page(client: OAuthClient, redirect_uri: str, problem: str | None = None) -> str:
    return render_template(
        "oauth/consent.html",
        name=client.name,
        described_by=document_host(client.id),
        host=return_host(redirect_uri),
        is_local=is_local(redirect_uri),
        only_reads=asks_only_to_read(request.values.get("scope")),
        may_share=may_share(request.values.get("scope")),
        asked={name: request.values.get(name) for name in _AUTHORIZE_PARAMETERS},
        problem=problem,
    )
