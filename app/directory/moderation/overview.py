"""Read-only queries behind the console."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session, selectinload

from app.audit import Action
from app.directory.browse.paging import Page, window
from app.directory.states import State
from app.hub import Hub
from app.models.accounts import User
from app.models.base import EPOCH
from app.models.directory import CrawlRun, Person, Server, SharedFeed
from app.models.moderation import AuditEntry, Report, Restriction
from app.models.state import HubState, hub_state

STALLED_AFTER = timedelta(minutes=5)
_SHOWN = 50

T = TypeVar("T")


class Waiting(NamedTuple):
    pending: int
    flagged: int
    reports: int
    outage: int


@dataclass(frozen=True)
class QueueRow:
    server: Server
    people: int
    refusals: int  # rejections and suspensions of this very server
    domain_refusals: int  # and of others on its registrable domain


@dataclass(frozen=True)
class HealthReport:
    by_state: dict[str, int]
    failing_servers: Page[Server]
    failing_feeds: Page[SharedFeed]
    runs: Sequence[CrawlRun]


def paged(session: Session, rows: Select[T], page: int, size: int = _SHOWN) -> Page[T]:
    total = (
        session.scalar(rows.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)) or 0
    )
    number, offset = window(page, size, total)
    return Page(session.scalars(rows.offset(offset).limit(size)).all(), number, size, total)


def count_waiting(session: Session) -> Waiting:
    counts = (
        select(func.count()).where(Server.state == State.PENDING),
        select(func.count()).where(Server.flag > ""),
        select(func.count()).where(Report.resolved_at.is_(None)),
        select(func.count(HubState.outage_since)),
    )
    return Waiting(*session.execute(select(*(count.scalar_subquery() for count in counts))).one())


def list_for_review(session: Session, view: str, text: str, page: int) -> Page[QueueRow]:
    """Servers in one state, or the flagged ones. Applications come oldest first, the rest newest first."""
    servers = select(Server).where(Server.flag > "" if view == "flagged" else Server.state == view)
    if text:
        servers = servers.where(Server.name.contains(text.lower(), autoescape=True))
    order = (
        (Server.state_since, Server.id)
        if view == State.PENDING
        else (Server.state_since.desc(), Server.id.desc())
    )
    found = paged(session, servers.order_by(*order), page)
    return Page(_with_background(session, found.items), found.number, found.size, found.total)


def review_rows(session: Session, names: list[str]) -> dict[str, QueueRow]:
    servers = session.scalars(select(Server).where(Server.name.in_(names))).all()
    return {row.server.name: row for row in _with_background(session, servers)}


def _with_background(session: Session, servers: Sequence[Server]) -> list[QueueRow]:
    ids, domains = [server.id for server in servers], {server.domain for server in servers}
    counts = select(Person.server_id, func.count()).where(Person.server_id.in_(ids))
    people = dict(session.execute(counts.group_by(Person.server_id)).all())
    refusals = select(AuditEntry.domain, AuditEntry.target).where(
        AuditEntry.domain.in_(domains), _is_one_of(Action.REJECTED, Action.SUSPENDED)
    )
    rows = session.execute(refusals).all()
    by_domain, by_server = Counter(domain for domain, _ in rows), Counter(target for _, target in rows)
    return [
        QueueRow(
            each, people.get(each.id, 0), by_server[each.name], by_domain[each.domain] - by_server[each.name]
        )
        for each in servers
    ]


def _is_one_of(*actions: Action) -> ColumnElement[bool]:
    """The empty string keeps the planner on the domain's index, which is far narrower than the action's."""
    return (AuditEntry.action + "").in_(actions)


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


def next_in_queue(session: Session, server: Server) -> str | None:
    """The application after this one; after the last, or after any other server, the oldest."""
    pending = select(Server.name).where(Server.state == State.PENDING, Server.id != server.id)
    first = pending.order_by(Server.state_since, Server.id).limit(1)
    later = (Server.state_since > server.state_since) | (Server.id > server.id)
    return session.scalar(first.where(Server.state_since >= server.state_since, later)) or session.scalar(
        first
    )


def people_of(session: Session, server: Server, page: int) -> Page[Person]:
    """Hidden and not yet listed people too."""
    people = select(Person).where(Person.server_id == server.id).order_by(Person.handle)
    return paged(session, people.options(selectinload(Person.feeds)), page, 20)


def first_feeds(session: Session, server: Server, count: int) -> list[tuple[str, str]]:
    """(handle, address) of some people's first feed."""
    feeds = select(Person.handle, SharedFeed.xml_url).join(SharedFeed, SharedFeed.person_id == Person.id)
    theirs = feeds.where(Person.server_id == server.id, SharedFeed.position == 0).order_by(Person.handle)
    return [(handle, url) for handle, url in session.execute(theirs.limit(count))]


def history_of(session: Session, server: Server) -> tuple[Sequence[AuditEntry], Sequence[AuditEntry]]:
    """The server's own entries, and decisions on others of its registrable domain; newest first."""
    latest = select(AuditEntry).order_by(AuditEntry.id.desc()).limit(_SHOWN)
    decisions = (
        Action.APPROVED,
        Action.REJECTED,
        Action.SUSPENDED,
        Action.RESTORED,
        Action.REOPENED,
        Action.NOTED,
    )
    others = (
        AuditEntry.domain == server.domain,
        AuditEntry.target != server.name,
        _is_one_of(*decisions),
    )
    own = latest.where(AuditEntry.target == server.name)
    return session.scalars(own).all(), session.scalars(latest.where(*others)).all()


def crawl_progress(session: Session, server: Server) -> tuple[int, int]:
    """How many of its feeds have been read in the current round, and how many it has."""
    read = func.count().filter(
        SharedFeed.read_at >= server.round_began_at if server.round_began_at else SharedFeed.read_at > EPOCH
    )
    done, total = session.execute(select(read, func.count()).where(SharedFeed.server_id == server.id)).one()
    return done, total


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


def health_report(session: Session, servers_page: int, feeds_page: int) -> HealthReport:
    listed = Server.state == State.LISTED
    by_state = dict(session.execute(select(Server.state, func.count()).group_by(Server.state)).all())
    failing = select(Server).where(listed, Server.failures > 0).order_by(Server.last_good_at, Server.id)
    troubled = (
        SharedFeed.server_id.in_(select(Server.id).where(listed)),
        SharedFeed.troubled,
        SharedFeed.error.is_not(None),
    )
    return HealthReport(
        by_state={state: by_state.get(state, 0) for state in State},
        failing_servers=paged(session, failing, servers_page),
        failing_feeds=paged(
            session,
            select(SharedFeed).where(*troubled).order_by(SharedFeed.server_id, SharedFeed.id),
            feeds_page,
        ),
        runs=session.scalars(select(CrawlRun).order_by(CrawlRun.started_at.desc()).limit(10)).all(),
    )


def scheduler_state(session: Session, hub: Hub) -> str:
    """Running or stalled; or off, when this process leaves the work to something else."""
    last = max(hub_state(session).ticked_at or EPOCH, hub.opened_at)
    if not hub.settings.scheduler:
        return "off"
    return "stalled" if hub.now() - last > STALLED_AFTER else "running"
