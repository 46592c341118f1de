"""Closing the reports that a decision resolves, wherever it was made."""

from datetime import datetime

from sqlalchemy import ColumnElement, and_, exists, update
from sqlalchemy.orm import Session

from app.audit import Actor
from app.directory.moderation.targets import published_by
from app.directory.visibility import Kind
from app.models.directory import Article
from app.models.moderation import Report


def close_for_suspension(session: Session, server: str, actor: Actor, now: datetime) -> None:
    close_reports(session, Report.is_open_on_server(server), "suspend", actor, now)


def reopen_after_suspension(session: Session, server: str, suspended_at: datetime) -> None:
    closed_by_it = (
        Report.is_on_server(server),
        Report.resolution == "suspend",
        Report.resolved_at == suspended_at,
    )
    reopened = update(Report).values(resolved_at=None, resolved_by=None, resolution=None)
    session.connection().execute(reopened.where(*closed_by_it))


def close_for_restriction(session: Session, kind: Kind, target: str, actor: Actor, now: datetime) -> int:
    """A block closes no report, since listed servers stay listed."""
    if kind == Kind.PUBLISHER:
        theirs = exists().where(Article.key == Report.target, published_by(target))
        return close_reports(session, and_(Report.kind == Kind.ARTICLE, theirs), "hide-publisher", actor, now)
    return close_reports(session, and_(Report.kind == kind, Report.target == target), "hide", actor, now)


def close_reports(
    session: Session, which: ColumnElement[bool], resolution: str, actor: Actor, now: datetime
) -> int:
    closed = update(Report).values(resolved_at=now, resolved_by=actor.name, resolution=resolution)
    return session.connection().execute(closed.where(which, Report.resolved_at.is_(None))).rowcount
