"""The JSON that the OAuth routes take and give. Authlib reads the requests, and answers a registration."""

from typing import Annotated, Literal

from app.protocol.json_types import Address, Count, Shape, about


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
