"""Visitors' reports on servers, people and articles, and what moderators make of them."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, update
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.directory.browse.articles import find_article
from app.directory.browse.people import find_person
from app.directory.browse.servers import find_listed
from app.directory.moderation.acting import CollisionError, ModerationError, moderating, typed_text
from app.directory.moderation.decisions import Ruling, decide
from app.directory.moderation.restrictions import find_restriction, restrict
from app.directory.notices import notify
from app.directory.visibility import Kind
from app.hub import Hub
from app.models.directory import Article
from app.models.moderation import Report

MAX_DETAILS = 1000
MOST_OPEN_ON_ONE_TARGET = 20

CATEGORIES = {
    "spam": "Spam or advertising",
    "abuse": "Harassment or hate",
    "unlawful": "Unlawful material",
    "impersonation": "Impersonation",
    "privacy": "Listed without consent",
    "other": "Something else",
}
RESOLUTIONS = {
    "server": ("suspend", "dismiss"),
    "person": ("hide", "suspend", "dismiss"),
    "article": ("hide", "hide-publisher", "dismiss"),
}


@dataclass(frozen=True)
class Subject:
    kind: str
    target: str
    label: str


def find_subject(session: Session, kind: str, target: str) -> Subject | None:
    """Only what a visitor can see can be reported."""
    handle, _, host = target.partition("@")
    if kind == "server" and (server := find_listed(session, target)):
        return Subject(kind, target, server.title)
    if kind == "person" and (person := find_person(session, host, handle)):
        return Subject(kind, target, person.display_name)
    if kind == "article" and (article := find_article(session, target)):
        return Subject(kind, target, f"{article.title} ({article.publisher})")
    return None


def file_report(hub: Hub, subject: Subject, category: str, details: str) -> None:
    text = typed_text(details, "description", MAX_DETAILS)
    if category not in CATEGORIES:
        raise ModerationError("Choose what is wrong.")
    if category == "other" and not text:
        raise ModerationError("Say in a few words what is wrong.")
    with hub.db.write() as session:
        alike = (Report.kind == subject.kind, Report.target == subject.target, Report.resolved_at.is_(None))
        waiting = session.scalar(select(func.count()).where(*alike)) or 0
        if waiting >= MOST_OPEN_ON_ONE_TARGET:
            raise ModerationError("Moderators already have many reports on this, and will look at it.")
        session.add(Report(**vars(subject), category=category, details=text, created_at=hub.now()))
        if not waiting:
            notify(session, hub.now(), f"A visitor reported the {subject.kind} {subject.target}.")


def resolve_report(hub: Hub, report_id: int, resolution: str, actor: Actor, reason: str | None) -> None:
    """Acting on a target closes every open report on it; dismissing closes this one alone."""
    with moderating(hub) as session:
        now, report = hub.now(), session.get(Report, report_id)
        if report is None:
            raise CollisionError("That report no longer exists.")
        if report.resolved_at:
            raise CollisionError(
                f"{report.resolved_by} has already resolved that report ({report.resolution})."
            )
        if resolution not in RESOLUTIONS[report.kind]:
            raise ModerationError(f"A report on this {report.kind} cannot be resolved that way.")
        _act(session, report, resolution, actor, reason, now)
        closed = update(Report).values(resolved_at=now, resolved_by=actor.name, resolution=resolution)
        session.execute(closed.where(_settled_by(report, resolution), Report.resolved_at.is_(None)))


def _settled_by(report: Report, resolution: str) -> ColumnElement[bool]:
    if resolution == "suspend":
        server = report.target.rpartition("@")[2]
        return (Report.target == server) | Report.target.endswith(f"@{server}")
    return Report.id == report.id if resolution == "dismiss" else Report.target == report.target


def _act(
    session: Session, report: Report, resolution: str, actor: Actor, reason: str | None, now: datetime
) -> None:
    note = f"Reported for: {CATEGORIES[report.category]}"
    if resolution == "dismiss":
        log_action(session, now, actor, Action.DISMISSED_REPORT, report.target, note=note)
    elif resolution == "suspend":
        decide(session, Ruling("suspend", actor, reason, note), report.target.rpartition("@")[2], now)
    else:
        kind, target = Kind(report.kind), report.target
        if resolution == "hide-publisher":
            publisher = session.scalar(select(Article.publisher).where(Article.key == target))
            if publisher is None:
                raise CollisionError("Nobody shares that article any more, so its publisher is not known.")
            kind, target = Kind.PUBLISHER, publisher
        if not find_restriction(session, kind, target):
            restrict(session, kind, target, actor, note, now)
