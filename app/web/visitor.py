"""What the personal parts of a page know about whoever is looking. Each fact is worked out once."""

from collections.abc import Container
from functools import cached_property

from flask import g, get_template_attribute, request
from markupsafe import Markup

from app.reading.followed import followed_feeds_of, followed_people, is_following
from app.web.context import reads
from app.web.parameters import field
from app.web.sessions import signed_in


class Visitor:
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
        """Whether they follow any of a person's feeds."""
        # Before Python 3.12, cached_property would run this query under one lock for all visitors.
        if self._people is None:
            self._people = followed_people(reads(), self.user.id) if self.user else set()
        return f"{handle}@{server}" in self._people

    def follows_whole(self, server: str, handle: str) -> bool:
        return self.user is not None and is_following(reads(), self.user.id, f"{handle}@{server}")

    def followed_feeds(self, person_id: int) -> Container[str]:
        """The addresses of those of a person's feeds that they follow."""
        if self.user and person_id not in self._followed_feeds:
            self._followed_feeds[person_id] = followed_feeds_of(reads(), self.user.id, person_id)
        return self._followed_feeds.get(person_id, ())


def visitor() -> Visitor:
    known: Visitor = g.get("visitor") or g.setdefault("visitor", Visitor())
    return known


def here() -> str:
    """The address of the page that is being shown. A fragment names the page that it is part of."""
    own = request.full_path.removesuffix("?") if request.method == "GET" else field("next")
    return str(g.get("part_of", own))
