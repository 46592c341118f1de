"""Public pages for signed-in visitors: the cached anonymous page, with its personal parts filled in.

A template leaves a slot with `personal("macro", ...)`, which names a macro of `parts/personal.html`. The rest
of the page is only ever rendered by a request with no cookie, so it cannot hold anything private.
"""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import NamedTuple

from flask import current_app, g, get_flashed_messages, get_template_attribute, make_response, request
from flask.typing import ResponseReturnValue
from markupsafe import Markup

from app.timeline.subscriptions import followed_feeds_of, followed_people, is_following
from app.web.context import reads
from app.web.parameters import field
from app.web.sessions import has_cookie, signed_in

# Environ keys. The cache reads a page's outline from the first, and puts a lookup function in the second.
OUTLINE, FIND_OUTLINE = "rssnetwork.outline", "rssnetwork.find_outline"

_PLACEHOLDER = re.compile(rb"<!--slot (\d+)-->")
_SLOT_OVERHEAD_BYTES = 400


class Visitor:
    """What the personal macros know about the visitor. Each fact is queried at most once per request."""

    def __init__(self) -> None:
        self.user = signed_in()
        self._people: set[str] | None = None
        self._followed_feeds: dict[int, Container[str]] = {}

    @cached_property
    def address(self) -> str:
        return here()

    @cached_property
    def csrf_fields(self) -> Markup:
        return Markup(get_template_attribute("parts/forms.html", "csrf")())

    def follows_any(self, server: str, handle: str) -> bool:
        """Whether the visitor follows any of a person's feeds."""
        # Before Python 3.12, cached_property would run this query under one lock for all visitors.
        if self._people is None:
            self._people = followed_people(reads(), self.user.id) if self.user else set()
        return f"{handle}@{server}" in self._people

    def follows_whole(self, server: str, handle: str) -> bool:
        """Whether the visitor follows the person, and not only single feeds of theirs."""
        return self.user is not None and is_following(reads(), self.user.id, f"{handle}@{server}")

    def followed_feeds(self, person_id: int) -> Container[str]:
        """The URLs of a person's feeds that the visitor follows."""
        if self.user and person_id not in self._followed_feeds:
            self._followed_feeds[person_id] = followed_feeds_of(reads(), self.user.id, person_id)
        return self._followed_feeds.get(person_id, ())


def visitor() -> Visitor:
    current: Visitor = g.get("visitor") or g.setdefault("visitor", Visitor())
    return current


def here() -> str:
    """The local URL of the page being shown. A fragment sets `g.part_of` to the page that it belongs to."""
    own = request.full_path.removesuffix("?") if request.method == "GET" else field("next")
    return str(g.get("part_of", own))


class Slot(NamedTuple):
    macro: str
    arguments: tuple[str | int, ...]  # plain values, since they outlive the request


@dataclass(frozen=True)
class Outline:
    """A page as its public text and its slots, in order."""

    parts: list[bytes | Slot]

    @property
    def size(self) -> int:
        return sum(
            len(part) if isinstance(part, bytes) else len(ascii(part)) + _SLOT_OVERHEAD_BYTES
            for part in self.parts
        )

    def fill(self) -> bytes:
        render = _renderer()
        return b"".join(part if isinstance(part, bytes) else render(part).encode() for part in self.parts)


def personal(macro: str, *arguments: str | int) -> Markup:
    """Render a personal macro, or leave a placeholder for it while an outline is being built."""
    slot, slots = Slot(macro, arguments), g.get("slots")
    if slots is None:
        return _renderer()(slot)
    slots.append(slot)
    return Markup(f"<!--slot {len(slots) - 1}-->")


def shared_page(view: Callable[..., ResponseReturnValue]) -> Callable[..., ResponseReturnValue]:
    """Decorate a view whose page is the same for everyone outside its slots."""

    @wraps(view)
    def serve(**arguments: str) -> ResponseReturnValue:
        if has_cookie():
            find = request.environ.get(FIND_OUTLINE)
            outline = find() if find and not get_flashed_messages() else None
            return outline.fill() if outline else view(**arguments)
        g.slots = []
        try:
            response = make_response(view(**arguments))
        finally:
            slots = g.pop("slots")
        pieces = _PLACEHOLDER.split(response.get_data())
        outline = Outline([slots[int(piece)] if index % 2 else piece for index, piece in enumerate(pieces)])
        request.environ[OUTLINE] = outline
        response.set_data(outline.fill())
        return response

    return serve


def _renderer() -> Callable[[Slot], Markup]:
    macros, current = current_app.jinja_env.get_template("parts/personal.html").module, visitor()
    return lambda slot: getattr(macros, slot.macro)(current, *slot.arguments)
