"""Hiding a person, an article, a publisher or a topic, and blocking a domain. Each can be undone."""

from datetime import datetime

from sqlalchemy import Select, or_, select
from sqlalchemy.orm import Session

from app.audit import Action, Actor
from app.directory.browse.search import exact_match
from app.directory.browse.servers import LISTED, find_server
from app.directory.browse.topics import find_topic
from app.directory.dirty import mark_articles_dirty, mark_people_dirty, mark_topics_dirty
from app.directory.listings import rebuild_listing
from app.directory.people_sync import rewrite_topic_feeds
from app.directory.visibility import TargetKind
from app.formatting import counted
from app.hub import Hub
from app.models.directory import Article, Person, Server
from app.models.moderation import Restriction
from app.models.state import mark_changed
from app.models.topics import PersonTopic
from app.moderation.actions import (
    MAX_NOTE,
    CollisionError,
    ModerationError,
    close_for_restriction,
    describe,
    log_about,
    moderator_transaction,
    parse_target,
    published_by,
    remark_text,
    typed_text,
)
from app.protocol.urls import is_public_suffix, web_url

_MAX_SERVERS_NAMED = 3
_INPUT_HINTS = {
    TargetKind.PERSON: "Name the person as handle@server, such as alice@reader.example.org.",
    TargetKind.ARTICLE: "Give the article's address, or its 16-character key.",
    TargetKind.PUBLISHER: "Give the publisher's domain, such as example.com.",
    TargetKind.TOPIC: "Give the topic's name, or the address of its page.",
    TargetKind.REMARK: "Use “Moderate” beside the remark, on its article’s page.",
    TargetKind.BLOCK: "Give the domain to block, such as example.com.",
}


def restrict(
    session: Session, kind: TargetKind, typed: str, actor: Actor, note: str | None, now: datetime
) -> str:
    """Hide or block the typed target, close its reports, and return a confirmation."""
    target, note = parse_target(kind, typed.strip()), typed_text(note, "note", MAX_NOTE)
    if kind == TargetKind.ARTICLE and isinstance(shared := exact_match(session, typed), Article):
        target = shared.key  # the address may be a sharer's copy
    if kind == TargetKind.TOPIC and (topic := find_topic(session, typed)):
        target = topic.key
    if target is None:
        raise ModerationError(_INPUT_HINTS[kind])
    if earlier := find_restriction(session, kind, target):
        raise CollisionError(f"{earlier.created_by} already {_action(kind)} {earlier.label}.")
    about = describe(session, kind, target, typed.strip())
    label = (
        f"“{about.label}”" if about.label and about.label != web_url(typed.strip()) else about.label or target
    )
    if kind == TargetKind.REMARK:
        label = about.label or target
    session.add(
        Restriction(kind=kind, target=target, label=label, note=note, created_by=actor.name, created_at=now)
    )
    log_about(session, now, actor, _action(kind), target, about, note)
    apply_restriction(session, kind, target, now)
    closed = close_for_restriction(session, kind, target, actor, now)
    sentences = f"You {_action(kind)} {label}.", closed and f"That closed {counted(closed, 'report')}."
    return " ".join(sentence for sentence in (*sentences, _caveat(session, kind, target)) if sentence)


def lift(hub: Hub, restriction_id: int, actor: Actor) -> str:
    """Remove a restriction and return its label."""
    with moderator_transaction(hub) as session:
        restriction = session.get(Restriction, restriction_id)
        if restriction is None:
            raise CollisionError("Someone has already undone that; the audit log says who.")
        kind = TargetKind(restriction.kind)
        session.delete(restriction)
        action = Action.UNBLOCKED if kind == TargetKind.BLOCK else Action.UNHID
        about = describe(session, kind, restriction.target)
        log_about(session, hub.now(), actor, action, restriction.target, about)
        apply_restriction(session, kind, restriction.target, hub.now())
    return restriction.label


def find_restriction(session: Session, kind: TargetKind, target: str) -> Restriction | None:
    return session.scalar(select(Restriction).where(Restriction.kind == kind, Restriction.target == target))


def apply_restriction(session: Session, kind: TargetKind, target: str, now: datetime) -> None:
    """Update what is derived from the target, after a restriction on it is added or removed."""
    session.flush()
    mark_changed(session)
    if kind == TargetKind.PERSON and (server := find_server(session, target.partition("@")[2])):
        rebuild_listing(session, server, now)
    elif kind in (TargetKind.ARTICLE, TargetKind.PUBLISHER):
        mark_articles_dirty(session, _articles(kind, target))
    elif kind == TargetKind.TOPIC:
        mark_topics_dirty(session, [target])
        mark_people_dirty(session, session.scalars(_people_with_topic(target)).all())
        for server_id in rewrite_topic_feeds(session, target):
            rebuild_listing(session, session.get_one(Server, server_id), now)


def _action(kind: TargetKind) -> Action:
    return Action.BLOCKED if kind == TargetKind.BLOCK else Action.HID


def _people_with_topic(topic: str) -> Select[int]:
    return select(PersonTopic.person_id).where(PersonTopic.topic == topic)


def _articles(kind: TargetKind, target: str) -> Select[int]:
    return select(Article.id).where(
        Article.key == target if kind == TargetKind.ARTICLE else published_by(target)
    )


def _caveat(session: Session, kind: TargetKind, target: str) -> str:
    """A warning to add to the confirmation, or "".

    A target may be hidden before it appears, but more often no match means a typo.
    """
    if kind in (TargetKind.BLOCK, TargetKind.PUBLISHER) and is_public_suffix(target):
        return "Many unrelated sites lie under that domain, and this covers them all."
    if kind == TargetKind.BLOCK:
        under = select(Server.name).where(or_(Server.name == target, Server.name.endswith(f".{target}")))
        listed = session.scalars(under.where(LISTED).order_by(Server.name)).all()
        names = ", ".join(listed[:_MAX_SERVERS_NAMED]) + (", …" if listed[_MAX_SERVERS_NAMED:] else "")
        still = (
            f" Still listed, until suspended: {counted(len(listed), 'server')} ({names})." if listed else ""
        )
        return f"It and its subdomains cannot register.{still}"
    if kind == TargetKind.REMARK:
        return "" if remark_text(session, target) else "There is no such remark at present."
    handle, _, server = target.partition("@")
    person = select(Person.id).join(Server).where(Server.name == server, Person.handle == handle)
    matches = {TargetKind.PERSON: person, TargetKind.TOPIC: _people_with_topic(target)}.get(
        kind, _articles(kind, target)
    )
    found = session.scalar(matches.limit(1))
    return "" if found else "Nothing here matches that at present, so check its spelling."
