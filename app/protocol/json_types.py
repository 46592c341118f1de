"""The base class of every JSON shape, the types of its fields, and the protocol's timestamp format."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from app.protocol.article_key import KEY_PATTERN


class Shape(msgspec.Struct, rename="camel", omit_defaults=True):
    """One definition gives the JSON, the OpenAPI component and the MCP schema.

    A field with a default is optional, and is left out while it has that value. The JSON keeps the order of
    the fields, except that those of a `kw_only` class come after all others. A docstring is published.
    """


def about(description: str) -> Meta:
    return Meta(description=description)


def schema_only(**rules: object) -> Meta:
    """JSON Schema rules that are published but not checked, so that whatever is stored can be read."""
    return Meta(extra_json_schema=rules)


UNDOCUMENTED = schema_only(undocumented=True)  # the field is left out of every schema

Count = Annotated[int, schema_only(minimum=0)]
Positive = Annotated[int, Meta(ge=1)]
NonEmpty = Annotated[str, Meta(min_length=1)]
# Not the "uri" format: browsers' spelling keeps characters, such as "|", that RFC 3986 forbids.
Address = Annotated[str, schema_only(pattern="^https?://")]
Timestamp = Annotated[str, schema_only(format="date-time")]
ArticleKey = Annotated[
    str,
    about("The same for every copy of an article's address."),
    schema_only(pattern=f"^{KEY_PATTERN.pattern}$"),
]


def timestamp(moment: datetime) -> str:
    """UTC to the millisecond, as in 2026-10-12T00:00:00.000Z."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=msgspec.to_builtins)


def fields_of(source: object, shape: type[Shape]) -> dict[str, Any]:
    """The attributes of `source` that are fields of `shape`."""
    return {name: getattr(source, name) for name in shape.__struct_fields__}
