"""The nudge, and a server's status page."""

from flask import Blueprint, Response, abort, jsonify, make_response, redirect, render_template
from flask.typing import ResponseReturnValue

from app.directory.browse.servers import find_server, listing_version, public_warnings, troubled_feeds
from app.directory.registration.nudge import RegistrationError
from app.directory.states import State
from app.models.directory import Server
from app.protocol.fields import VERSION, present
from app.protocol.names import BadServerNameError, dns_name, server_name
from app.protocol.times import timestamp
from app.web.bodies import parse_json, read_body
from app.web.context import reads
from app.web.errors import error_response
from app.web.outbound import limited_nudge
from app.web.sessions import csrf

_MAX_NUDGE_BYTES = 16 * 1024

blueprint = Blueprint("register", __name__)
# Anyone may nudge any server, with no session, so a forged request gains nothing.
csrf.exempt(blueprint)


@blueprint.post("/api/register")
def nudge() -> Response:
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
    fields = present(
        server=answer.server,
        status=answer.status,
        reason=answer.reason,
        warnings=answer.warnings or None,
        nextCrawlAt=answer.next_crawl_at and timestamp(answer.next_crawl_at),
        sharesUpdatedAt=answer.shares_updated_at,
    )
    return make_response(jsonify(version=VERSION, **fields), 202 if answer.status == State.PENDING else 200)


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
