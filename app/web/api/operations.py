"""Short ways to write OpenAPI operations."""

from app.protocol.fields import JsonObject, present
from app.web.api.directory_schemas import VERSIONED
from app.web.api.schema_parts import Schema, number, record, text

_PROBLEM = {"error": text("A code that programs can rely on."), "reason": text("The cause, for people.")}
ERROR = record(_PROBLEM, "Error")
PROTOCOL_ERROR = record(VERSIONED | _PROBLEM, "ProtocolError")

TOKEN: list[JsonObject] = [{"token": []}]
NEEDS_TOKEN = {401: "`unauthorized`: the token is missing, unknown or revoked."}
NEEDS_WRITE = {403: "`insufficient_scope`: the token can only read."}
RATE_LIMITED = {429: "`rate_limited`: try again after Retry-After."}

_UNAVAILABLE = {503: "`unavailable`: the database is not answering, and nothing was changed."}
_RETRY = {"Retry-After": {"required": True, "schema": number("Seconds to wait.", 1)}}
_HEADERS = {401: {"WWW-Authenticate": {"required": True, "schema": text()}}, 429: _RETRY, 503: _RETRY}


def operation(
    name: str,
    summary: str,
    answers: dict[int, JsonObject],
    failures: dict[int, str],
    error: Schema,
    **more: object,
) -> JsonObject:
    responses = answers | {
        status: answer(meaning, error, headers=_HEADERS.get(status))
        for status, meaning in (failures | _UNAVAILABLE).items()
    }
    in_order = {str(status): responses[status] for status in sorted(responses)}
    return present(operationId=name, summary=summary, **more, responses=in_order)


def answer(
    meaning: str, schema: Schema, media_type: str = "application/json", headers: JsonObject | None = None
) -> JsonObject:
    return present(description=meaning, headers=headers, content={media_type: {"schema": schema}})


def body(schema: Schema, media_type: str = "application/json") -> JsonObject:
    return {"required": True, "content": {media_type: {"schema": schema}}}


def parameter(name: str, schema: Schema, place: str = "query") -> JsonObject:
    """A name that ends in "?" is optional."""
    return {
        "name": name.removesuffix("?"),
        "in": place,
        "description": schema["description"],
        "required": not name.endswith("?"),
        "schema": {key: value for key, value in schema.items() if key != "description"},
    }
