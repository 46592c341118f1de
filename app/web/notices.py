"""What a form's answer leaves in the cookie, for the page that it redirects to."""

from collections.abc import Sequence
from typing import NamedTuple

from flask import flash, session

_MOST_NAMED = 8  # a cookie holds 4 KB


class Offer(NamedTuple):
    """A button in a notice, which sends a form with no fields."""

    label: str
    action: str


def tell(message: str, category: str = "message", offer: Offer | None = None) -> None:
    flash({"text": message, **offer._asdict()} if offer else message, category)  # type: ignore[arg-type]


def named(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    rest = len(names) - _MOST_NAMED
    *first, last = [*names[:_MOST_NAMED], f"{rest:,} more"] if rest > 1 else names
    return f"{', '.join(first)} and {last}" if first else last


def show_once(kind: str, **values: str) -> None:
    """For a new secret, of which the hub keeps only a hash."""
    session[f"shown_{kind}"] = values


def take_shown(kind: str) -> dict[str, str] | None:
    values: dict[str, str] | None = session.pop(f"shown_{kind}", None)
    return values
