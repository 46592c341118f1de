"""The /open/mcp and /me/mcp routes. Each POST is stateless and gets JSON, so GET and DELETE are 405."""

from typing import Annotated, Any

from flask import Blueprint, Response, abort, json, jsonify, make_response, request

from app.protocol.fields import JsonObject
from app.protocol.json_types import about
from app.timeline.opml import MAX_OPML_BYTES
from app.web.api.bearer import NEEDS_TOKEN, NEEDS_WRITE, TOKEN, bearer_access
from app.web.bodies import MAX_BODY_BYTES, is_large_upload, parse_json, read_body, takes_upload
from app.web.context import absolute, hub
from app.web.headers import is_private_hub
from app.web.mcp.directory_tools import DIRECTORY_TOOLS
from app.web.mcp.feed_tools import ACCOUNT_TOOLS, PREVIEW_TOOL
from app.web.mcp.server import Call, Code, McpServer, RpcError, allows_batches, read_call, revision_of
from app.web.mcp.sharing_tools import SHARING_TOOLS
from app.web.oauth.metadata import READ
from app.web.operations import Body, ResponseSpec, operation
from app.web.sessions import csrf

MAX_OPEN_BYTES = 64 * 1024
MAX_OPEN_FILE_BYTES = 2 * 1024 * 1024  # for the one open tool that takes a file
MAX_ACCOUNT_BYTES = 2 * MAX_OPML_BYTES  # a file grows when it is escaped as JSON
MAX_BATCH = 10
MAX_BATCH_RESPONSE_BYTES = 1024 * 1024
OPEN_TOOLS = (PREVIEW_TOOL, *DIRECTORY_TOOLS)

_JSON = ("application/json", "application/json; charset=utf-8")  # Werkzeug matches parameters too
_Messages = Annotated[JsonObject | list[Any], about("JSON-RPC 2.0, as MCP defines it.")]
_RESPONSES = (
    ResponseSpec("The result, or the method's error.", _Messages),
    ResponseSpec("A notification was accepted.", status=202),
    ResponseSpec("The message, its headers or its protocol version are wrong.", _Messages, 400),
    ResponseSpec("There is no such method. Before revision 2026-07-28, that is a 200.", _Messages, 404),
)
_ERRORS = {
    403: "`forbidden`: the hub's address is private, and the request came from another site's page.",
    406: "`not_acceptable`: Accept rules out JSON.",
    413: "`too_large`: the message is too long.",
    415: "`unsupported_media_type`: Content-Type is not JSON.",
}

blueprint = Blueprint("mcp", __name__)
csrf.exempt(blueprint)


@blueprint.before_request
def refuse_other_sites() -> None:
    """Guard against DNS rebinding, by which another site's page could reach a private hub."""
    if is_private_hub() and request.headers.get("Origin", hub().settings.base_url) != hub().settings.base_url:
        abort(403, "This hub's address is not public, so other sites' pages may not call this endpoint.")


@blueprint.post("/open/mcp")
@takes_upload(MAX_OPEN_FILE_BYTES + 1)
@operation("callOpenMcp", "MCP", *_RESPONSES, body=Body(_Messages), errors=_ERRORS)
def for_anyone() -> Response:
    """MCP tools for previews and the directory."""
    purpose = (
        "Preview any site's feed, and see what people on this network of feed readers are sharing."
        f" Following feeds takes an account, and the server at {absolute('/me/mcp')}."
    )
    return _serve(McpServer("rssnetwork", purpose, OPEN_TOOLS), MAX_OPEN_BYTES, MAX_OPEN_FILE_BYTES)


