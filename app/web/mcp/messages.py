"""JSON-RPC 2.0 messages, as MCP narrows them: ids are strings or integers, and params are objects."""

from dataclasses import dataclass
from enum import IntEnum

from app.protocol.fields import JsonObject, present

RequestId = str | int


class Code(IntEnum):
    PARSE_ERROR = -32700
    INVALID_REQUEST = -32600
    METHOD_NOT_FOUND = -32601
    INVALID_PARAMS = -32602
    BATCH_FULL = -32000
    HEADER_MISMATCH = -32020
    UNSUPPORTED_VERSION = -32022


class RpcError(Exception):
    """The HTTP status is 400 for a malformed message, and 200 when a sound one merely failed."""

    def __init__(self, code: Code, message: str, status: int = 400, data: JsonObject | None = None) -> None:
        super().__init__(message)
        self.code, self.status, self.data = code, status, data

    def reply_to(self, message: object) -> JsonObject:
        error = present(code=int(self.code), message=str(self), data=self.data)
        # Plain JSON-RPC gives an unreadable message the id null, which MCP's schemas reject.
        return present(jsonrpc="2.0", id=_id_of(message), error=error)


@dataclass(frozen=True)
class Call:
    id: RequestId | None  # a notification has none
    method: str
    params: JsonObject

    def reply(self, result: JsonObject) -> JsonObject:
        return {"jsonrpc": "2.0", "id": self.id, "result": result}


def read_call(message: object) -> Call:
    if not isinstance(message, dict) or message.get("jsonrpc") != "2.0":
        raise RpcError(Code.INVALID_REQUEST, 'A message is a JSON object with "jsonrpc": "2.0".')
    if not isinstance(message.get("method"), str):
        raise RpcError(Code.INVALID_REQUEST, '"method" must be a string. This server asks clients nothing.')
    if "id" in message and _id_of(message) is None:
        raise RpcError(Code.INVALID_REQUEST, '"id" must be a string or an integer.')
    if not isinstance(message.get("params"), dict | None):
        raise RpcError(Code.INVALID_REQUEST, '"params" must be an object.')
    return Call(_id_of(message), message["method"], message.get("params") or {})


def _id_of(message: object) -> RequestId | None:
    found = message.get("id") if isinstance(message, dict) else None
    return found if type(found) in (str, int) else None
