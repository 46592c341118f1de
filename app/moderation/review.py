"""Queries for reviewing servers, people and articles, including those that visitors cannot see."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, and_, func, or_, select
from sqlalchemy.orm import Session, selectinload

from app.audit import Action
from app.db.base import EPOCH
from app.directory.browse.paging import Page, paged
from app.directory.registration.check import SAMPLE_FEEDS, Sample, sample_feeds
from app.directory.registration.reader import read_documents
from app.directory.state_machine import State
from app.directory.visibility import TargetKind
from app.hub import Hub
from app.models.directory import Article, Person, Server, Share, SharedFeed
from app.models.moderation import AuditEntry, Report, Restriction
from app.moderation.actions import Description, describe
from app.protocol.documents import PersonEntry, Profile
from app.protocol.urls import with_parents

_MAX_HISTORY = 50
_MAX_SHOWN = 20


@dataclass(frozen=True)
class QueueRow:
    server: Server
    people: int
    refusals: int  # rejections and suspensions of this server
    domain_refusals: int  # the same for other servers on its registrable domain
    blocked: bool


@dataclass(frozen=True)
class Inspection:
    about: Description
    stored: Person | Article | None  # None if no server publishes it
    shares: Sequence[tuple[Share, Person]]
    restrictions: Sequence[Restriction]
    reports: Sequence[Report]
    history: Sequence[AuditEntry]


@dataclass
class LiveReading:
    """What a server publishes at this moment. None of it is stored."""

    problems: list[str]
    profile: Profile | None
    roster_size: int = 0
    people: list[PersonEntry] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)


def list_for_review(session: Session, view: str, text: str, page: int) -> Page[QueueRow]:
    """Servers in one state, or the flagged ones. Applications come oldest first, the rest newest first."""
    servers = select(Server).where(
        Server.flag > "" if view == "flagged" else Server.state == view, ~Server.local
    )
    if text:
        servers = servers.where(Server.name.contains(text.lower(), autoescape=True))
    order = (
        (Server.state_since, Server.id)
        if view == State.PENDING
        else (Server.state_since.desc(), Server.id.desc())
    )
    found = paged(session, servers.order_by(*order), page)
    return found.with_items(_queue_rows(session, found.items))


def review_rows(session: Session, names: list[str]) -> dict[str, QueueRow]:
    """Queue rows for the named servers, by name."""
    servers = session.scalars(select(Server).where(Server.name.in_(names))).all()
    return {row.server.name: row for row in _queue_rows(session, servers)}


def next_in_queue(session: Session, server: Server) -> str | None:
    """The name of the next pending server after this one, wrapping round to the oldest."""
    pending = select(Server.name).where(Server.state == State.PENDING, Server.id != server.id)
    first = pending.order_by(Server.state_since, Server.id).limit(1)
    later = (Server.state_since > server.state_since) | (Server.id > server.id)
    following = first.where(Server.state_since >= server.state_since, later)
    return session.scalar(following) or session.scalar(first)


def people_of(session: Session, server: Server, page: int) -> Page[Person]:
    """A page of the server's people, including hidden and not yet listed ones."""
    people = select(Person).where(Person.server_id == server.id, Person.published).order_by(Person.handle)
    return paged(session, people.options(selectinload(Person.all_feeds)), page, 20)


def first_feeds(session: Session, server: Server, count: int) -> list[tuple[str, str]]:
    """(handle, URL) of the first feed of each of up to `count` people."""
    feeds = select(Person.handle, SharedFeed.xml_url).join(SharedFeed, SharedFeed.person_id == Person.id)
    ordered = feeds.where(Person.server_id == server.id, Person.published, SharedFeed.position == 0).order_by(
        Person.handle
    )
    return [(handle, url) for handle, url in session.execute(ordered.limit(count))]


def history_of(session: Session, server: Server) -> tuple[Sequence[AuditEntry], Sequence[AuditEntry]]:
    """The server's own entries, and decisions on others of its registrable domain; newest first."""
    latest = select(AuditEntry).order_by(AuditEntry.id.desc()).limit(_MAX_HISTORY)
    decisions = (
        Action.APPROVED,
        Action.REJECTED,
        Action.SUSPENDED,
        Action.RESTORED,
        Action.REOPENED,
        Action.UNDID,
        Action.NOTED,
    )
    others = (
        AuditEntry.domain == server.domain,
        AuditEntry.target != server.name,
        _is_one_of(*decisions),
    )
    return history_by_name(session, server.name), session.scalars(latest.where(*others)).all()


