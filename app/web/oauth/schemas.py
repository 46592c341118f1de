"""The JSON that the OAuth routes take and give."""

from typing import Annotated, Literal, NotRequired, TypedDict

from app.web.schema_parts import Address, Count, about


class ResourceMetadata(TypedDict):
    """RFC 9728."""

    resource: Address
    resource_name: str
    authorization_servers: list[Address]
    scopes_supported: list[str]
    bearer_methods_supported: list[str]


class ServerMetadata(TypedDict):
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


class ClientRequest(TypedDict):
    redirect_uris: Annotated[
        list[str], about("Those kept: https, http on loopback, and an app's own scheme.")
    ]
    client_name: NotRequired[str]
    token_endpoint_auth_method: NotRequired[Annotated[str, about("With none, the client gets no secret.")]]


class RegisteredClient(ClientRequest):
    client_id: str
    client_id_issued_at: Count
    client_secret: NotRequired[str]
    client_secret_expires_at: NotRequired[Count]
    grant_types: list[str]
    response_types: list[str]


class ClientCredentials(TypedDict, total=False):
    client_id: str
    client_secret: str


class TokenRequest(ClientCredentials):
    grant_type: Literal["authorization_code", "refresh_token"]
    code: NotRequired[str]
    code_verifier: NotRequired[str]
    redirect_uri: NotRequired[str]
    refresh_token: NotRequired[str]
    resource: NotRequired[Address]
    scope: NotRequired[str]


class TokenResponse(TypedDict):
    token_type: Literal["Bearer"]
    access_token: str
    expires_in: Count
    refresh_token: Annotated[str, about("Using it again after a minute ends the grant.")]
    scope: str


class RevocationRequest(ClientCredentials):
    token: str


class OAuthError(TypedDict):
    error: str
    error_description: NotRequired[str]
