"""Moderators' decisions on servers."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit import Action, Actor, Channel, log_action
from app.directory.browse.servers import find_server
from app.directory.state_machine import State
from app.directory.transitions import WHY_RETIRED, change_state, make_due, restore_state
from app.directory.visibility import is_blocked
from app.hub import Hub
from app.models.directory import Server
from app.models.moderation import AuditEntry
from app.moderation.actions import (
    MAX_NOTE,
    MAX_REASON,
    CollisionError,
    ModerationError,
    close_for_suspension,
    moderator_transaction,
    reopen_after_suspension,
    typed_text,
)

UNDO_WITHIN = timedelta(days=1)


class Decision(NamedTuple):
    """The state change that a verb makes."""

    before: tuple[State, ...]
    after: State | None  # None: back to the previous state
    action: Action
    needs_reason: bool = False


_NOT_SUSPENDED = tuple(state for state in State if state != State.SUSPENDED)
DECISIONS = {
    "approve": Decision((State.PENDING,), State.LISTED, Action.APPROVED),
    "reject": Decision((State.PENDING,), State.REJECTED, Action.REJECTED, needs_reason=True),
    "reopen": Decision((State.REJECTED,), State.PENDING, Action.REOPENED),
    "suspend": Decision(_NOT_SUSPENDED, State.SUSPENDED, Action.SUSPENDED, needs_reason=True),
    "restore": Decision((State.SUSPENDED,), None, Action.RESTORED),
    "retire": Decision((State.LISTED,), State.DELISTED, Action.RETIRED),
    "undo": Decision(tuple(State), None, Action.UNDID),
}


@dataclass(frozen=True)
class Ruling:
    """A moderator's request to apply one of the DECISIONS."""

    verb: str
    actor: Actor
    reason: str | None = None
    note: str | None = None


def verbs_for(state: str) -> tuple[str | None, str | None]:
    """The usual verbs for a server in this state: one that needs no reason, and one that does."""
    plain, reasoned = (
        next((verb for verb in verbs if state in DECISIONS[verb].before), None)
        for verbs in (("approve", "reopen", "restore"), ("reject", "suspend"))
    )
    return plain, reasoned


def can_undo(server: Server, now: datetime) -> bool:
    return bool(server.previous) and now - server.state_since <= UNDO_WITHIN


def was_just_approved(server: Server, now: datetime) -> bool:
    """Whether the server was approved recently enough to be rejected instead."""
    return (
        server.state == State.LISTED and can_undo(server, now) and server.previous["state"] == State.PENDING
    )


def decide_each(hub: Hub, ruling: Ruling, seen: Mapping[str, int]) -> dict[str, CollisionError | None]:
    """Apply a ruling to each server, given the revision the moderator saw. A collision skips only one."""
    outcomes: dict[str, CollisionError | None] = {}
    with moderator_transaction(hub) as session:
        for name, revision in seen.items():
            try:
                decide(session, ruling, name, hub.now(), revision)
                outcomes[name] = None
            except CollisionError as collision:
                outcomes[name] = collision
    return outcomes


def decide(session: Session, ruling: Ruling, name: str, now: datetime, revision: int | None = None) -> None:
    """Apply a ruling to a server. Raises CollisionError if its state or `revision` does not allow that."""
    decision = DECISIONS[ruling.verb]
    reason = typed_text(ruling.reason, "reason", MAX_REASON) if decision.needs_reason else None
    note = typed_text(ruling.note, "note", MAX_NOTE)
    if decision.needs_reason and not reason:
        raise ModerationError(f"Give a public reason to {ruling.verb} a server: its operator will read it.")
    server = existing_server(session, name)
    if refusal := _refusal_reason(session, ruling.verb, server, now, revision):
        raise CollisionError(refusal)
    if ruling.verb == "undo" and server.state == State.SUSPENDED:
        suspension = _latest_entry(session, name, Action.SUSPENDED, Action.UNDID)
        reopen_after_suspension(session, name, suspension.at if suspension else server.state_since)
    if decision.after is None:
        restore_state(session, server, now, ruling.actor, decision.action, note)
    else:
        reason = WHY_RETIRED if ruling.verb == "retire" else reason
        replaces_approval = ruling.verb == "reject" and server.state == State.LISTED
        before_approval = server.previous
        change_state(session, server, decision.after, now, ruling.actor, decision.action, reason, note)
        if replaces_approval:  # so that undoing the rejection does not list the server
            server.previous = before_approval
    if server.state == State.SUSPENDED:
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
    """Make a server due. Returns when its Retry-After ends, if the crawl must wait for that."""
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
    if server.local:
        raise CollisionError(f"{name} is this hub itself. Decide on its people's profiles, one by one.")
    return server


def _refusal_reason(
    session: Session, verb: str, server: Server, now: datetime, revision: int | None
) -> str | None:
    decision, name = DECISIONS[verb], server.name
    replaces_approval = verb == "reject" and revision == server.revision and was_just_approved(server, now)
    if server.state not in decision.before and not replaces_approval:
        only = f"Only a {decision.before[0]} server can be {decision.action}, and {name} is {server.state}."
        already = f"{name} is already {server.state}."
        return f"{already if server.state == decision.after else only} {_latest_event(session, name)}"
    if revision is not None and revision != server.revision:
        # A server must not dodge a suspension by changing whenever a moderator has loaded it.
        latest = _latest_entry(session, name)
        if not (verb == "suspend" and latest and latest.source in (Channel.OPERATOR, Channel.CRAWLER)):
            return f"{name} has changed since you loaded it. {_latest_event(session, name)}"
    if verb == "approve" and is_blocked(session, name):
        return f"The domain of {name} is blocked. Unblock it first, or reject the application."
    if verb == "retire" and not server.failures:
        return f"Only a failing server can be retired, and the last read of {name} worked."
    if verb == "undo" and not can_undo(server, now):
        return f"{name} has no decision of the past day to undo. {_latest_event(session, name)}"
    return None


def _latest_entry(session: Session, name: str, *actions: Action) -> AuditEntry | None:
    events = select(AuditEntry).where(AuditEntry.target == name, AuditEntry.domain.is_not(None))
    if actions:
        events = events.where(AuditEntry.action.in_(actions))
    decisive = events.where(AuditEntry.action.not_in((Action.NOTED, Action.REQUESTED_CRAWL)))
    return session.scalar(decisive.order_by(AuditEntry.id.desc()).limit(1))


def _latest_event(session: Session, name: str) -> str:
    """A sentence on the last thing that happened to the server, or ""."""
    entry = _latest_entry(session, name)
    if entry is None:
        return ""
    why = f": “{' '.join(entry.reason.split())}”" if entry.reason else "."
    return f"On {entry.at:%Y-%m-%d at %H:%M} UTC, {entry.actor} {entry.action} it{why}"
