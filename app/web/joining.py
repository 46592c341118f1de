"""The operator's three paths: joining, updating and leaving. Only the nudge at their end is a POST."""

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

from app.directory.browse.servers import find_server, listing_version, public_warnings
from app.directory.registration.nudge import RegistrationError
from app.directory.states import State
from app.protocol.names import BadServerNameError, server_name
from app.protocol.times import timestamp
from app.publishing import recipes
from app.publishing.documents import encoded, record_document
from app.publishing.kinds import KINDS
from app.publishing.starter import Answers, starter_file
from app.web.context import hub, reads
from app.web.headers import public_page
from app.web.outbound import limited_check, limited_nudge
from app.web.parameters import choice, field
from app.web.sessions import csrf

PATHS = ("join", "update", "leave")
BY_HAND = "hand"

blueprint = Blueprint("joining", __name__, url_prefix="/register")
blueprint.context_processor(lambda: {"kinds": KINDS, "recipes": recipes, "BY_HAND": BY_HAND})
# Anyone may nudge any server, with no session, so a forged request gains nothing.
csrf.exempt(blueprint)


@blueprint.get("")
def join() -> ResponseReturnValue:
    runs = choice("runs", (*KINDS, BY_HAND), "")
    if not _typed():
        return public_page(_ask("join"))
    name = _name("join")
    server = find_server(reads(), name)
    if not runs and server and server.state in (State.LISTED, State.PENDING):
        return redirect(url_for(".path", path="update", server=name))
    if runs in KINDS:
        file = starter_file(Answers(name, runs, hub().settings.base_url))
        return render_template("register/with_command.html", name=name, server=server, runs=runs, file=file)
    record = record_document(name, server.shares_url if server else f"https://{name}", timestamp(hub().now()))
    return render_template("register/by_hand.html", name=name, server=server, record=encoded(record).decode())


@blueprint.get("/<any(update, leave):path>")
def path(path: str) -> ResponseReturnValue:
    if not _typed():
        return public_page(_ask(path))
    name = _name(path)
    server = find_server(reads(), name)
    farewell = encoded(record_document(name, None, None, listed=False)).decode()
    return render_template(f"register/{path}.html", name=name, server=server, record=farewell)


@blueprint.get("/check")
def check() -> Response:
    path = choice("path", PATHS, "join")
    name = _name(path)
    response = make_response(
        render_template("register/check.html", name=name, path=path, checkup=limited_check(name))
    )
    response.headers["Cache-Control"] = "private, no-cache"  # Back may show it again without another read
    return response


@blueprint.post("")
def submit() -> ResponseReturnValue:
    path = field("path") if field("path") in PATHS else "join"
    name = _name(path)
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


@blueprint.get("/done")
def done() -> str:
    name = _name("join")
    server = find_server(reads(), name)
    return render_template(
        "register/done.html",
        name=name,
        server=server,
        version=server and listing_version(reads(), server),
        warnings=server and public_warnings(reads(), server),
    )


def _typed() -> str:
    return (field("server") or request.args.get("server", "")).strip()


def _name(path: str) -> str:
    try:
        return server_name(_typed().removeprefix("http://"))
    except BadServerNameError:
        abort(
            _ask(path, "Type the host name alone, such as reader.example.org: no port, path or IP address.")
        )


def _ask(path: str, problem: str | None = None) -> Response:
    shown = {"typed": _typed()[:300], "runs": choice("runs", (*KINDS, BY_HAND), ""), "problem": problem}
    return make_response(render_template("register/start.html", path=path, **shown), 400 if problem else 200)
