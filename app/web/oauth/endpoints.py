"""What an OAuth client calls by itself. None of these reads a cookie."""

from typing import TYPE_CHECKING

from flask import Blueprint, Response, abort, request

from app.web.sessions import csrf
from app.web.throttle import Limit, caller_network, spend

if TYPE_CHECKING:
    from app.web.oauth.server import Server

blueprint = Blueprint("oauth", __name__, url_prefix="/oauth")
csrf.exempt(blueprint)


@blueprint.post("/register")
def register() -> Response:
    spend(Limit.CLIENT_REGISTRATIONS, caller_network())
    return _server().create_endpoint_response("client_registration")


@blueprint.post("/token")
def token() -> Response:
    _require_form()
    return _server().create_token_response()


@blueprint.post("/revoke")
def revoke() -> Response:
    _require_form()
    return _server().create_endpoint_response("revocation")


def _require_form() -> None:
    if not request.form:
        abort(400, "Send the parameters in the body, as application/x-www-form-urlencoded.")


def _server() -> "Server":
    from app.web.oauth.server import SERVER  # only now: Authlib loads a cryptography library, which is slow

    return SERVER
