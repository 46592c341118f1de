"""Which people and articles may be shown. Every public query filters on the `visible` columns set here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import ColumnElement, select, update
from sqlalchemy.orm import Session

from app.db.base import EPOCH
from app.db.sql import among
from app.directory.dirty import mark_people_dirty
from app.directory.state_machine import State
from app.models.directory import Article, Person, Server
from app.models.moderation import Restriction
from app.protocol.fields import JsonObject
from app.protocol.urls import host_of, with_parents


class TargetKind(StrEnum):
    """What a restriction's target is."""

    PERSON = "person"  # handle@server
    ARTICLE = "article"  # an articleKey
    PUBLISHER = "publisher"  # a domain, whose articles are hidden
    TOPIC = "topic"  # a topic's key
    REMARK = "remark"  # handle@server/articleKey
    BLOCK = "block"  # a domain, whose servers may not register


_HIDING_KINDS = (
    TargetKind.PERSON,
    TargetKind.ARTICLE,
    TargetKind.PUBLISHER,
    TargetKind.TOPIC,
    TargetKind.REMARK,
)
_RESTRICTIONS = select(Restriction.kind, Restriction.target).where(Restriction.kind.in_(_HIDING_KINDS))


class ServerState(NamedTuple):
    """The columns of a server on which visibility depends."""

    name: str
    state: str
    dormant: bool
    local: bool


def is_taken_down(server: Server | ServerState) -> bool:
    """Whether a server is suspended, or listed but dormant."""
    return server.state == State.SUSPENDED or (server.state == State.LISTED and server.dormant)


@dataclass(frozen=True)
class Hidden:
    """The targets that moderators have hidden, by kind."""

    people: frozenset[str]
    articles: frozenset[str]
    publishers: frozenset[str]
    topics: frozenset[str] = frozenset()
    remarks: frozenset[str] = frozenset()

    def covers_person(self, handle: str, server: str) -> bool:
        return f"{handle}@{server}" in self.people

    def withholds(self, server: Server | ServerState, handle: str) -> bool:
        """Whether a person's feeds may not be shown at all, not even as plain web feeds."""
        return is_taken_down(server) or self.covers_person(handle, server.name)

    def shown_remark(self, remark: str | None, address: str, key: str) -> str | None:
        """The remark that `handle@server` made on an article, unless it is hidden."""
        return remark if remark and f"{address}/{key}" not in self.remarks else None

    def shows_article(self, key: str, host: str | None, visible_sharers: int) -> bool:
        return visible_sharers > 0 and not self.covers_article(key, host)

    def public_warnings(
        self, texts: Iterable[str], handle_by_warning: Mapping[str, str | None], server: str
    ) -> list[str]:
        """Filter out the warnings that name a hidden person."""
        return [text for text in texts if not self.covers_person(handle_by_warning.get(text) or "", server)]

    def covers_article(self, key: str | None, host: str | None) -> bool:
        if key in self.articles:
            return True
        return bool(host and self.publishers and not self.publishers.isdisjoint(with_parents(host)))


def is_visible(model: type[Person] | type[Article]) -> ColumnElement[bool]:
    """A filter for rows found by another index, written so that the planner does not start from `visible`."""
    return model.visible.is_not(False)


def is_card_hidden(card: JsonObject, hidden: Hidden) -> bool:
    """Whether a card's article or publisher is hidden."""
    return hidden.covers_article(card.get("articleKey"), host_of(card["url"]) if "url" in card else None)


def load_hidden(session: Session) -> Hidden:
    session.flush()
    rows = session.connection().execute(_RESTRICTIONS).all()
    return Hidden(*(frozenset(target for kind, target in rows if kind == wanted) for wanted in _HIDING_KINDS))


def is_blocked(session: Session, name: str) -> bool:
    """Whether a host, or any of its parent domains, is blocked from registering."""
    blocks = select(Restriction.id).where(Restriction.kind == TargetKind.BLOCK)
    return session.scalar(blocks.where(Restriction.target.in_(with_parents(name)))) is not None


def refresh_visibility(session: Session, server: Server, only: str | None = None) -> None:
    """Update `visible` for a server's people, or `only` one handle, and mark dirty any who changed.

    A person is visible when their server is listed and not dormant, and no moderator has hidden them.
    """
    listed, hidden = server.state == State.LISTED, load_hidden(session)
    people = select(Person.id, Person.handle, Person.published, Person.visible).where(
        Person.server_id == server.id
    )
    people = people.where(Person.handle == only) if only else people
    changed_ids, server.people_count = [], server.people_count if only else 0
    for person_id, handle, published, was_visible in session.execute(people).all():
        visible = listed and published and not hidden.withholds(server, handle)
        server.people_count += visible - was_visible if only else visible
        if visible != was_visible:
            changed_ids.append(person_id)
    if changed_ids:
        connection = session.connection()
        flip = update(Person).values(visible=~Person.visible, dirty=Person.dirty | (Person.active_at > EPOCH))
        connection.execute(flip.where(among(Person.id, changed_ids)))
        mark_people_dirty(session, changed_ids)
