"""Marking, hiding and retiring servers that stay unreachable, unless the fault looks like the hub's own."""

import logging
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.audit import CRAWLER, Action, log_action
from app.directory.listings import relist
from app.directory.notices import notify
from app.directory.states import HIDDEN_AFTER, RETIRED_AFTER, State, health_of, next_look_for_missing
from app.directory.transitions import WHY_RETIRED, make_due, move
from app.models.directory import Server
from app.models.state import hub_state

FEWEST_FOR_OUTAGE = 5
SHARE_FOR_OUTAGE = 0.8
_ENOUGH_FAILURES = 7  # in a row, which take more than a day
_OVERDUE = timedelta(days=2)

log = logging.getLogger(__name__)


def looks_like_outage(failing: int, servers: int) -> bool:
    return servers >= FEWEST_FOR_OUTAGE and failing >= SHARE_FOR_OUTAGE * servers


def age_servers(session: Session, now: datetime) -> None:
    listed = Server.state == State.LISTED
    failing = session.scalars(select(Server).where(listed, Server.failures > 0)).all()
    # Dormant servers failed long ago, so they are no sign of an outage now.
    not_dormant = select(func.count()).where(listed, ~Server.dormant)
    servers = session.scalar(not_dormant) or 0
    # After downtime the first few failures come in before the rest have been tried.
    untried = (
        session.scalar(not_dormant.where(Server.failures == 0, Server.last_good_at < now - _OVERDUE)) or 0
    )
    newly_failing = [server for server in failing if not server.dormant]

    _track_outage(session, newly_failing, servers, now)
    may_hide = not looks_like_outage(len(newly_failing) + untried, servers)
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
            relist(session, server, now)


def _retire(session: Session, server: Server, now: datetime) -> None:
    move(session, server, State.DELISTED, now, CRAWLER, Action.RETIRED, WHY_RETIRED)
    if server.failures < _ENOUGH_FAILURES:  # most of the time was the hub's downtime, or a jump of its clock
        server.missing_since, server.next_crawl_at = now, next_look_for_missing(now, now)


def _should_hide(server: Server, now: datetime) -> bool:
    return not server.dormant and not _awaits_retry(server) and now - server.last_good_at > HIDDEN_AFTER


def _should_retire(server: Server) -> bool:
    """Counted up to its last failed crawl, so that the hub's own downtime retires no server."""
    failed_at = server.last_crawl_at or server.last_good_at
    return not _awaits_retry(server) and failed_at - server.last_good_at >= RETIRED_AFTER


def _awaits_retry(server: Server) -> bool:
    return server.crawl_priority is not None


def _track_outage(session: Session, failing: list[Server], servers: int, now: datetime) -> None:
    state, outage = hub_state(session), looks_like_outage(len(failing), servers)
    if outage and state.outage_since is None:
        state.outage_since = now
        warning = (
            f"{len(failing)} of {servers} servers are failing at once, so the fault is probably the hub's own"
            " network, DNS or clock. Nobody is hidden while this lasts."
        )
        log.warning(warning)
        notify(session, now, warning)
    elif not outage and state.outage_since:
        state.outage_since = None
        for server in failing:
            make_due(server, now)  # each is retried before it can be hidden
