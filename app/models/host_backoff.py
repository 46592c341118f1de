"""Per-host back-off at a rate limit. The host's limit applies to the whole hub, not to one URL."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.db.base import Base
from app.db.sql import among, due_condition
from app.fetch.schedule import LONGEST_HOST_BACKOFF, SHORTEST_INTERVAL


class HostBackoff(Base):
    """A host that the crawl, the poller and previews must not contact before `until`."""

    __tablename__ = "host_backoffs"

    host: Mapped[str] = mapped_column(primary_key=True)
    until: Mapped[datetime]


def backoffs(session: Session, hosts: set[str], now: datetime) -> dict[str, datetime]:
    """When each back-off ends, for the given hosts that have one."""
    in_force = among(HostBackoff.host, hosts), ~due_condition(HostBackoff.until, now, LONGEST_HOST_BACKOFF)
    return dict(session.execute(select(HostBackoff.host, HostBackoff.until).where(*in_force)).all())


def backoff_end(session: Session, host: str, now: datetime) -> datetime | None:
    return backoffs(session, {host}, now).get(host)


def back_off(session: Session, host: str, retry_at: datetime | None, now: datetime) -> datetime:
    """Start or extend a host's back-off, and return when it ends."""
    requested = min(retry_at or now + SHORTEST_INTERVAL, now + LONGEST_HOST_BACKOFF)
    until = max(requested, backoff_end(session, host, now) or requested)
    session.merge(HostBackoff(host=host, until=until))
    return until


def backoff_reason(host: str) -> str:
    return f"{host} answered 429 Too Many Requests or said it would, so the hub is leaving it alone for now"
