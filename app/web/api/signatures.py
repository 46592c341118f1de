"""A function's signature as the one description of what a route or a tool takes and gives."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Union, get_args, get_origin

import msgspec

from app.web.schema_parts import Schema, schema_of

ACCOUNT = "user_id"  # comes from the token, never from the caller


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


@cache
def arguments_of(function: Callable[..., object]) -> dict[str, Argument]:
    return {
        name: Argument(_without_none(each.annotation), each.default is each.empty, each.default)
        for name, each in inspect.signature(function).parameters.items()
        if name != ACCOUNT
    }


@cache
def needs_account(function: Callable[..., object]) -> bool:
    return ACCOUNT in inspect.signature(function).parameters


def input_schema(function: Callable[..., object]) -> Schema:
    arguments = arguments_of(function)
    required = [name for name, argument in arguments.items() if argument.required]
    properties = {name: argument.schema for name, argument in arguments.items()}
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def result_of(function: Callable[..., object]) -> object:
    return inspect.signature(function).return_annotation


def _without_none(kind: Any) -> Any:
    """To a caller, `X | None` is an X that may be left out."""
    return get_args(kind)[0] if get_origin(kind) is Union else kind
