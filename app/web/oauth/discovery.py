"""The two documents that lead a client from a 401 to the consent page."""

from flask import Blueprint, Response

from app.web.context import absolute, hub
from app.web.headers import CONSENT_PATH, same_for_everyone
from app.web.oauth.schemas import ResourceMetadata, ServerMetadata
from app.web.oauth.scopes import READ, WRITE
from app.web.operations import document, json_response

RESOURCE_PATH = "/me/mcp"
# Not also at the bare well-known path, which would speak for /open/mcp too.
RESOURCE_METADATA_PATH = f"/.well-known/oauth-protected-resource{RESOURCE_PATH}"
SERVER_METADATA_PATH = "/.well-known/oauth-authorization-server"
AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]
GRANT_TYPES = ["authorization_code", "refresh_token"]

blueprint = Blueprint("oauth_discovery", __name__)


@blueprint.get(RESOURCE_METADATA_PATH)
@document("getResourceMetadata", ResourceMetadata, "OAuth")
def resource_metadata() -> Response:
    """Who issues tokens for /me/mcp (RFC 9728)."""
    metadata = ResourceMetadata(
        resource=absolute(RESOURCE_PATH),
        resource_name=hub().settings.site_name,
        authorization_servers=[hub().settings.base_url],
        scopes_supported=[READ, WRITE],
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
        scopes_supported=[READ, WRITE],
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
