"""Visitors' reports on servers, people, articles, topics and remarks, and how moderators resolve them."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.audit import Action, Actor
from app.directory.browse.articles import find_article
from app.directory.browse.people import find_person
from app.directory.browse.servers import find_listed, find_server
from app.directory.browse.topics import find_topic
from app.directory.state_machine import State
from app.directory.visibility import TargetKind, load_hidden
from app.directory.webhook import queue_notification
from app.hub import Hub
from app.models.moderation import Report
from app.moderation.actions import (
    CollisionError,
    ModerationError,
    close_reports,
    describe,
    log_about,
    moderator_transaction,
    remark_text,
    typed_text,
)
from app.moderation.decisions import Ruling, decide
from app.moderation.profiles import decide_profile
from app.moderation.restrictions import find_restriction, restrict

MAX_DETAILS = 1000
_MAX_OPEN_PER_TARGET = 20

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
    "topic": ("hide", "dismiss"),
    "remark": ("hide", "dismiss"),
}


@dataclass(frozen=True)
class Subject:
    kind: str
    target: str
    label: str


def find_subject(session: Session, kind: str, target: str) -> Subject | None:
    """Look up the subject of a report. Only what visitors can see can be reported."""
    handle, _, host = target.partition("@")
    if kind == "server" and (server := find_listed(session, target)):
        return Subject(kind, target, server.title)
    if kind == "person" and (person := find_person(session, host, handle)):
        return Subject(kind, target, person.display_name)
    if kind == "article" and (article := find_article(session, target)):
        return Subject(kind, target, f"{article.title} ({article.publisher})")
    if kind == "topic" and (topic := find_topic(session, target)):
        return Subject(kind, topic.key, topic.name)
    if kind == "remark" and (text := remark_text(session, target)):
        address, _, key = target.partition("/")
        if load_hidden(session).shown_remark(text, address, key) and (article := find_article(session, key)):
            return Subject(kind, target, f"A remark by {address} on “{article.title}”")
    return None


def file_report(hub: Hub, subject: Subject, category: str, details: str) -> None:
    text = typed_text(details, "description", MAX_DETAILS)
    if category not in CATEGORIES:
        raise ModerationError("Choose what is wrong.")
    if category == "other" and not text:
        raise ModerationError("Say in a few words what is wrong.")
    with hub.db.write() as session:
        if find_subject(session, subject.kind, subject.target) is None:
            return  # it was taken down meanwhile, and no decision is left that would close the report
        open_on_target = (
            Report.kind == subject.kind,
            Report.target == subject.target,
            Report.resolved_at.is_(None),
        )
        open_count = session.scalar(select(func.count()).where(*open_on_target)) or 0
        if open_count >= _MAX_OPEN_PER_TARGET:
            raise ModerationError("Moderators already have many reports on this, and will look at it.")
        session.add(Report(**vars(subject), category=category, details=text, created_at=hub.now()))
        if not open_count:
            # A topic's name is untrusted free text, so it is left out.
            what = "a topic" if subject.kind == TargetKind.TOPIC else f"the {subject.kind} {subject.target}"
            queue_notification(session, hub.now(), f"A visitor reported {what}.")


def resolve_report(hub: Hub, report_id: int, resolution: str, actor: Actor, reason: str | None) -> str:
    """Resolve a report and return a confirmation.

    Dismissing closes only this report. Any other resolution closes every report that it covers.
    """
    with moderator_transaction(hub) as session:
        now, report = hub.now(), _existing_report(session, report_id)
        if report.resolved_at:
            raise CollisionError(
                f"{report.resolved_by} has already resolved the report on {_display_name(report)}"
                f" ({report.resolution})."
            )
        if resolution not in RESOLUTIONS[report.kind]:
            raise ModerationError(f"A report on this {report.kind} cannot be resolved that way.")
        outcome = _apply_resolution(session, hub, report, resolution, actor, reason)
        close_reports(session, Report.id == report.id, resolution, actor, now)
    return outcome


def reopen_report(hub: Hub, report_id: int, actor: Actor) -> str:
    """Undo a dismissal. Returns a confirmation."""
    with hub.db.write() as session:
        report = _existing_report(session, report_id)
        if report.resolution != "dismiss":
            state = f"was resolved by {report.resolved_by}" if report.resolved_at else "is open already"
            raise CollisionError(f"The report on {_display_name(report)} {state}.")
        if not _is_undecided(session, report):
            raise CollisionError(f"{_display_name(report)} is no longer shown, so the report stays closed.")
        report.resolved_at = report.resolved_by = report.resolution = None
        _log(session, report, Action.REOPENED_REPORT, actor, hub.now())
    return f"You reopened the report on {_display_name(report)}."


def _is_undecided(session: Session, report: Report) -> bool:
    """Whether the subject still needs a decision. An unlisted server may return, unless it is suspended."""
    if report.kind == "server":
        server = find_server(session, report.target)
        return server is not None and server.state != State.SUSPENDED
    return find_subject(session, report.kind, report.target) is not None


def _existing_report(session: Session, report_id: int) -> Report:
    if report := session.get(Report, report_id):
        return report
    raise CollisionError("That report no longer exists.")


def _display_name(report: Report) -> str:
    if report.kind == TargetKind.REMARK:
        return f"the remark by {report.target.partition('/')[0]}"
    return f"“{report.label}”" if report.kind in (TargetKind.ARTICLE, TargetKind.TOPIC) else report.target


def _note(report: Report) -> str:
    return f"Reported for: {CATEGORIES[report.category]}"


def _log(session: Session, report: Report, action: Action, actor: Actor, now: datetime) -> None:
    about = describe(session, report.kind, report.target)
    if report.kind == TargetKind.ARTICLE and not about.label:
        about = about._replace(label=report.label)
    log_about(session, now, actor, action, report.target, about, _note(report))


def _apply_resolution(
    session: Session, hub: Hub, report: Report, resolution: str, actor: Actor, reason: str | None
) -> str:
    now = hub.now()
    if resolution == "dismiss":
        _log(session, report, Action.DISMISSED_REPORT, actor, now)
        return f"You dismissed the report on {_display_name(report)}."
    host = describe(session, report.kind, report.target).host
    if resolution == "hide":
        kind, target = TargetKind(report.kind), report.target
    elif host is None:
        raise CollisionError("Nobody shares that article any more, so its publisher is not known.")
    elif resolution == "hide-publisher":
        kind, target = TargetKind.PUBLISHER, host
    elif report.kind == TargetKind.PERSON and (server := find_server(session, host)) and server.local:
        decide_profile(
            session, hub, Ruling("suspend", actor, reason, _note(report)), report.target.partition("@")[0]
        )
        return f"You suspended {report.target}."
    else:
        decide(session, Ruling("suspend", actor, reason, _note(report)), host, now)
        return f"You suspended {host}."
    if earlier := find_restriction(session, kind, target):
        return f"{earlier.created_by} had already hidden {earlier.label}, so the report is closed."
    return restrict(session, kind, target, actor, _note(report), now)
