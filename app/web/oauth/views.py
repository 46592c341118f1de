"""The OAuth routes: the consent page, and the endpoints that a client calls, which read no cookie."""

from typing import TYPE_CHECKING

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue

from app.accounts.oauth_clients import MAX_METADATA_BYTES
from app.web.headers import CONSENT_PATH
from app.web.oauth import metadata
from app.web.operations import RATE_LIMITED, Body, ResponseSpec, operation
from app.web.rate_limits import Limit, caller_network, hit
from app.web.sessions import csrf, require_account

if TYPE_CHECKING:
    from app.web.oauth.server import OAuthServer

_FORM = "application/x-www-form-urlencoded"
_UNKNOWN_CLIENT = {401: "`invalid_client`: the client is unknown or has expired, or its secret is wrong."}

blueprint = Blueprint("oauth", __name__, url_prefix="/oauth")
csrf.exempt(blueprint)

# Signing in comes first, so only an account can make the hub fetch a client's metadata document.
consent_blueprint = Blueprint("consent", __name__)
consent_blueprint.before_request(require_account)


@consent_blueprint.route(CONSENT_PATH, methods=["GET", "POST"])
def consent() -> ResponseReturnValue:
    from app.web.oauth.server import authorize  # imported late, as in `_server`

    return authorize()


@blueprint.post("/register")
@operation(
    "registerClient",
    "OAuth",
    ResponseSpec("What was registered.", metadata.RegisteredClient, 201),
    body=Body(metadata.ClientRequest),
    errors={
        400: "`invalid_redirect_uri` or `invalid_client_metadata`.",
        413: f"`too_large`: the body is over {MAX_METADATA_BYTES >> 10} KB.",
        **RATE_LIMITED,
    },
)
def register() -> Response:
    """Register a client (RFC 7591)."""
    hit(Limit.CLIENT_REGISTRATIONS, caller_network())
    return _server().create_endpoint_response("client_registration")


@blueprint.post("/token")
@operation(
    "exchangeToken",
    "OAuth",
    ResponseSpec("New tokens.", metadata.TokenResponse),
    body=Body(metadata.TokenRequest, _FORM),
    errors={
        400: "`invalid_request`, `invalid_grant`, `invalid_target` or `unsupported_grant_type`.",
        **_UNKNOWN_CLIENT,
        **RATE_LIMITED,
    },
)
def token() -> Response:
    """Spend a code or a refresh token."""
    _require_form()
    return _server().create_token_response()


@blueprint.post("/revoke")
@operation(
    "revokeToken",
    "OAuth",
    ResponseSpec("The token no longer works, if it ever did.", dict),
    body=Body(metadata.RevocationRequest, _FORM),
    errors={400: "`invalid_request`; or `invalid_grant`: the token is another client's.", **_UNKNOWN_CLIENT},
)
def revoke() -> Response:
    """End a token's grant (RFC 7009)."""
    _require_form()
    return _server().create_endpoint_response("revocation")


def _require_form() -> None:
    if not request.form:
        abort(400, f"Send the parameters in the body, as {_FORM}.")


def _server() -> "OAuthServer":
    from app.web.oauth.server import SERVER  # imported late: Authlib loads cryptography, which is slow

    return SERVER
