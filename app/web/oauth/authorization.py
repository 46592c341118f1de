"""An authorization request: checking it, putting it to the person, and sending their answer back."""

from authlib.oauth2.rfc6749 import InsecureTransportError, OAuth2Error
from flask import abort, render_template, request
from flask.typing import ResponseReturnValue

from app.accounts.client_documents import document_host, fetch_client
from app.accounts.client_metadata import ClientError, is_local, is_registered, return_host
from app.accounts.clients import find_client
from app.accounts.passwords import AccountError
from app.models.accounts import OAuthClient
from app.protocol.fields import quoted
from app.web.context import hub, reads
from app.web.oauth.clients import Client
from app.web.oauth.grants import Owner
from app.web.oauth.scopes import asks_only_to_read
from app.web.oauth.server import SERVER
from app.web.parameters import field
from app.web.sessions import account
from app.web.throttle import Limit, spend, waiting_on

MAX_STATE_BYTES = 8000  # escaped in a redirect, it must fit the proxy_buffer_size of deploy/nginx.conf

_PARAMETERS = (
    "response_type",
    "client_id",
    "redirect_uri",
    "scope",
    "state",
    "code_challenge",
    "code_challenge_method",
    "resource",
)


def authorize() -> ResponseReturnValue:
    client = _client()
    redirect_uri = request.values.get("redirect_uri") or Client(client).get_default_redirect_uri()
    if not redirect_uri:
        abort(400, "The app has registered several addresses, so its request must name one as redirect_uri.")
    if len(request.values.get("state", "").encode()) > MAX_STATE_BYTES:
        abort(400, f"The app’s state is over {MAX_STATE_BYTES:,} bytes.")
    if not is_registered(redirect_uri, client.redirect_uris):
        abort(400, f"The app’s redirect_uri, {quoted(redirect_uri)}, is not one that it has registered.")
    owner = Owner(account().id, read_only=field("rights") != "write")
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
        return render_template("account/not_connected.html", reason=reason, back=back, host=host), 400


def _client() -> OAuthClient:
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
    spend(Limit.CLIENT_DOCUMENTS, account().id)
    try:
        with waiting_on("feeds", host):
            return fetch_client(hub(), client_id)
    except ClientError as error:
        abort(400, str(error))


def _consent_page(client: OAuthClient, redirect_uri: str, problem: str | None = None) -> str:
    return render_template(
        "account/consent.html",
        name=client.name,
        described_by=document_host(client.id),
        host=return_host(redirect_uri),
        is_local=is_local(redirect_uri),
        only_reads=asks_only_to_read(request.values.get("scope")),
        asked={name: request.values.get(name) for name in _PARAMETERS},
        problem=problem,
    )
