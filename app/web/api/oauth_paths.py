"""The OpenAPI description of the OAuth routes that programs call."""

from app.accounts.client_metadata import MAX_METADATA_BYTES
from app.protocol.fields import JsonObject
from app.web.api.directory_paths import document
from app.web.api.operations import RATE_LIMITED, answer, body, operation
from app.web.oauth import schemas
from app.web.oauth.discovery import RESOURCE_METADATA_PATH, SERVER_METADATA_PATH
from app.web.schema_parts import schema_of

_FORM = "application/x-www-form-urlencoded"
_UNKNOWN_CLIENT = {401: "`invalid_client`: the client is unknown or has expired, or its secret is wrong."}


def _post(
    name: str, summary: str, takes: JsonObject, answers: dict[int, JsonObject], failures: dict[int, str]
) -> JsonObject:
    return {
        "post": operation(
            name, summary, answers, failures, schemas.OAuthError, tags=["OAuth"], requestBody=takes
        )
    }


PATHS = {
    RESOURCE_METADATA_PATH: document(
        "getResourceMetadata",
        "Who issues tokens for /me/mcp (RFC 9728)",
        schemas.ResourceMetadata,
        tag="OAuth",
    ),
    SERVER_METADATA_PATH: document(
        "getServerMetadata",
        "The authorization server's endpoints (RFC 8414)",
        schemas.ServerMetadata,
        tag="OAuth",
    ),
    "/oauth/register": _post(
        "registerClient",
        "Register a client (RFC 7591)",
        body(schema_of(schemas.ClientRequest)),
        {201: answer("What was registered.", schemas.RegisteredClient)},
        {
            400: "`invalid_redirect_uri` or `invalid_client_metadata`.",
            413: f"`too_large`: the body is over {MAX_METADATA_BYTES >> 10} KB.",
        }
        | RATE_LIMITED,
    ),
    "/oauth/token": _post(
        "exchangeToken",
        "Spend a code or a refresh token",
        body(schema_of(schemas.TokenRequest), _FORM),
        {200: answer("New tokens.", schemas.TokenResponse)},
        {400: "`invalid_request`, `invalid_grant`, `invalid_target` or `unsupported_grant_type`."}
        | _UNKNOWN_CLIENT
        | RATE_LIMITED,
    ),
    "/oauth/revoke": _post(
        "revokeToken",
        "End a token's grant (RFC 7009)",
        body(schema_of(schemas.RevocationRequest), _FORM),
        {200: answer("The token no longer works, if it ever did.", dict)},
        {400: "`invalid_request`; or `invalid_grant`: the token is another client's."} | _UNKNOWN_CLIENT,
    ),
}
