"""The nudge, and a server's status page."""

from typing import Annotated

from flask import Blueprint, Response, abort, redirect, render_template
from flask.typing import ResponseReturnValue

from app.directory.browse.servers import find_server, listing_version, public_warnings, troubled_feeds
from app.directory.registration.nudge import RegistrationError
from app.directory.shapes import Reason, ServerName
from app.directory.states import State
from app.models.directory import Server
from app.protocol.fields import VERSION, Version
from app.protocol.json_types import Shape, Timestamp, about, promised
from app.protocol.names import BadServerNameError, dns_name, server_name
from app.protocol.times import timestamp
from app.web.bodies import parse_json, read_body
from app.web.context import reads
from app.web.errors import error_response
from app.web.operations import RATE_LIMITED, Answer, Body, json_response, operation
from app.web.outbound import limited_nudge
from app.web.sessions import csrf

_MAX_NUDGE_BYTES = 16 * 1024
_OUTCOMES = sorted([*(state.value for state in State if state != State.REJECTED), "withdrawn"])

blueprint = Blueprint("register", __name__)
# Anyone may nudge any server, with no session, so a forged request gains nothing.
csrf.exempt(blueprint)


class Nudge(Shape):
    server: ServerName


class Registration(Shape, kw_only=True):
    version: Version
    server: ServerName
    status: Annotated[str, promised(enum=_OUTCOMES)]
    reason: Reason | None = None
    warnings: Annotated[
        list[str] | None, about("Each entry that was dropped, and each field that was clipped.")
    ] = None
    next_crawl_at: Annotated[Timestamp | None, about("When a listed server's feeds will next be read.")] = (
        None
    )
    shares_updated_at: Annotated[
        str | None, about("The `updatedAt` in a listed server's shares.json, as the hub just read it.")
    ] = None


@blueprint.post("/api/register")
@operation(
    "nudge",
    "Registration",
    Answer("The server is listed, delisted, withdrawn or suspended.", Registration),
    Answer("The application awaits a moderator.", Registration, 202),
    body=Body(Nudge),
    errors={
        400: "`bad_request`: the body is not a JSON object.",
        413: "`too_large`: the body is far longer than a host name needs.",
        422: "`invalid_server`, `invalid_documents`, `rejected` or `blocked`. Nothing was changed.",
        **RATE_LIMITED,
    },
)
def nudge() -> Response:
    """Have the hub read a server's record again.

    Anyone may nudge, so only what the server's domain publishes changes anything.
    """
    try:
        body = parse_json(read_body(_MAX_NUDGE_BYTES))
    except ValueError:
        body = None
    if not isinstance(body, dict):
        abort(400, 'Send a JSON object, such as {"server": "reader.example.org"}.')
    try:
        answer = limited_nudge(server_name(body.get("server")))
    except BadServerNameError as error:
        return error_response(422, "invalid_server", str(error))
    except RegistrationError as error:
        return error_response(422, error.code, str(error))
    registration = Registration(
        version=VERSION,
        server=answer.server,
        status=answer.status,
        reason=answer.reason,
        warnings=answer.warnings or None,
        next_crawl_at=timestamp(answer.next_crawl_at) if answer.next_crawl_at else None,
        shares_updated_at=answer.shares_updated_at,
    )
    return json_response(registration, 202 if answer.status == State.PENDING else 200)


@blueprint.get("/status/<name>.html")
def status(name: str) -> str:
    server = _registered(name)
    return render_template(
        "register/status.html",
        server=server,
        version=listing_version(reads(), server),
        warnings=public_warnings(reads(), server),
        feeds=troubled_feeds(reads(), server),
    )


@blueprint.get("/status/<name>")
def bare_status(name: str) -> ResponseReturnValue:
    return redirect(f"/status/{_registered(name).name}.html", 301)


def _registered(name: str) -> Server:
    found = find_server(reads(), dns_name(name) or "")
    return found or abort(404, "No such server has registered here, or its application was withdrawn.")
