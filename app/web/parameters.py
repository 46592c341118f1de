"""Reading query and form values, with defaults for invalid ones."""

from collections.abc import Collection

from flask import abort, request
from werkzeug.routing import IntegerConverter


class IdConverter(IntegerConverter):
    """Matches only numbers that fit the database's integers."""

    regex = "[0-9]{1,18}"


def refuse_nul() -> None:
    """Refuse a NUL in the URL: PostgreSQL cannot compare text with one, and no stored text has one."""
    if "\0" in request.path or any("\0" in value for values in request.args.listvalues() for value in values):
        abort(400, "The address holds a NUL character.")


def choice(name: str, allowed: Collection[str], default: str) -> str:
    """A query parameter if it is one of `allowed`, else the default."""
    value = request.args.get(name, default)
    return value if value in allowed else default


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) <= 18 else None


def page_number(name: str = "page") -> int:
    return whole_number(request.args.get(name)) or 1


def field(name: str) -> str:
    """A form field with any NULs removed, or "" if it is missing."""
    return request.form.get(name, "").replace("\0", "")


def local_path(text: str | None, default: str) -> str:
    """`text` if it is a path on this site, and so safe to redirect to, else the default."""
    if not text or not text.isprintable() or "\\" in text:
        return default
    return text if text.startswith("/") and not text.startswith("//") else default
