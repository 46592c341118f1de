"""Declarations for JSON routes and MCP tools, and the JSON Schema that is derived from their types."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, wraps
from typing import Any, Union, get_args, get_origin

import msgspec
from flask import Response, jsonify
from flask.typing import ResponseReturnValue

from app.feeds.errors import ErrorCode, FeedError
from app.protocol.fields import JsonObject, quoted
from app.protocol.json_types import Shape

Schema = JsonObject
View = Callable[..., ResponseReturnValue | Shape]

JSON = "application/json"
ACCOUNT = "user_id"  # an argument that comes from the token, never from the caller
RATE_LIMITED = {429: "`rate_limited`: try again after Retry-After."}
_MAX_PROBLEMS = 5


@dataclass(frozen=True)
class Argument:
    """A route's or tool's parameter: its annotated type and its default."""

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
        except (msgspec.ValidationError, UnicodeEncodeError):  # the latter for a lone surrogate
            return False
        return True


@dataclass(frozen=True)
class Body:
    shape: object  # a type, or a function whose arguments are the body's fields
    media_type: str = JSON


@dataclass(frozen=True)
class ResponseSpec:
    """One documented response of a route."""

    description: str
    shape: object = None  # None for a response with no content
    status: int = 200
    media_type: str = JSON
    has_etag: bool = False


@dataclass(frozen=True)
class Operation:
    """What /openapi.json says about a route."""

    id: str
    tag: str
    responses: Sequence[ResponseSpec]
    errors: Mapping[int, str] = field(default_factory=dict)
    query: Mapping[str, Argument] = field(default_factory=dict)
    body: Body | None = None
    security: list[JsonObject] | None = None


def operation(
    id: str, tag: str, *responses: ResponseSpec, **fields: Any
) -> Callable[[View], Callable[..., ResponseReturnValue]]:
    """List a view in /openapi.json, and send a Shape that it returns as JSON.

    `fields` are further fields of Operation. The view's docstring gives the summary and the description, and
    its signature gives the path parameters.
    """

    def decorate(view: View) -> Callable[..., ResponseReturnValue]:
        @wraps(view)
        def respond(**arguments: object) -> ResponseReturnValue:
            result = view(**arguments)
            return json_response(result) if isinstance(result, Shape) else result

        respond.operation = Operation(id, tag, responses, **fields)  # type: ignore[attr-defined]
        return respond

    return decorate


def document(
    id: str, shape: object, tag: str = "Directory", media_type: str = JSON, **fields: Any
) -> Callable[[View], Callable[..., ResponseReturnValue]]:
    """`operation`, for a view whose response is publicly cacheable and has an ETag."""
    whole = ResponseSpec("The document.", shape, 200, media_type, has_etag=True)
    unchanged = ResponseSpec("It has not changed since the ETag in If-None-Match.", status=304)
    return operation(id, tag, whole, unchanged, **fields)


def json_response(shape: Shape, status: int = 200) -> Response:
    response = jsonify(msgspec.to_builtins(shape))
    response.status_code = status
    return response


@cache
def arguments_of(function: Callable[..., object]) -> dict[str, Argument]:
    """The parameters of a function that a caller supplies, by name."""
    return {
        name: Argument(_without_none(each.annotation), each.default is each.empty, each.default)
        for name, each in inspect.signature(function).parameters.items()
        if name != ACCOUNT
    }


def check_arguments(given: JsonObject, known: dict[str, Argument]) -> JsonObject:
    """Return the cleaned arguments, or raise with a message that lets the caller correct the call."""
    # Models often send null for what they mean to leave out, and 5.0 is an integer to JSON Schema.
    arguments = {
        name: int(value) if isinstance(value, float) and value.is_integer() else value
        for name, value in given.items()
        if value is not None
    }
    problems = [f'"{name}" is required.' for name in known if known[name].required and name not in arguments]
    for name, value in arguments.items():
        if name not in known:
            problems.append(
                f"{quoted(name)} is not an argument; this tool takes {', '.join(known) or 'none'}."
            )
        elif not known[name].accepts(value):
            problems.append(
                f'"{name}" is {quoted(value)}; it must be {_describe_valid(value, known[name].schema)}.'
            )
    if problems:
        raise FeedError(ErrorCode.BAD_REQUEST, " ".join(problems[:_MAX_PROBLEMS]))
    return arguments


def _describe_valid(refused: object, schema: Schema) -> str:
    """Describe a valid value, since msgspec's messages name Python types."""
    if "anyOf" in schema:
        return ", or ".join(_describe_valid(refused, choice) for choice in schema["anyOf"])
    if "enum" in schema:
        return f"one of {', '.join(schema['enum'])}"
    if schema["type"] == "integer":
        least, most = schema["minimum"], schema.get("maximum")
        return f"a whole number from {least} to {most}" if most else f"a whole number, {least} or more"
    if schema["type"] == "boolean":
        return "true or false"
    if schema["type"] == "array":
        return f"a list of {schema['items']['type']}s"
    if not isinstance(refused, str):
        return "a string"
    return f"{schema['maxLength']:,} characters at most" if refused else "a string that is not empty"


def input_schema(function: Callable[..., object]) -> Schema:
    arguments = arguments_of(function)
    required = [name for name, argument in arguments.items() if argument.required]
    properties = {name: argument.schema for name, argument in arguments.items()}
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def result_of(function: Callable[..., object]) -> Any:
    return inspect.signature(function).return_annotation


def schema_of(shape: object) -> Schema:
    """A type's JSON Schema with every $ref inlined, since not all MCP clients follow them.

    Each Shape keeps its title.
    """
    [schema], components = msgspec.json.schema_components([shape], ref_template="{name}")
    for component in components.values():
        if "properties" in component:
            fields = {
                name: _when_present(field_schema) for name, field_schema in component["properties"].items()
            }
            component["properties"] = {
                name: field_schema
                for name, field_schema in fields.items()
                if "undocumented" not in field_schema
            }
    inlined: Schema = _inlined(schema, components)
    return inlined


def _when_present(schema: Schema) -> Schema:
    """Drop an optional field's default and null from its schema: the field is left out instead."""
    if "default" not in schema:
        return schema
    del schema["default"]
    [kind] = (choice for choice in schema.pop("anyOf", [{}]) if choice != {"type": "null"})
    return {**kind, **schema}


def _inlined(part: Any, components: dict[str, Schema]) -> Any:
    if isinstance(part, list):
        return [_inlined(each, components) for each in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        part = components[part["$ref"]] | {key: value for key, value in part.items() if key != "$ref"}
    if "enum" in part:  # some models' function calling refuses a choice that has no type
        part = {"type": "string" if isinstance(part["enum"][0], str) else "integer"} | part
        part.pop("title", None)  # an Enum's, which would make it a component
    return {key: _inlined(value, components) for key, value in part.items()}


def _without_none(kind: Any) -> Any:
    """Turn `X | None` into X, which to a caller is an X that may be left out."""
    return get_args(kind)[0] if get_origin(kind) is Union else kind
