"""The people, articles and domains that moderators act on: reading what they type, and logging it."""

import re
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.directory.recogniser import recognise
from app.directory.topics import topic_key, topic_name
from app.directory.visibility import Kind
from app.models.directory import Article
from app.models.moderation import AuditEntry
from app.protocol.article_key import article_key
from app.protocol.names import dns_name
from app.protocol.urls import publisher_of, web_url


class Description(NamedTuple):
    host: str | None  # its server or publisher
    label: str | None = None  # an article's headline, or else its address


def parse_target(kind: Kind, typed: str) -> str | None:
    """Moderators will paste the hub's own page for something as often as its name."""
    found = recognise(typed)
    if kind == Kind.TOPIC:
        name = topic_name(found.topic if found and found.topic else typed)
        return name and topic_key(name)
    if kind == Kind.PERSON:
        return "@".join(found.person) if found and found.person else None
    if kind == Kind.ARTICLE:
        return found.page_key or found.keys[0] if found and found.keys and not found.is_bare_name else None
    name = dns_name(
        found.page_host or found.host if found and found.host else re.sub(r"^\*?\.|/$", "", typed)
    )
    # An article's key ignores "www.", so its publisher must too.
    return name.removeprefix("www.") if name and kind == Kind.PUBLISHER and name.count(".") > 1 else name


def published_by(domain: str) -> ColumnElement[bool]:
    return or_(Article.publisher == domain, Article.publisher.endswith(f".{domain}"))


def describe(session: Session, kind: str, target: str, typed: str = "") -> Description:
    """An article that nobody shares is described from what was typed, or from its earlier log entries."""
    if kind == Kind.TOPIC:
        return Description(None)
    if kind != Kind.ARTICLE:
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
