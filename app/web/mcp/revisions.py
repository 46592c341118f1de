"""Which revision of MCP a request speaks.

Up to 2025-11-25, a client agrees on one with `initialize` and then names it in a header. From 2026-07-28
there is no handshake: each request names it in `params._meta`, and its headers must mirror its body.
"""

import base64
import re

from werkzeug.datastructures import Headers

from app.protocol.fields import quoted
from app.web.mcp.messages import Call, Code, RpcError

MODERN = ("2026-07-28",)
HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
SUPPORTED = (*MODERN, *HANDSHAKE)

_BEFORE_THE_HEADER = "2025-03-26"  # also the one revision that has batches
_VERSION_HEADER = "MCP-Protocol-Version"
_VERSION = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_ENCODED = re.compile(r"=\?base64\?(.*)\?=")


def allows_batches(headers: Headers) -> bool:
    return headers.get(_VERSION_HEADER, _BEFORE_THE_HEADER) == _BEFORE_THE_HEADER


def revision_of(call: Call, headers: Headers) -> str:
    meta = call.params.get("_meta")
    meta = meta if isinstance(meta, dict) else {}
    if _VERSION in meta:
        # First, so that a client that contradicts itself is told that, and does not try other versions.
        _must_mirror(_VERSION_HEADER, headers.get(_VERSION_HEADER), meta[_VERSION])
    revision = headers.get(_VERSION_HEADER, _BEFORE_THE_HEADER)
    if revision not in SUPPORTED:
        data = {"supported": SUPPORTED, "requested": revision}
        raise RpcError(Code.UNSUPPORTED_VERSION, "Unsupported protocol version", data=data)
    if revision in MODERN and call.id is not None:
        if _VERSION not in meta or not isinstance(meta.get(_CAPABILITIES), dict):
            raise RpcError(
                Code.INVALID_PARAMS, f'params._meta needs "{_VERSION}" and the object "{_CAPABILITIES}".'
            )
        _must_mirror("Mcp-Method", headers.get("Mcp-Method"), call.method)
        if call.method == "tools/call" and call.params.get("name") is not None:
            _must_mirror("Mcp-Name", _decoded(headers.get("Mcp-Name")), call.params["name"])
    return revision


def _must_mirror(name: str, header: str | None, in_body: object) -> None:
    """A gateway may have let the request through on its headers alone."""
    if header is None or header != in_body:
        raise RpcError(Code.HEADER_MISMATCH, f"The {name} header must match the body's {quoted(in_body)}.")


def _decoded(header: str | None) -> str | None:
    encoded = _ENCODED.fullmatch(header or "")
    try:
        return base64.b64decode(encoded[1], validate=True).decode() if encoded else header
    except ValueError:
        return None
