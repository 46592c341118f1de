"""Reading query and form values. Nonsense gets a sane default."""

from collections.abc import Collection

from flask import abort, request
from werkzeug.routing import IntegerConverter


class IdConverter(IntegerConverter):
    """Only numbers that fit the database's integers."""

    regex = "[0-9]{1,18}"


def refuse_nul() -> None:
    """PostgreSQL cannot compare text that holds one, and nothing of ours does."""
    if "\0" in request.path or any("\0" in value for values in request.args.listvalues() for value in values):
        abort(400, "The address holds a NUL character.")


def choice(name: str, allowed: Collection[str], default: str) -> str:
    value = request.args.get(name, default)
    return value if value in allowed else default


def whole_number(text: str | None) -> int | None:
    return int(text) if text and text.isascii() and text.isdigit() and len(text) <= 18 else None


def page_number(name: str = "page") -> int:
    return whole_number(request.args.get(name)) or 1


def field(name: str) -> str:
    return request.form.get(name, "").replace("\0", "")


def local_path(text: str | None, default: str) -> str:
    """A place to go back to, if it is on this site."""
    if not text or not text.isprintable() or "\\" in text:
        return default
    return text if text.startswith("/") and not text.startswith("//") else default
