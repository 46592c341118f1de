"""Short ways to write OpenAPI operations."""

from collections.abc import Callable
from typing import Annotated, TypedDict

from app.protocol.fields import JsonObject, present
from app.web.api.directory_schemas import Versioned
from app.web.api.signatures import Argument, arguments_of
from app.web.schema_parts import Positive, Schema, about, schema_of


class Error(TypedDict):
    error: Annotated[str, about("A code that programs can rely on.")]
    reason: Annotated[str, about("The cause, for people.")]


class ProtocolError(Versioned, Error):
    pass


TOKEN: list[JsonObject] = [{"token": []}]
NEEDS_TOKEN = {401: "`unauthorized`: the token is missing, unknown or revoked."}
NEEDS_WRITE = {403: "`insufficient_scope`: the token can only read."}
RATE_LIMITED = {429: "`rate_limited`: try again after Retry-After."}

_UNAVAILABLE = {503: "`unavailable`: the database is not answering, and nothing was changed."}
_RETRY = {
    "Retry-After": {"required": True, "schema": schema_of(Annotated[Positive, about("Seconds to wait.")])}
}
_HEADERS = {401: {"WWW-Authenticate": {"required": True, "schema": schema_of(str)}}, 429: _RETRY, 503: _RETRY}


def operation(
    name: str,
    summary: str,
    answers: dict[int, JsonObject],
    failures: dict[int, str],
    error: type,
    **more: object,
) -> JsonObject:
    responses = answers | {
        status: answer(meaning, error, headers=_HEADERS.get(status))
        for status, meaning in (failures | _UNAVAILABLE).items()
    }
    in_order = {str(status): responses[status] for status in sorted(responses)}
    return present(operationId=name, summary=summary, **more, responses=in_order)


def answer(
    meaning: str, shape: object, media_type: str = "application/json", headers: JsonObject | None = None
) -> JsonObject:
    return present(description=meaning, headers=headers, content={media_type: {"schema": schema_of(shape)}})


def body(schema: Schema, media_type: str = "application/json") -> JsonObject:
    return {"required": True, "content": {media_type: {"schema": schema}}}


def parameter(name: str, argument: Argument, place: str = "query") -> JsonObject:
    schema = dict(argument.schema)
    description = schema.pop("description")
    return {
        "name": name,
        "in": place,
        "description": description,
        "required": argument.required,
        "schema": schema.get("anyOf", [schema])[0],  # where a number will do too, an address has only text
    }


def query_of(action: Callable[..., object]) -> list[JsonObject]:
    return [parameter(name, argument) for name, argument in arguments_of(action).items()]
