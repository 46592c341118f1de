"""OAuth's scopes, the JSON of its routes, and the discovery documents that lead from a 401 to consent.

Authlib parses the requests and writes the registration response, so those Shapes are only documentation.
"""

from typing import Annotated, Literal

from flask import Blueprint, Response

from app.protocol.json_types import Address, Count, Shape, about
from app.web.context import absolute, hub
from app.web.headers import CONSENT_PATH, same_for_everyone
from app.web.operations import document, json_response

READ, WRITE = "feeds:read", "feeds:write"  # the scopes; writing includes reading
SHARE = "shares:write"
RESOURCE_PATH = "/me/mcp"
# Not served at the bare well-known path, which would cover /open/mcp too.
RESOURCE_METADATA_PATH = f"/.well-known/oauth-protected-resource{RESOURCE_PATH}"
SERVER_METADATA_PATH = "/.well-known/oauth-authorization-server"
AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]
GRANT_TYPES = ["authorization_code", "refresh_token"]

blueprint = Blueprint("oauth_discovery", __name__)


def scope_of(read_only: bool, can_share: bool = False) -> str:
    return " ".join([READ, *[WRITE] * (not read_only), *[SHARE] * can_share])


def may_share(scope: str | None) -> bool:
    """Whether the person may add the right to share. Few apps know to ask for it, so only one that asks
    just to read is not offered it.
    """
    return SHARE in (scope or "").split() or not asks_only_to_read(scope)


def asks_only_to_read(scope: str | None) -> bool:
    """Whether a scope names reading but not writing. Naming neither asks for both.

    Other scopes, such as offline_access, are ignored (RFC 6749, section 3.3).
    """
    return {READ, WRITE}.intersection((scope or "").split()) == {READ}


class ResourceMetadata(Shape, rename=None):
    """RFC 9728."""

    resource: Address
    resource_name: str
    authorization_servers: list[Address]
    scopes_supported: list[str]
    bearer_methods_supported: list[str]


class ServerMetadata(Shape, rename=None):
    """RFC 8414."""

    issuer: Address
    authorization_endpoint: Address
    token_endpoint: Address
    registration_endpoint: Address
    revocation_endpoint: Address
    scopes_supported: list[str]
    response_types_supported: list[str]
    response_modes_supported: list[str]
    grant_types_supported: list[str]
    code_challenge_methods_supported: list[str]
    token_endpoint_auth_methods_supported: list[str]
    revocation_endpoint_auth_methods_supported: list[str]
    client_id_metadata_document_supported: bool
    authorization_response_iss_parameter_supported: bool


class ClientRequest(Shape, rename=None):
    redirect_uris: Annotated[
        list[str], about("Those kept: https, http on loopback, and an app's own scheme.")
    ]
    client_name: str | None = None
    token_endpoint_auth_method: Annotated[str, about("With none, the client gets no secret.")] | None = None


class RegisteredClient(ClientRequest, kw_only=True):
    client_id: str
    client_id_issued_at: Count
    client_secret: str | None = None
    client_secret_expires_at: Count | None = None
    grant_types: list[str]
    response_types: list[str]


class ClientCredentials(Shape, rename=None):
    client_id: str | None = None
    client_secret: str | None = None


class TokenRequest(ClientCredentials, kw_only=True):
    grant_type: Literal["authorization_code", "refresh_token"]
    code: str | None = None
    code_verifier: str | None = None
    redirect_uri: str | None = None
    refresh_token: str | None = None
    resource: Address | None = None
    scope: str | None = None


class TokenResponse(Shape, rename=None):
    token_type: Literal["Bearer"]
    access_token: str
    expires_in: Count
    refresh_token: Annotated[str, about("Using it again after a minute ends the grant.")]
    scope: str


class RevocationRequest(ClientCredentials, kw_only=True):
    token: str


@blueprint.get(RESOURCE_METADATA_PATH)
@document("getResourceMetadata", ResourceMetadata, "OAuth")
def resource_metadata() -> Response:
    """Who issues tokens for /me/mcp (RFC 9728)."""
    metadata = ResourceMetadata(
        resource=absolute(RESOURCE_PATH),
        resource_name=hub().settings.site_name,
        authorization_servers=[hub().settings.base_url],
        scopes_supported=[READ, WRITE, SHARE],
        bearer_methods_supported=["header"],
    )
    return same_for_everyone(json_response(metadata))


@blueprint.get(SERVER_METADATA_PATH)
@document("getServerMetadata", ServerMetadata, "OAuth")
def server_metadata() -> Response:
    """The authorization server's endpoints (RFC 8414)."""
    metadata = ServerMetadata(
        issuer=hub().settings.base_url,
        authorization_endpoint=absolute(CONSENT_PATH),
        token_endpoint=absolute("/oauth/token"),
        registration_endpoint=absolute("/oauth/register"),
        revocation_endpoint=absolute("/oauth/revoke"),
        scopes_supported=[READ, WRITE, SHARE],
        response_types_supported=["code"],
        response_modes_supported=["query"],
        grant_types_supported=GRANT_TYPES,
        code_challenge_methods_supported=["S256"],
        token_endpoint_auth_methods_supported=AUTH_METHODS,
        revocation_endpoint_auth_methods_supported=AUTH_METHODS,
        client_id_metadata_document_supported=True,
        authorization_response_iss_parameter_supported=True,
    )
    return same_for_everyone(json_response(metadata))
