"""Short ways to write JSON Schema. A schema with a title becomes a component of the OpenAPI document."""

from collections.abc import Iterable

from app.protocol.article_key import KEY_PATTERN
from app.protocol.fields import JsonObject, present

Schema = JsonObject


def text(description: str | None = None, **rules: object) -> Schema:
    return present(type="string", description=description, **rules)


def number(description: str | None = None, minimum: int = 0, **rules: object) -> Schema:
    return present(type="integer", description=description, minimum=minimum, **rules)


def one_of(words: Iterable[str], description: str | None = None, **rules: object) -> Schema:
    return text(description, enum=[str(word) for word in words], **rules)


def list_of(item: Schema, description: str | None = None, **rules: object) -> Schema:
    return present(type="array", description=description, items=item, **rules)


def record(fields: dict[str, Schema], title: str | None = None, description: str | None = None) -> Schema:
    """A name that ends in "?" is optional."""
    return present(
        title=title,
        type="object",
        description=description,
        properties={name.removesuffix("?"): schema for name, schema in fields.items()},
        required=[name for name in fields if not name.endswith("?")] or None,
    )


def address(description: str | None = None) -> Schema:
    # Not the "uri" format: browsers' spelling keeps characters, such as "|", that RFC 3986 forbids.
    return text(description, pattern="^https?://")


def moment(description: str | None = None) -> Schema:
    return text(description, format="date-time")


ARTICLE_KEY = text("The same for every copy of an article's address.", pattern=f"^{KEY_PATTERN.pattern}$")
