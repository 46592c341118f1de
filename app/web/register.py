"""Joining the network: the nudge, the guided form, and a server's status page."""

import json

from flask import Blueprint, Response, abort, jsonify, make_response, render_template, request

from app.directory.browse.servers import find_server, public_warnings, troubled_feeds
from app.directory.registration.nudge import RegistrationError
from app.directory.states import State
from app.protocol.fields import VERSION, present
from app.protocol.names import BadServerNameError, dns_name, server_name
from app.protocol.times import timestamp
from app.web.bodies import parse_json, read_body
from app.web.context import hub, reads
from app.web.errors import error_response
from app.web.headers import public_page
from app.web.outbound import limited_check, limited_nudge
from app.web.parameters import field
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
        server=answer.server, status=answer.status, reason=answer.reason, warnings=answer.warnings or None
    )
    return make_response(jsonify(version=VERSION, **fields), 202 if answer.status == State.PENDING else 200)


@blueprint.get("/register")
def start() -> Response:
    typed = request.args.get("server", "").strip()
    return _form(typed) if typed else public_page(make_response(render_template("register/start.html")))


@blueprint.post("/register")
def submit() -> Response:
    return _form(field("server"), field("step"))


@blueprint.get("/status/<name>.html")
def status(name: str) -> Response:
    server = find_server(reads(), dns_name(name) or "")
    if server is None:
        abort(404, "No such server has registered here, or its application was withdrawn.")
    return make_response(
        render_template(
            "register/status.html",
            server=server,
            warnings=public_warnings(reads(), server),
            feeds=troubled_feeds(reads(), server),
        )
    )


def _form(typed: str, step: str = "") -> Response:
    try:
        name = server_name(typed.removeprefix("http://"))
    except BadServerNameError:
        problem = "Type the host name alone, such as reader.example.org: no port, path or IP address."
        return make_response(render_template("register/start.html", typed=typed[:300], problem=problem), 400)
    record = {"version": VERSION, "server": name, "listed": True, "sharesUrl": f"https://{name}"}
    shown = {"name": name, "record": json.dumps(record | {"requestedAt": timestamp(hub().now())}, indent=2)}
    if step == "register":
        try:
            return make_response(render_template("register/done.html", answer=limited_nudge(name)))
        except RegistrationError as error:
            return make_response(render_template("register/steps.html", errors=error.problems, **shown), 422)
    checkup = limited_check(name) if step == "check" else None
    return make_response(
        render_template("register/steps.html", checkup=checkup, errors=checkup and checkup.errors, **shown)
    )
