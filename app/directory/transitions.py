"""Moving a server to a new state, with all that follows from it, whoever decided."""

from datetime import datetime
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.audit import CRAWLER, OPERATOR, Action, Actor, log_action
from app.directory.listings import later_than, relist
from app.directory.notices import notify
from app.directory.people_mirror import erase_people
from app.directory.states import GRACE, Health, Priority, State
from app.models.directory import Person, Server
from app.models.state import mark_changed
from app.protocol.roster import ROSTER

WHY_RETIRED = "It could not be read for a long time. A nudge that finds its documents valid lists it again."
_BACK_FROM_SUSPENSION = "It is back after a suspension, which began while its record was missing."


def move(
    session: Session,
    server: Server,
    state: State,
    now: datetime,
    actor: Actor,
    action: Action,
    reason: str | None = None,
    note: str | None = None,
) -> None:
    if not server.state == state == State.SUSPENDED:
        by_moderator = actor not in (OPERATOR, CRAWLER) and action != Action.UNDID
        server.previous = _standing(server, now) if by_moderator or state == State.SUSPENDED else {}
    server.state, server.reason = state, reason
    server.state_since = later_than(server.state_since, now)
    server.revision += 1
    server.flag = server.missing_since = None
    server.crawl_priority = server.next_crawl_at = server.round_began_at = None
    server.retired, server.crawl_requested = action == Action.RETIRED, False
    if state == State.LISTED:
        server.health, server.dormant, server.failures, server.error = Health.OK, False, 0, None
        make_due(server, now)
        if holds_only_a_sample(session, server):  # the crawl must then read the roster in full
            server.validators = {name: each for name, each in server.validators.items() if name != ROSTER}
    elif state == State.SUSPENDED:
        erase_people(session, server)
    elif state == State.DELISTED:
        erase_publication(session, server)
    elif state == State.PENDING and action == Action.APPLIED:
        notify(session, now, f"{server.name} has applied to be listed.")
    log_action(session, now, actor, action, server.name, domain=server.domain, reason=reason, note=note)
    mark_changed(session)
    relist(session, server, now)


def move_back(
    session: Session, server: Server, now: datetime, actor: Actor, action: Action, note: str | None = None
) -> None:
    """Lift a suspension or undo a decision. The server gains no standing that it did not have before."""
    before = server.previous or {"state": State.PENDING}
    move(session, server, State(before["state"]), now, actor, action, before.get("reason"), note)
    server.retired = before.get("retired", False)
    if action == Action.UNDID:
        server.flag = before.get("flag")
    if before.get("in_grace"):  # its record was not looked for meanwhile, so the grace starts again
        server.missing_since = server.next_crawl_at = now
        server.flag_on_return = _BACK_FROM_SUSPENSION
    if server.state == State.SUSPENDED:
        server.previous = before["previous"]


def _standing(server: Server, now: datetime) -> dict[str, Any]:
    return {
        "state": server.state,
        "reason": server.reason,
        "retired": server.retired,
        "flag": server.flag,
        "in_grace": server.missing_since is not None and now <= server.missing_since + GRACE,
        "previous": server.previous if server.state == State.SUSPENDED else {},
    }


def erase_publication(session: Session, server: Server) -> None:
    """Keeps only its host, its state and its registration record."""
    erase_people(session, server)
    server.title = server.sort_title = server.name
    server.description = server.operator = server.website = server.avatar_url = server.error = None
    server.links, server.terms = [], ""


def holds_only_a_sample(session: Session, server: Server) -> bool:
    stored = select(func.count()).where(Person.server_id == server.id, Person.published)
    return server.roster_size > (session.scalar(stored) or 0)


def make_due(server: Server, now: datetime) -> None:
    """Put a server at the head of the crawl's queue, for all of its feeds."""
    server.crawl_priority, server.next_crawl_at, server.round_began_at = Priority.WAITING, now, None


def flag(session: Session, server: Server, now: datetime, actor: Actor, why: str) -> None:
    """Ask moderators to look at a listed server again."""
    server.flag = why
    server.revision += 1
    log_action(session, now, actor, Action.FLAGGED, server.name, domain=server.domain, reason=why)
    notify(session, now, f"{server.name} needs another look. {why}")
