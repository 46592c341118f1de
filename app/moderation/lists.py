"""Queries for the console's lists: reports, restrictions, accounts, the audit log and lockstep domains."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import ColumnElement, false, func, or_, select
from sqlalchemy.orm import Session

from app.db.base import EPOCH
from app.db.sql import among
from app.directory.browse.articles import articles_by_id
from app.directory.browse.paging import Page, paged
from app.directory.browse.servers import LISTED
from app.directory.listings import LOCKSTEP, stored_list
from app.directory.state_machine import State
from app.directory.trends.score import Lockstep
from app.directory.visibility import TargetKind
from app.models.accounts import User
from app.models.directory import Article, Server
from app.models.moderation import AuditEntry, Report, Restriction, forward_host, reverse_host
from app.models.sharing import LocalProfile
from app.models.state import HubState
from app.moderation.actions import parse_target
from app.protocol.urls import origin_of, serialise

_MAX_SERVERS_PER_SET = 20


class WaitingCounts(NamedTuple):
    pending: int
    flagged: int
    reports: int
    outage: int
    profiles: int


class LockstepEvidence(NamedTuple):
    found: Lockstep
    servers: list[str]
    examples: list[Article]


def count_waiting(session: Session) -> WaitingCounts:
    counts = (
        select(func.count()).where(Server.state == State.PENDING),
        select(func.count()).where(Server.flag > ""),
        select(func.count()).where(Report.resolved_at.is_(None)),
        select(func.count(HubState.outage_since)),
        select(func.count()).where(LocalProfile.state == State.PENDING),
    )
    return WaitingCounts(*session.execute(select(*(count.scalar_subquery() for count in counts))).one())


def list_reports(session: Session, resolved: bool, page: int) -> Page[Report]:
    """A page of open reports, oldest first, or of resolved ones, newest first."""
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
    """Entries below the id `before`, newest first. `filters` maps column names to values as typed."""
    matchers: dict[str, Callable[[str], ColumnElement[bool]]] = {
        "target": partial(_matches_target, session),
        "actor": _matches_actor,
    }
    conditions = [
        matchers[name](value) if name in matchers else getattr(AuditEntry, name) == value
        for name, value in filters.items()
    ]
    if before:
        conditions.append(AuditEntry.id < before)
    return session.scalars(
        select(AuditEntry).where(*conditions).order_by(AuditEntry.id.desc()).limit(limit)
    ).all()


def lockstep_evidence(session: Session) -> list[LockstepEvidence]:
    """The sets of domains that the last ranking found sharing the same articles, with examples."""
    sets = [Lockstep(*each) for each in stored_list(session, LOCKSTEP)]
    domains = {domain for each in sets for domain in each.domains}
    servers = session.execute(
        select(Server.name, Server.domain).where(Server.domain.in_(domains), LISTED)
    ).all()
    articles = articles_by_id(session, (id for each in sets for id in each.example_ids))
    return [
        LockstepEvidence(
            each,
            sorted(name for name, domain in servers if domain in each.domains)[:_MAX_SERVERS_PER_SET],
            [articles[id] for id in each.example_ids if id in articles],
        )
        for each in sets
    ]


def _matches_target(session: Session, typed: str) -> ColumnElement[bool]:
    """The target filter. An article's URL matches it; a domain matches its subdomains, people and articles.

    Text that is not a domain with entries is also matched as a substring of host names.
    """
    url = serialise(typed) or serialise(f"https://{typed}")
    exact = {typed.lower(), parse_target(TargetKind.PERSON, typed), parse_target(TargetKind.ARTICLE, typed)}
    exact |= {url and parse_target(TargetKind.ARTICLE, url), parse_target(TargetKind.TOPIC, typed)}
    within: ColumnElement[bool] = false()
    is_a_whole_site = "@" not in typed and (not url or url == f"{origin_of(url)}/")
    if is_a_whole_site and (domain := parse_target(TargetKind.PUBLISHER, typed)):
        first = reverse_host(domain)
        within = (AuditEntry.reversed_host >= first) & (AuditEntry.reversed_host < f"{first}~")
    if session.scalar(select(AuditEntry.id).where(within).limit(1)) is None:
        hosts = session.scalars(
            select(AuditEntry.reversed_host).where(AuditEntry.reversed_host > "").distinct()
        )
        within = among(
            AuditEntry.reversed_host, [each for each in hosts if each and typed.lower() in forward_host(each)]
        )
    return or_(AuditEntry.target.in_([each for each in exact if each]), within)


def _matches_actor(typed: str) -> ColumnElement[bool]:
    """The actor filter. It ignores case, since a shell user's name may have capitals."""
    actors = select(AuditEntry.actor).where(func.lower(AuditEntry.actor) == typed.lower()).distinct()
    return AuditEntry.actor.in_(actors.correlate(None))
