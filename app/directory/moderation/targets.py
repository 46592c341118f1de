"""The people, articles and domains that moderators act on: reading what they type, and logging it."""

import re
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, or_, select
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.directory.visibility import Kind
from app.models.directory import Article
from app.models.moderation import AuditEntry
from app.protocol.article_key import KEY_PATTERN, article_key
from app.protocol.names import dns_name, parse_address
from app.protocol.urls import host_of, publisher_of, serialise, web_url


class Description(NamedTuple):
    host: str | None  # its server or publisher
    label: str | None = None  # an article's headline, or else its address


def parse_target(kind: Kind, typed: str) -> str | None:
    if kind == Kind.PERSON:
        address = parse_address(typed)
        return "@".join(address) if address else None
    if kind == Kind.ARTICLE:
        # Moderators will paste the hub's own page for the article as often as the publisher's.
        page = r"(?:https?://[^/]+(?:/admin)?/articles/)?"
        own_page = re.fullmatch(rf"{page}({KEY_PATTERN.pattern})(?:[?#].*)?", typed)
        return own_page[1] if own_page else article_key(typed)
    href = serialise(typed)
    name = dns_name(host_of(href) if href else re.sub(r"^\*?\.|/$", "", typed))
    # An article's key ignores "www.", so its publisher must too.
    return name.removeprefix("www.") if name and kind == Kind.PUBLISHER and name.count(".") > 1 else name


def published_by(domain: str) -> ColumnElement[bool]:
    return or_(Article.publisher == domain, Article.publisher.endswith(f".{domain}"))


def describe(session: Session, kind: str, target: str, typed: str = "") -> Description:
    """An article that nobody shares is known by what was typed, or by what the log said of it before."""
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
