"""Server state changes and their side effects, whether a moderator, an operator or the crawl caused them.

Also ages servers that stay unreachable: they are marked unhealthy, then hidden, then retired, unless the
failures look like an outage of the hub itself.
"""

import logging
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.audit import CRAWLER, OPERATOR, Action, Actor, log_action
from app.directory.listings import later_than, rebuild_listing
from app.directory.people_sync import erase_people
from app.directory.state_machine import (
    GRACE,
    HIDDEN_AFTER,
    RETIRED_AFTER,
    Health,
    Priority,
    State,
    health_of,
    next_missing_record_check,
)
from app.directory.webhook import queue_notification
from app.models.directory import Person, Server
from app.models.state import hub_state, mark_changed
from app.protocol.documents import ROSTER

WHY_RETIRED = "It could not be read for a long time. A nudge that finds its documents valid lists it again."
_BACK_FROM_SUSPENSION = "It is back after a suspension, which began while its record was missing."

_OUTAGE_MIN_SERVERS = 5
_OUTAGE_FAILING_FRACTION = 0.8
_ENOUGH_FAILURES = 7  # consecutive failures, which take more than a day
_OVERDUE = timedelta(days=2)

log = logging.getLogger(__name__)


def change_state(
    session: Session,
    server: Server,
    state: State,
    now: datetime,
    actor: Actor,
    action: Action,
    reason: str | None = None,
    note: str | None = None,
) -> None:
    """Put a server in a new state, log the action, and rebuild its listing."""
    if not server.state == state == State.SUSPENDED:
        by_moderator = actor not in (OPERATOR, CRAWLER) and action != Action.UNDID
        server.previous = _snapshot(server, now) if by_moderator or state == State.SUSPENDED else {}
    server.state, server.reason = state, reason
    server.state_since = later_than(server.state_since, now)
    server.revision += 1
    server.flag = server.missing_since = None
    server.crawl_priority = server.next_crawl_at = server.round_began_at = None
    server.retired, server.crawl_requested = action == Action.RETIRED, False
    if state == State.LISTED:
        server.health, server.dormant, server.failures, server.error = Health.OK, False, 0, None
        make_due(server, now)
        if has_partial_roster(session, server):  # the crawl must then read the roster in full
            server.validators = {name: each for name, each in server.validators.items() if name != ROSTER}
    elif state == State.SUSPENDED:
        erase_people(session, server)
    elif state == State.DELISTED:
        erase_documents(session, server)
    elif state == State.PENDING and action == Action.APPLIED:
        queue_notification(session, now, f"{server.name} has applied to be listed.")
    log_action(session, now, actor, action, server.name, domain=server.domain, reason=reason, note=note)
    mark_changed(session)
    rebuild_listing(session, server, now)


def restore_state(
    session: Session, server: Server, now: datetime, actor: Actor, action: Action, note: str | None = None
) -> None:
    """Lift a suspension or undo a decision, restoring no more than the state that the server had before."""
    before = server.previous or {"state": State.PENDING}
    change_state(session, server, State(before["state"]), now, actor, action, before.get("reason"), note)
    server.retired = before.get("retired", False)
    if action == Action.UNDID:
        server.flag = before.get("flag")
    if before.get("in_grace"):  # its record was not checked meanwhile, so the grace period restarts
        server.missing_since = server.next_crawl_at = now
        server.flag_on_return = _BACK_FROM_SUSPENSION
    if server.state == State.SUSPENDED:
        server.previous = before["previous"]


def erase_documents(session: Session, server: Server) -> None:
    """Erase a server's profile and people, keeping only its host, state and registration record."""
    erase_people(session, server)
    server.title = server.sort_title = server.name
    server.description = server.operator = server.website = server.avatar_url = server.error = None
    server.links, server.terms = [], ""


def has_partial_roster(session: Session, server: Server) -> bool:
    """Whether fewer of a server's people are stored than its roster has, as for an applicant."""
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
    queue_notification(session, now, f"{server.name} needs another look. {why}")


def age_servers(session: Session, now: datetime) -> None:
    """Update the health of failing servers, and hide or retire any that have failed for too long."""
    listed = Server.state == State.LISTED
    failing = session.scalars(select(Server).where(listed, Server.failures > 0)).all()
    # Dormant servers failed long ago, so they are no sign of an outage now.
    not_dormant = select(func.count()).where(listed, ~Server.dormant, ~Server.local)
    servers = session.scalar(not_dormant) or 0
    # After downtime the first few failures come in before the rest have been tried.
    untried = (
        session.scalar(not_dormant.where(Server.failures == 0, Server.last_good_at < now - _OVERDUE)) or 0
    )
    newly_failing = [server for server in failing if not server.dormant]

    _track_outage(session, newly_failing, servers, now)
    may_hide = not _looks_like_outage(len(newly_failing) + untried, servers)
    for server in failing:
        if may_hide and _should_retire(server):
            _retire(session, server, now)
            continue
        health = health_of(server.failures, server.last_good_at, now)
        hide = may_hide and _should_hide(server, now)
        if hide:
            server.dormant = True
            why = f"Unreachable for {HIDDEN_AFTER.days} days. One good read shows its people again."
            log_action(session, now, CRAWLER, Action.HID, server.name, domain=server.domain, reason=why)
        if hide or health != server.health:
            server.health = health
            rebuild_listing(session, server, now)


def _snapshot(server: Server, now: datetime) -> dict[str, Any]:
    """A snapshot for `Server.previous`, so that the change can be undone."""
    return {
        "state": server.state,
        "reason": server.reason,
        "retired": server.retired,
        "flag": server.flag,
        "in_grace": server.missing_since is not None and now <= server.missing_since + GRACE,
        "previous": server.previous if server.state == State.SUSPENDED else {},
    }


def _retire(session: Session, server: Server, now: datetime) -> None:
    change_state(session, server, State.DELISTED, now, CRAWLER, Action.RETIRED, WHY_RETIRED)
    if server.failures < _ENOUGH_FAILURES:  # most of the time was the hub's downtime, or a jump of its clock
        server.missing_since, server.next_crawl_at = now, next_missing_record_check(now, now)


def _should_hide(server: Server, now: datetime) -> bool:
    return not server.dormant and not _awaits_retry(server) and now - server.last_good_at > HIDDEN_AFTER


def _should_retire(server: Server) -> bool:
    """Measures up to the last failed crawl, so that the hub's own downtime retires no server."""
    failed_at = server.last_crawl_at or server.last_good_at
    return not _awaits_retry(server) and failed_at - server.last_good_at >= RETIRED_AFTER


def _awaits_retry(server: Server) -> bool:
    return server.crawl_priority is not None


def _track_outage(session: Session, failing: list[Server], servers: int, now: datetime) -> None:
    """Record the start or end of an outage of the hub. When one ends, retry the failing servers."""
    state, outage = hub_state(session), _looks_like_outage(len(failing), servers)
    if outage and state.outage_since is None:
        state.outage_since = now
        warning = (
            f"{len(failing)} of {servers} servers are failing at once, so the fault is probably the hub's own"
            " network, DNS or clock. Nobody is hidden while this lasts."
        )
        log.warning(warning)
        queue_notification(session, now, warning)
    elif not outage and state.outage_since:
        state.outage_since = None
        for server in failing:
            make_due(server, now)  # each is retried before it can be hidden


def _looks_like_outage(failing: int, servers: int) -> bool:
    return servers >= _OUTAGE_MIN_SERVERS and failing >= _OUTAGE_FAILING_FRACTION * servers
