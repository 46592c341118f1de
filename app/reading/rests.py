"""Backing off from a whole host that answers 429, since its limit is for the hub and not for one feed."""

from collections.abc import Callable
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.fetch.errors import FetchError
from app.fetch.reply import Reply
from app.hub import Hub
from app.models.due import is_past
from app.models.reading import HostRest
from app.protocol.urls import host_of
from app.reading.pace import LONGEST_HOST_REST, SHORTEST_INTERVAL


def resting_until(session: Session, url: str, now: datetime) -> datetime | None:
    until = session.scalar(select(HostRest.until).where(HostRest.host == host_of(url)))
    return None if until is None or is_past(until, now, LONGEST_HOST_REST) else until


def begin_rest(session: Session, url: str, retry_at: datetime | None, now: datetime) -> datetime:
    """Returns when it ends."""
    asked = min(retry_at or now + SHORTEST_INTERVAL, now + LONGEST_HOST_REST)
    until = max(asked, resting_until(session, url, now) or asked)
    session.merge(HostRest(host=host_of(url), until=until))
    return until


def rest_reason(url: str) -> str:
    return f"{host_of(url)} answered 429 Too Many Requests, so the hub is leaving it alone for now"


def fetch_unless_resting(
    hub: Hub, url: str, limit: int, accept: str, permit: Callable[[str], None] = lambda url: None
) -> Reply:
    """For requests other than feeds. Raises FetchError, or whatever `permit` raises."""

    def check(address: str) -> None:
        with hub.db.read() as session:
            if resting_until(session, address, hub.now()):
                raise FetchError(rest_reason(address))
        permit(address)

    check(url)
    reply = hub.fetcher.get(url, limit, accept=accept, upgrade=True, check_redirect=lambda to: check(to.href))
    if reply.status == 429:
        with hub.db.write() as session:
            begin_rest(session, reply.url, reply.retry_at(hub.now()), hub.now())
    return reply
