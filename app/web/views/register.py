"""Registration: the nudge API, a server's status page, and the operator's pages to join, update or leave.

On the operator's pages, only the final nudge is a POST.
"""

from typing import Annotated

from flask import (
    Blueprint,
    Response,
    abort,
    flash,
    make_response,
    redirect,
    render_template,
    request,
    url_for,
)
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import TooManyRequests

from app.directory.browse.servers import failing_feeds, find_server, public_warnings
from app.directory.registration.nudge import RegistrationError
from app.directory.shapes import Reason, ServerName
from app.directory.state_machine import State
from app.models.directory import Server
from app.protocol.fields import VERSION, Version
from app.protocol.json_types import Shape, Timestamp, about, schema_only, timestamp
from app.protocol.urls import BadServerNameError, directory_name, server_name
from app.publisher import recipes
from app.publisher.documents import encode_document, record_document
from app.publisher.kinds import KINDS
from app.publisher.starter import Answers, starter_file
from app.web.bodies import parse_json, read_body
from app.web.context import hub, reads
from app.web.errors import error_response
from app.web.headers import public_page
from app.web.operations import RATE_LIMITED, Body, ResponseSpec, json_response, operation
from app.web.outbound import limited_check, limited_nudge
from app.web.parameters import choice, field
from app.web.sessions import csrf

PATHS = ("join", "update", "leave")  # what an operator came to do
BY_HAND = "hand"  # the `runs` value of an operator who writes the documents by hand

_MAX_NUDGE_BYTES = 16 * 1024
_OUTCOMES = sorted([*(state.value for state in State if state != State.REJECTED), "withdrawn"])

blueprint = Blueprint("register", __name__)
blueprint.context_processor(lambda: {"kinds": KINDS, "recipes": recipes, "BY_HAND": BY_HAND})
# Anyone may nudge any server, with no session, so a forged request gains nothing.
csrf.exempt(blueprint)


class Nudge(Shape):
    server: ServerName


class Registration(Shape, kw_only=True):
    version: Version
    server: ServerName
    status: Annotated[str, schema_only(enum=_OUTCOMES)]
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
    ResponseSpec("The server is listed, delisted, withdrawn or suspended.", Registration),
    ResponseSpec("The application awaits a moderator.", Registration, 202),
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
        result = limited_nudge(server_name(body.get("server")))
    except BadServerNameError as error:
        return error_response(422, "invalid_server", str(error))
    except RegistrationError as error:
        return error_response(422, error.code, str(error))
    registration = Registration(
        version=VERSION,
        server=result.server,
        status=result.status,
        reason=result.reason,
        warnings=result.warnings or None,
        next_crawl_at=timestamp(result.next_crawl_at) if result.next_crawl_at else None,
        shares_updated_at=result.shares_updated_at,
    )
    return json_response(registration, 202 if result.status == State.PENDING else 200)


@blueprint.get("/status/<name>.html")
def status(name: str) -> ResponseReturnValue:
    server = _registered_server(name)
    if server.local:  # it is never read, so there is nothing to report
        return redirect(f"/servers/{server.name}")
    return render_template(
        "register/status.html",
        server=server,
        warnings=public_warnings(reads(), server),
        feeds=failing_feeds(reads(), server),
    )


@blueprint.get("/status/<name>")
def bare_status(name: str) -> ResponseReturnValue:
    return redirect(f"/status/{_registered_server(name).name}.html", 301)


@blueprint.get("/register")
def join() -> ResponseReturnValue:
    runs = choice("runs", (*KINDS, BY_HAND), "")
    if not _typed_server():
        return public_page(_start_page("join"))
    name = _valid_server_name("join")
    server = find_server(reads(), name)
    if not runs and server and server.state in (State.LISTED, State.PENDING):
        return redirect(url_for(".path", path="update", server=name))
    if runs in KINDS:
        file = starter_file(Answers(name, runs, hub().settings.base_url))
        return render_template("register/with_command.html", name=name, server=server, runs=runs, file=file)
    record = record_document(name, server.shares_url if server else f"https://{name}", timestamp(hub().now()))
    return render_template(
        "register/by_hand.html", name=name, server=server, record=encode_document(record).decode()
    )


@blueprint.get("/register/<any(update, leave):path>")
def path(path: str) -> ResponseReturnValue:
    if not _typed_server():
        return public_page(_start_page(path))
    name = _valid_server_name(path)
    server = find_server(reads(), name)
    record = encode_document(record_document(name, None, None, listed=False)).decode()
    return render_template(f"register/{path}.html", name=name, server=server, record=record)


@blueprint.get("/register/check")
def check() -> Response:
    path = choice("path", PATHS, "join")
    name = _valid_server_name(path)
    response = make_response(
        render_template(
            "register/check.html", name=name, path=path, check=limited_check(name, path == "leave")
        )
    )
    response.headers["Cache-Control"] = "private, no-cache"  # Back may show it again without another read
    return response


@blueprint.post("/register")
def submit() -> ResponseReturnValue:
    path = field("path") if field("path") in PATHS else "join"
    name = _valid_server_name(path)
    if field("step") not in ("check", "register"):
        return redirect(url_for(".join", server=name), 303)
    if field("step") == "register":
        try:
            limited_nudge(name, path == "leave" if field("path") else None)
            return redirect(url_for(".done", server=name), 303)
        except RegistrationError:
            pass  # the check lists the same problems
        except TooManyRequests as error:
            flash(f"Nothing was changed. {error.description}", "problem")
    return redirect(url_for(".check", server=name, path=path), 303)


@blueprint.get("/register/done")
def done() -> str:
    name = _valid_server_name("join")
    server = find_server(reads(), name)
    return render_template(
        "register/done.html",
        name=name,
        server=server,
        warnings=server and public_warnings(reads(), server),
    )


def _registered_server(name: str) -> Server:
    found = find_server(reads(), directory_name(name) or "")
    return found or abort(404, "No such server has registered here, or its application was withdrawn.")


def _typed_server() -> str:
    return (field("server") or request.args.get("server", "")).strip()


def _valid_server_name(path: str) -> str:
    """The typed server name. If it is invalid, abort with the start page and the problem."""
    try:
        return server_name(_typed_server().removeprefix("http://"))
    except BadServerNameError:
        abort(
            _start_page(
                path, "Type the host name alone, such as reader.example.org: no port, path or IP address."
            )
        )


def _start_page(path: str, problem: str | None = None) -> Response:
    shown = {
        "typed": _typed_server()[:300],
        "runs": choice("runs", (*KINDS, BY_HAND), ""),
        "problem": problem,
    }
    return make_response(render_template("register/start.html", path=path, **shown), 400 if problem else 200)