@blueprint.post("/me/mcp")
@takes_upload(MAX_ACCOUNT_BYTES + 1)
@operation(
    "callAccountMcp",
    "MCP",
    *_RESPONSES,
    body=Body(_Messages),
    errors={**_ERRORS, **NEEDS_TOKEN, 403: f"{_ERRORS[403]} {NEEDS_WRITE[403]}"},
    security=[*TOKEN, {"oauth": [READ]}],
)
def for_an_account() -> Response:
    """MCP tools for your feeds, and the open ones."""
    access = bearer_access()
    purpose = (
        "Read the feeds that this account follows, and see what people on this network are sharing. "
        + (
            "This connection only reads: to follow or unfollow, the person must connect again and allow it."
            if access.read_only
            else "This connection can also follow and unfollow."
        )
        + (" It can share in the person's name." if access.can_share else "")
    )
    tools = (*ACCOUNT_TOOLS, *SHARING_TOOLS, *OPEN_TOOLS)
    return _serve(McpServer("rssnetwork-account", purpose, tools, access), MAX_ACCOUNT_BYTES)


def _serve(server: McpServer, max_bytes: int, max_with_file: int = 0) -> Response:
    if not request.is_json:
        abort(415, 'Send JSON-RPC with "Content-Type: application/json".')
    if request.accept_mimetypes and not request.accept_mimetypes.best_match(_JSON):
        abort(406, "Answers are JSON, so Accept must allow application/json.")
    raw = read_body(max(max_bytes, max_with_file))
    try:
        body, problem = parse_json(raw), None
    except ValueError as error:
        body, problem = None, f"The body is not JSON: {error}."
    if len(raw) > max_bytes and not _is_call_with_file(body):
        abort(413, f"The body can be {max_bytes:,} bytes at most.")
    if problem:
        return _refuse(RpcError(Code.PARSE_ERROR, problem))
    if isinstance(body, list):
        return _serve_batch(server, body)
    return _respond(*_handle(server, body))


def _is_call_with_file(message: object) -> bool:
    try:
        return read_call(message).params.get("name") == "suggest_people"
    except RpcError:
        return False


def _serve_batch(server: McpServer, messages: list[object]) -> Response:
    if not allows_batches(request.headers):
        return _refuse(
            RpcError(Code.INVALID_REQUEST, "This revision has no batches. Send one message a POST.")
        )
    if not 0 < len(messages) <= MAX_BATCH:
        return _refuse(RpcError(Code.INVALID_REQUEST, f"A batch holds 1 to {MAX_BATCH} messages."))
    responses: list[str] = []
    for message in messages:
        if response := _handle(server, message, has_room=sum(map(len, responses)) < MAX_BATCH_RESPONSE_BYTES)[
            0
        ]:
            responses.append(json.dumps(response, separators=(",", ":")))
    if not responses:
        return _respond(None, 202)
    return Response(f"[{','.join(responses)}]", mimetype="application/json")


def _handle(server: McpServer, message: object, has_room: bool = True) -> tuple[JsonObject | None, int]:
    """Run one message. Returns its JSON-RPC response, or None for a notification, and the HTTP status."""
    try:
        call = read_call(message)
        revision = revision_of(call, request.headers)
        if call.id is None:  # the server is stateless, so a notification has nothing to act on
            return None, 202
        if not has_room:
            raise RpcError(
                Code.BATCH_FULL,
                f"This call was not run: the batch's answers have passed {MAX_BATCH_RESPONSE_BYTES >> 20} MB."
                " Send it again by itself.",
            )
        if is_large_upload() and _waits_on_other_hosts(server, call):
            raise RpcError(
                Code.INVALID_REQUEST, f"Send this call in a body of {MAX_BODY_BYTES >> 10} KB at most.", 413
            )
        return call.response(server.handle(call, revision)), 200
    except RpcError as error:
        return error.response_to(message), error.status


def _waits_on_other_hosts(server: McpServer, call: Call) -> bool:
    """Whether a call fetches from other hosts. An import does not: it leaves that to the scheduler."""
    name = call.params.get("name")
    return name != "import_opml" and any(tool.open_world and tool.name == name for tool in server.tools)


def _refuse(error: RpcError) -> Response:
    return _respond(error.response_to(None), error.status)


def _respond(response: JsonObject | None, status: int) -> Response:
    if response:
        return make_response(jsonify(response), status)
    accepted = Response(status=202)
    del accepted.headers["Content-Type"]
    return accepted