def history_by_name(session: Session, name: str) -> Sequence[AuditEntry]:
    """A target's audit entries, newest first. Lookup is by name, so it works after a withdrawal."""
    own = select(AuditEntry).where(AuditEntry.target == name)
    return session.scalars(own.order_by(AuditEntry.id.desc()).limit(_MAX_HISTORY)).all()


def crawl_progress(session: Session, server: Server) -> tuple[int, int]:
    """How many of its feeds have been read in the current round, and how many it has."""
    read = func.count().filter(
        SharedFeed.read_at >= server.round_began_at if server.round_began_at else SharedFeed.read_at > EPOCH
    )
    done, total = session.execute(select(read, func.count()).where(SharedFeed.server_id == server.id)).one()
    return done, total


def inspect(session: Session, kind: TargetKind, target: str) -> Inspection:
    """Gather what the hub knows about a person or an article, visible or not."""
    about = describe(session, kind, target)
    covering = and_(Restriction.kind == kind, Restriction.target == target)
    stored: Person | Article | None
    if kind == TargetKind.PERSON:
        handle, _, host = target.partition("@")
        server_id = select(Server.id).where(Server.name == host).correlate(None).scalar_subquery()
        people = select(Person).where(Person.server_id == server_id, Person.published)
        stored, owner = session.scalar(people.where(Person.handle == handle)), Share.person_id
    else:
        stored, owner = session.scalar(select(Article).where(Article.key == target)), Share.article_id
        publishers = Restriction.target.in_(with_parents(about.host or ""))
        covering = or_(covering, and_(Restriction.kind == TargetKind.PUBLISHER, publishers))
    shares = select(Share, Person).join(Person, Person.id == Share.person_id).order_by(Share.shared_at.desc())
    reports = select(Report).where(Report.kind == kind, Report.target == target).order_by(Report.id.desc())
    return Inspection(
        about,
        stored,
        session.execute(shares.where(owner == stored.id).limit(_MAX_SHOWN)).all() if stored else [],
        session.scalars(select(Restriction).where(covering)).all(),
        session.scalars(reports.limit(_MAX_SHOWN)).all(),
        history_by_name(session, target),
    )


def read_live(hub: Hub, name: str) -> LiveReading:
    """Fetch a server's documents and a sample of its feeds, without storing anything."""
    with read_documents(hub, name) as found:
        reading = LiveReading(found.problems, found.profile)
        if found.roster:
            reading.roster_size, reading.people = len(found.roster.people), found.roster.people[:_MAX_SHOWN]
    feeds = [(person.handle, person.feeds[0].xml_url) for person in reading.people if person.feeds]
    reading.samples = sample_feeds(hub, feeds[:SAMPLE_FEEDS])
    return reading


def _queue_rows(session: Session, servers: Sequence[Server]) -> list[QueueRow]:
    domains = {server.domain for server in servers}
    refusals = select(AuditEntry.domain, AuditEntry.target).where(
        AuditEntry.domain.in_(domains), _is_one_of(Action.REJECTED, Action.SUSPENDED)
    )
    rows = session.execute(refusals).all()
    by_domain, by_server = Counter(domain for domain, _ in rows), Counter(target for _, target in rows)
    blocks = set(session.scalars(select(Restriction.target).where(Restriction.kind == TargetKind.BLOCK)))
    return [
        QueueRow(
            server=each,
            people=each.roster_size,
            refusals=by_server[each.name],
            domain_refusals=by_domain[each.domain] - by_server[each.name],
            blocked=not blocks.isdisjoint(with_parents(each.name)),
        )
        for each in servers
    ]


def _is_one_of(*actions: Action) -> ColumnElement[bool]:
    """Filter by action. Adding "" keeps the planner on the domain index, which is far more selective."""
    return (AuditEntry.action + "").in_(actions)
