"""The types that every shape is made of, and the JSON Schema that msgspec derives from a type.

A shape is a TypedDict. It is a plain dict when built, so describing an answer costs nothing to send it.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from app.protocol.article_key import KEY_PATTERN
from app.protocol.fields import JsonObject

Schema = JsonObject

Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
NonEmpty = Annotated[str, Meta(min_length=1)]
# Not the "uri" format: browsers' spelling keeps characters, such as "|", that RFC 3986 forbids.
Address = Annotated[str, Meta(pattern="^https?://")]
Moment = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
ArticleKey = Annotated[
    str,
    Meta(description="The same for every copy of an article's address.", pattern=f"^{KEY_PATTERN.pattern}$"),
]


def about(description: str) -> Meta:
    return Meta(description=description)


def schema_of(shape: object) -> Schema:
    """With nothing left to $ref, which not every MCP client follows. Each TypedDict keeps its title."""
    [schema], named = msgspec.json.schema_components([shape], ref_template="{name}")
    inlined: Schema = _inlined(schema, named)
    return inlined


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
