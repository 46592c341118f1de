"""How a JSON route or an MCP tool describes itself, and the JSON Schema that is derived from its types."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, wraps
from typing import Any, Union, get_args, get_origin

import msgspec
from flask import Response, jsonify
from flask.typing import ResponseReturnValue

from app.protocol.fields import JsonObject
from app.protocol.json_types import Shape

Schema = JsonObject
View = Callable[..., ResponseReturnValue | Shape]

JSON = "application/json"
ACCOUNT = "user_id"  # an argument that comes from the token, never from the caller
RATE_LIMITED = {429: "`rate_limited`: try again after Retry-After."}


@dataclass(frozen=True)
class Argument:
    kind: Any
    required: bool = False
    default: object = None

    @cached_property
    def schema(self) -> Schema:
        schema = schema_of(self.kind)
        if "enum" in schema:  # msgspec sorts them, and day, week, month reads better
            schema["enum"] = list(get_args(get_args(self.kind)[0]))
        return schema if self.required or self.default in (None, "") else schema | {"default": self.default}

    def accepts(self, value: object) -> bool:
        try:
            msgspec.convert(value, self.kind)
        except (msgspec.ValidationError, UnicodeEncodeError):  # the second, for a lone surrogate
            return False
        return True


@dataclass(frozen=True)
class Body:
    shape: object  # a type, or a function whose arguments are the body's fields
    media_type: str = JSON


@dataclass(frozen=True)
class Answer:
    description: str
    shape: object = None  # None for an answer with no content
    status: int = 200
    media_type: str = JSON
    has_etag: bool = False


@dataclass(frozen=True)
class Operation:
    id: str
    tag: str
    answers: Sequence[Answer]
    errors: Mapping[int, str] = field(default_factory=dict)
    query: Mapping[str, Argument] = field(default_factory=dict)
    body: Body | None = None
    security: list[JsonObject] | None = None


def operation(
    id: str, tag: str, *answers: Answer, **more: Any
) -> Callable[[View], Callable[..., ResponseReturnValue]]:
    """Puts a view in /openapi.json, and sends a Shape that it returns as JSON.

    `more` are fields of Operation. The view's docstring gives the summary and the description, and its
    signature the arguments in the path.
    """

    def decorate(view: View) -> Callable[..., ResponseReturnValue]:
        @wraps(view)
        def respond(**arguments: object) -> ResponseReturnValue:
            result = view(**arguments)
            return json_response(result) if isinstance(result, Shape) else result

        respond.operation = Operation(id, tag, answers, **more)  # type: ignore[attr-defined]
        return respond

    return decorate


def document(
    id: str, shape: object, tag: str = "Directory", media_type: str = JSON, **more: Any
) -> Callable[[View], Callable[..., ResponseReturnValue]]:
    """`operation`, for a view whose answer anyone may cache."""
    whole = Answer("The document.", shape, 200, media_type, has_etag=True)
    unchanged = Answer("It has not changed since the ETag in If-None-Match.", status=304)
    return operation(id, tag, whole, unchanged, **more)


def json_response(shape: Shape, status: int = 200) -> Response:
    response = jsonify(msgspec.to_builtins(shape))
    response.status_code = status
    return response


@cache
def arguments_of(function: Callable[..., object]) -> dict[str, Argument]:
    return {
        name: Argument(_without_none(each.annotation), each.default is each.empty, each.default)
        for name, each in inspect.signature(function).parameters.items()
        if name != ACCOUNT
    }


def input_schema(function: Callable[..., object]) -> Schema:
    arguments = arguments_of(function)
    required = [name for name, argument in arguments.items() if argument.required]
    properties = {name: argument.schema for name, argument in arguments.items()}
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def result_of(function: Callable[..., object]) -> Any:
    return inspect.signature(function).return_annotation


def schema_of(shape: object) -> Schema:
    """With nothing left to $ref, which not every MCP client follows. Each Shape keeps its title."""
    [schema], named = msgspec.json.schema_components([shape], ref_template="{name}")
    for component in named.values():
        if "properties" in component:
            fields = {name: _when_present(rules) for name, rules in component["properties"].items()}
            component["properties"] = {
                name: rules for name, rules in fields.items() if "undocumented" not in rules
            }
    inlined: Schema = _inlined(schema, named)
    return inlined


def _when_present(rules: Schema) -> Schema:
    """An optional field is left out, so neither its default nor null is ever sent."""
    if "default" not in rules:
        return rules
    del rules["default"]
    [kind] = (choice for choice in rules.pop("anyOf", [{}]) if choice != {"type": "null"})
    return {**kind, **rules}


def _inlined(part: Any, named: dict[str, Schema]) -> Any:
    if isinstance(part, list):
        return [_inlined(each, named) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        part = named[part["$ref"]] | {key: value for key, value in part.items() if key != "$ref"}
    if "enum" in part:  # some models' function calling refuses a choice that has no type
        part = {"type": "string" if isinstance(part["enum"][0], str) else "integer"} | part
        part.pop("title", None)  # an Enum's, which would make it a component
    return {key: _inlined(value, named) for key, value in part.items()}


def _without_none(kind: Any) -> Any:
    """To a caller, `X | None` is an X that may be left out."""
    return get_args(kind)[0] if get_origin(kind) is Union else kind
