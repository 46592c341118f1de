"""The console's other lists: reports, restrictions, accounts and the audit log."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.directory.browse.paging import Page, paged
from app.directory.states import State
from app.models.accounts import User
from app.models.base import EPOCH
from app.models.directory import Server
from app.models.moderation import AuditEntry, Report, Restriction
from app.models.state import HubState


class Waiting(NamedTuple):
    pending: int
    flagged: int
    reports: int
    outage: int


def count_waiting(session: Session) -> Waiting:
    counts = (
        select(func.count()).where(Server.state == State.PENDING),
        select(func.count()).where(Server.flag > ""),
        select(func.count()).where(Report.resolved_at.is_(None)),
        select(func.count(HubState.outage_since)),
    )
    return Waiting(*session.execute(select(*(count.scalar_subquery() for count in counts))).one())


def list_reports(session: Session, resolved: bool, page: int) -> Page[Report]:
    """Open ones oldest first, resolved ones newest first."""
    if resolved:
        closed = select(Report).where(Report.resolved_at > EPOCH)
        return paged(session, closed.order_by(Report.resolved_at.desc(), Report.id.desc()), page, 20)
    return paged(session, select(Report).where(Report.resolved_at.is_(None)).order_by(Report.id), page, 20)


def list_restrictions(session: Session, page: int) -> Page[Restriction]:
    return paged(session, select(Restriction).order_by(Restriction.id.desc()), page)


def list_accounts(session: Session, text: str, page: int) -> tuple[Sequence[User], Page[User]]:
    """The moderators, and a page of the others whose names begin with `text`."""
    moderators = session.scalars(select(User).where(User.moderator).order_by(User.name).limit(200)).all()
    others = select(User).where(User.moderator.is_not(True), User.name >= text, User.name < f"{text}~")
    return moderators, paged(session, others.order_by(User.name), page)


def audit_entries(
    session: Session, filters: dict[str, str], before: int | None, limit: int
) -> Sequence[AuditEntry]:
    """`filters` maps column names to values. A target also finds the servers of a registrable domain."""
    conditions: list[Any] = [
        getattr(AuditEntry, name) == value for name, value in filters.items() if name != "target"
    ]
    if target := filters.get("target"):
        conditions.append((AuditEntry.target == target) | (AuditEntry.domain == target))
    if before:
        conditions.append(AuditEntry.id < before)
    return session.scalars(
        select(AuditEntry).where(*conditions).order_by(AuditEntry.id.desc()).limit(limit)
    ).all()
