"""Hiding a person, an article or a publisher, and blocking a domain. Each can be undone."""

import re
from datetime import datetime

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.directory.browse.servers import find_server
from app.directory.listings import relist
from app.directory.moderation.acting import MAX_NOTE, CollisionError, ModerationError, moderating, typed_text
from app.directory.trends.unsettled import unsettle
from app.directory.visibility import Kind
from app.hub import Hub
from app.models.directory import Article, Person, Server
from app.models.moderation import Restriction
from app.models.state import mark_changed
from app.protocol.article_key import KEY_PATTERN, article_key
from app.protocol.names import dns_name, is_public_suffix, parse_address
from app.protocol.urls import host_of, serialise, web_url

_EXPECTED = {
    Kind.PERSON: "Name the person as handle@server, such as alice@reader.example.org.",
    Kind.ARTICLE: "Give the article's address, or its 16-character key.",
    Kind.PUBLISHER: "Give the publisher's domain, such as example.com.",
    Kind.BLOCK: "Give the domain to block, such as example.com.",
}


def restrict(session: Session, kind: Kind, typed: str, actor: Actor, note: str | None, now: datetime) -> str:
    """Returns what was done, in words."""
    target, note = _target(kind, typed.strip()), typed_text(note, "note", MAX_NOTE)
    if target is None:
        raise ModerationError(_EXPECTED[kind])
    if earlier := find_restriction(session, kind, target):
        raise CollisionError(f"{earlier.created_by} already {_action(kind)} {earlier.label}.")
    title = (
        session.scalar(select(Article.title).where(Article.key == target)) if kind == Kind.ARTICLE else None
    )
    label = f"“{title}”" if title else (kind == Kind.ARTICLE and web_url(typed.strip())) or target
    session.add(
        Restriction(kind=kind, target=target, label=label, note=note, created_by=actor.name, created_at=now)
    )
    log_action(session, now, actor, _action(kind), target, reason=title, note=note)
    _take_effect(session, kind, target, now)
    return f"You {_action(kind)} {label}. {_caveat(session, kind, target)}".strip()


def lift(hub: Hub, restriction_id: int, actor: Actor) -> str:
    with moderating(hub) as session:
        restriction = session.get(Restriction, restriction_id)
        if restriction is None:
            raise CollisionError("Someone has already undone that; the audit log says who.")
        kind = Kind(restriction.kind)
        session.delete(restriction)
        action = Action.UNBLOCKED if kind == Kind.BLOCK else Action.UNHID
        log_action(session, hub.now(), actor, action, restriction.target)
        _take_effect(session, kind, restriction.target, hub.now())
    return restriction.label


def find_restriction(session: Session, kind: Kind, target: str) -> Restriction | None:
    return session.scalar(select(Restriction).where(Restriction.kind == kind, Restriction.target == target))


def _action(kind: Kind) -> Action:
    return Action.BLOCKED if kind == Kind.BLOCK else Action.HID


def _target(kind: Kind, typed: str) -> str | None:
    if kind == Kind.PERSON:
        address = parse_address(typed)
        return "@".join(address) if address else None
    if kind == Kind.ARTICLE:
        # Moderators will paste the hub's own page for the article as often as the publisher's.
        own_page = re.fullmatch(rf"(?:https?://[^/]+/articles/)?({KEY_PATTERN.pattern})(?:[?#].*)?", typed)
        return own_page[1] if own_page else article_key(typed)
    href = serialise(typed)
    name = dns_name(host_of(href) if href else re.sub(r"^\*?\.|/$", "", typed))
    # An article's key ignores "www.", so its publisher must too.
    return name.removeprefix("www.") if name and kind == Kind.PUBLISHER and name.count(".") > 1 else name


def _take_effect(session: Session, kind: Kind, target: str, now: datetime) -> None:
    session.flush()
    mark_changed(session)
    if kind == Kind.PERSON and (server := find_server(session, target.partition("@")[2])):
        relist(session, server, now)
    elif kind in (Kind.ARTICLE, Kind.PUBLISHER):
        unsettle(session, _articles(kind, target))


def _articles(kind: Kind, target: str) -> Select[int]:
    theirs = or_(Article.publisher == target, Article.publisher.endswith(f".{target}"))
    return select(Article.id).where(Article.key == target if kind == Kind.ARTICLE else theirs)


def _caveat(session: Session, kind: Kind, target: str) -> str:
    """Something may be hidden before it appears, but more often that means a slip of the finger."""
    if kind in (Kind.BLOCK, Kind.PUBLISHER) and is_public_suffix(target):
        return "Many unrelated sites lie under that domain, and this covers them all."
    if kind == Kind.BLOCK:
        return "It and its subdomains cannot register; any that are listed stay until suspended."
    handle, _, server = target.partition("@")
    person = select(Person.id).join(Server).where(Server.name == server, Person.handle == handle)
    found = session.scalar((person if kind == Kind.PERSON else _articles(kind, target)).limit(1))
    return "" if found else "Nothing here matches that at present, so check its spelling."
