"""Moderators' decisions on servers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.directory.browse.servers import find_server
from app.directory.moderation.acting import (
    MAX_NOTE,
    MAX_REASON,
    CollisionError,
    ModerationError,
    moderating,
    typed_text,
)
from app.directory.moderation.closing import close_for_suspension
from app.directory.states import State
from app.directory.transitions import WHY_RETIRED, make_due, move
from app.directory.visibility import is_blocked
from app.hub import Hub
from app.models.directory import Server
from app.models.moderation import AuditEntry


class Decision(NamedTuple):
    before: State
    after: State
    action: Action
    needs_reason: bool = False


DECISIONS = {
    "approve": Decision(State.PENDING, State.LISTED, Action.APPROVED),
    "reject": Decision(State.PENDING, State.REJECTED, Action.REJECTED, needs_reason=True),
    "reopen": Decision(State.REJECTED, State.PENDING, Action.REOPENED),
    "suspend": Decision(State.LISTED, State.SUSPENDED, Action.SUSPENDED, needs_reason=True),
    "restore": Decision(State.SUSPENDED, State.LISTED, Action.RESTORED),
    "retire": Decision(State.LISTED, State.DELISTED, Action.RETIRED),
}


def verbs_for(state: str) -> tuple[str | None, str | None]:
    """What can be done to a server in this state: without a reason, and with one."""
    usual = {verb: each for verb, each in DECISIONS.items() if verb != "retire"}  # that is for failing ones
    verbs = {each.needs_reason: verb for verb, each in usual.items() if each.before == state}
    return verbs.get(False), verbs.get(True)


@dataclass(frozen=True)
class Ruling:
    verb: str
    actor: Actor
    reason: str | None = None
    note: str | None = None


def decide_each(hub: Hub, ruling: Ruling, seen: Mapping[str, int]) -> dict[str, CollisionError | None]:
    """Decide on servers, given the revision that the moderator saw of each. A collision skips only one."""
    outcomes: dict[str, CollisionError | None] = {}
    with moderating(hub) as session:
        for name, revision in seen.items():
            try:
                decide(session, ruling, name, hub.now(), revision)
                outcomes[name] = None
            except CollisionError as collision:
                outcomes[name] = collision
    return outcomes


def decide(session: Session, ruling: Ruling, name: str, now: datetime, revision: int | None = None) -> None:
    decision = DECISIONS[ruling.verb]
    reason = typed_text(ruling.reason, "reason", MAX_REASON) if decision.needs_reason else None
    note = typed_text(ruling.note, "note", MAX_NOTE)
    if decision.needs_reason and not reason:
        raise ModerationError(f"Give a public reason to {ruling.verb} a server: its operator will read it.")
    server = existing_server(session, name)
    if server.state != decision.before:
        only = f"Only a {decision.before} server can be {decision.action}, and {name} is {server.state}."
        raise CollisionError(f"{only} {_latest_event(session, name)}")
    if revision is not None and revision != server.revision:
        raise CollisionError(f"{name} has changed since you loaded it. {_latest_event(session, name)}")
    if ruling.verb == "approve" and is_blocked(session, name):
        raise CollisionError(f"The domain of {name} is blocked. Unblock it first, or reject the application.")
    if ruling.verb == "retire":
        if not server.failures:
            raise CollisionError(f"Only a failing server can be retired, and the last read of {name} worked.")
        reason = WHY_RETIRED
    move(session, server, decision.after, now, ruling.actor, decision.action, reason, note)
    if decision.after == State.SUSPENDED:
        close_for_suspension(session, name, ruling.actor, now)


def add_note(hub: Hub, name: str, actor: Actor, text: str) -> None:
    note = typed_text(text, "note", MAX_NOTE)
    if not note:
        raise ModerationError("Write the note first.")
    with hub.db.write() as session:
        domain = existing_server(session, name).domain
        log_action(session, hub.now(), actor, Action.NOTED, name, domain=domain, note=note)


def clear_flag(hub: Hub, name: str, actor: Actor, revision: int) -> None:
    with hub.db.write() as session:
        server = existing_server(session, name)
        if not server.flag or server.revision != revision:
            raise CollisionError(f"{name} has changed since you loaded it. {_latest_event(session, name)}")
        log_action(
            session, hub.now(), actor, Action.CLEARED_FLAG, name, domain=server.domain, reason=server.flag
        )
        server.flag = None


def request_crawl(hub: Hub, name: str, actor: Actor) -> datetime | None:
    """Returns when the server's Retry-After ends, if the crawl must wait for that."""
    with hub.db.write() as session:
        server = existing_server(session, name)
        if server.state != State.LISTED:
            raise CollisionError(f"Only a listed server is crawled, and {name} is {server.state}.")
        make_due(server, hub.now())
        log_action(session, hub.now(), actor, Action.REQUESTED_CRAWL, name, domain=server.domain)
    return server.not_before if server.not_before and server.not_before > hub.now() else None


def existing_server(session: Session, name: str) -> Server:
    server = find_server(session, name)
    if server is None:
        raise CollisionError(f"No server named {name} is registered. {_latest_event(session, name)}".strip())
    return server


def _latest_event(session: Session, name: str) -> str:
    events = select(AuditEntry).where(AuditEntry.target == name, AuditEntry.domain.is_not(None))
    decisive = events.where(AuditEntry.action.not_in((Action.NOTED, Action.REQUESTED_CRAWL)))
    entry = session.scalar(decisive.order_by(AuditEntry.id.desc()).limit(1))
    if entry is None:
        return ""
    why = f": “{' '.join(entry.reason.split())}”" if entry.reason else "."
    return f"On {entry.at:%Y-%m-%d at %H:%M} UTC, {entry.actor} {entry.action} it{why}"
