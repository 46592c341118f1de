"""Helpers that moderator actions share: the transaction, errors, input parsing, and closing reports."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, exists, func, or_, select, update
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.directory.addresses import recognise
from app.directory.aggregate import aggregate_after_change
from app.directory.browse.people import find_person
from app.directory.dirty import any_dirty
from app.directory.topics import topic_key, topic_name
from app.directory.visibility import TargetKind
from app.errors import HubError
from app.hub import Hub
from app.models.directory import Article, Share
from app.models.moderation import AuditEntry, Report
from app.protocol.article_key import KEY_PATTERN, article_key
from app.protocol.fields import clean
from app.protocol.urls import dns_name, parse_address, publisher_of, web_url

MAX_REASON, MAX_NOTE = 1000, 4000


class ModerationError(HubError):
    """The request was incomplete or invalid."""


class CollisionError(ModerationError):
    """Someone else changed the target first."""


class Description(NamedTuple):
    """How the audit log describes a target."""

    host: str | None  # its server or publisher
    label: str | None = None  # an article's headline, or else its address


@contextmanager
def moderator_transaction(hub: Hub) -> Iterator[Session]:
    """A write transaction, followed by aggregation if it changed anything that is ranked."""
    with hub.db.write() as session:
        yield session
        shares_changed = any_dirty(session)
    if shares_changed:
        aggregate_after_change(hub)


def typed_text(text: str | None, what: str, limit: int) -> str | None:
    """Clean text from a form and check its length. Returns None if it is empty."""
    cleaned = clean((text or "").replace("\r\n", "\n").replace("\t", " ")).strip()
    if len(cleaned) > limit:
        raise ModerationError(f"The {what} has {len(cleaned):,} characters; shorten it to {limit:,}.")
    return cleaned or None


def parse_target(kind: TargetKind, typed: str) -> str | None:
    """Turn typed text into a target key, or None. Accepts a name or the URL of the hub's page for it."""
    if kind == TargetKind.REMARK:
        address, _, key = typed.rpartition("/")
        person = parse_address(address)
        return f"{'@'.join(person)}/{key}" if person and KEY_PATTERN.fullmatch(key) else None
    found = recognise(typed)
    if kind == TargetKind.TOPIC:
        name = topic_name(found.topic if found and found.topic else typed)
        return name and topic_key(name)
    if kind == TargetKind.PERSON:
        return "@".join(found.person) if found and found.person else None
    if kind == TargetKind.ARTICLE:
        return found.page_key or found.keys[0] if found and found.keys and not found.is_bare_name else None
    name = dns_name(
        found.page_host or found.host if found and found.host else re.sub(r"^\*?\.|/$", "", typed)
    )
    # An article's key ignores "www.", so its publisher must too.
    return (
        name.removeprefix("www.") if name and kind == TargetKind.PUBLISHER and name.count(".") > 1 else name
    )


def published_by(domain: str) -> ColumnElement[bool]:
    return or_(Article.publisher == domain, Article.publisher.endswith(f".{domain}"))


def describe(session: Session, kind: str, target: str, typed: str = "") -> Description:
    """Find a target's host and label. For an unshared article, use the typed URL or earlier log entries."""
    if kind == TargetKind.TOPIC:
        return Description(None)
    if kind == TargetKind.REMARK:
        address = target.partition("/")[0]
        return Description(address.rpartition("@")[2], f"a remark by {address}")
    if kind != TargetKind.ARTICLE:
        return Description(target.rpartition("@")[2])
    if shared := session.execute(
        select(Article.publisher, Article.title).where(Article.key == target)
    ).first():
        return Description(*shared)
    if (url := web_url(typed)) and article_key(url) == target:
        return Description(publisher_of(url), url)
    labelled = select(AuditEntry).where(AuditEntry.target == target, AuditEntry.label.is_not(None))
    earlier = session.scalar(labelled.order_by(AuditEntry.id.desc()).limit(1))
    return Description(earlier.host, earlier.label) if earlier else Description(None)


def log_about(
    session: Session,
    now: datetime,
    actor: Actor,
    action: Action,
    target: str,
    about: Description,
    note: str | None = None,
) -> None:
    log_action(session, now, actor, action, target, host=about.host, label=about.label, note=note)


def close_for_suspension(session: Session, server: str, actor: Actor, now: datetime) -> None:
    close_reports(session, Report.is_open_on_server(server), "suspend", actor, now)


def reopen_after_suspension(session: Session, server: str, suspended_at: datetime) -> None:
    closed_by_suspension = (
        Report.is_on_server(server),
        Report.resolution == "suspend",
        Report.resolved_at == suspended_at,
    )
    reopened = update(Report).values(resolved_at=None, resolved_by=None, resolution=None)
    session.connection().execute(reopened.where(*closed_by_suspension))


def close_for_restriction(
    session: Session, kind: TargetKind, target: str, actor: Actor, now: datetime
) -> int:
    """Close the reports that a restriction resolves, and count them.

    A block closes none, since listed servers stay listed.
    """
    if kind == TargetKind.PUBLISHER:
        is_by_publisher = exists().where(Article.key == Report.target, published_by(target))
        return close_reports(
            session, and_(Report.kind == TargetKind.ARTICLE, is_by_publisher), "hide-publisher", actor, now
        )
    return close_reports(session, and_(Report.kind == kind, Report.target == target), "hide", actor, now)


def close_reports(
    session: Session, condition: ColumnElement[bool], resolution: str, actor: Actor, now: datetime
) -> int:
    closed = update(Report).values(resolved_at=now, resolved_by=actor.name, resolution=resolution)
    return session.connection().execute(closed.where(condition, Report.resolved_at.is_(None))).rowcount


def remark_text(session: Session, target: str) -> str | None:
    """What a remark says now, hidden or not. Reports and the log keep no copy, so it goes with its share."""
    address, _, key = target.partition("/")
    handle, _, server = address.partition("@")
    person = find_person(session, server, handle)
    remarks = select(func.max(Share.remark)).join(Article).where(Article.key == key)
    return session.scalar(remarks.where(Share.person_id == person.id)) if person else None
