"""Looking at what visitors cannot: a hidden person or article, or a suspended server."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import and_, or_, select
from sqlalchemy.orm import Session

from app.directory.moderation.review import history_by_name
from app.directory.moderation.targets import Description, describe
from app.directory.registration.check import SAMPLE_FEEDS, Sample, sample_feeds
from app.directory.registration.publication import read_publication
from app.directory.visibility import Kind
from app.hub import Hub
from app.models.directory import Article, Person, Server, Share
from app.models.moderation import AuditEntry, Report, Restriction
from app.protocol.names import with_parents
from app.protocol.profile import Profile
from app.protocol.roster import PersonEntry

_SHOWN = 20


@dataclass(frozen=True)
class Inspection:
    about: Description
    stored: Person | Article | None  # None once its server no longer publishes it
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


def inspect(session: Session, kind: Kind, target: str) -> Inspection:
    """A person or an article, visible or not."""
    about = describe(session, kind, target)
    covering = and_(Restriction.kind == kind, Restriction.target == target)
    stored: Person | Article | None
    if kind == Kind.PERSON:
        handle, _, host = target.partition("@")
        server_id = select(Server.id).where(Server.name == host).correlate(None).scalar_subquery()
        people = select(Person).where(Person.server_id == server_id, Person.published)
        stored, owner = session.scalar(people.where(Person.handle == handle)), Share.person_id
    else:
        stored, owner = session.scalar(select(Article).where(Article.key == target)), Share.article_id
        publishers = Restriction.target.in_(with_parents(about.host or ""))
        covering = or_(covering, and_(Restriction.kind == Kind.PUBLISHER, publishers))
    shares = select(Share, Person).join(Person, Person.id == Share.person_id).order_by(Share.shared_at.desc())
    reports = select(Report).where(Report.kind == kind, Report.target == target).order_by(Report.id.desc())
    return Inspection(
        about,
        stored,
        session.execute(shares.where(owner == stored.id).limit(_SHOWN)).all() if stored else [],
        session.scalars(select(Restriction).where(covering)).all(),
        session.scalars(reports.limit(_SHOWN)).all(),
        history_by_name(session, target),
    )


def read_live(hub: Hub, name: str) -> LiveReading:
    with read_publication(hub, name) as found:
        reading = LiveReading(found.problems, found.profile)
        if found.roster:
            reading.roster_size, reading.people = len(found.roster.people), found.roster.people[:_SHOWN]
    feeds = [(person.handle, person.feeds[0].xml_url) for person in reading.people if person.feeds]
    reading.samples = sample_feeds(hub, feeds[:SAMPLE_FEEDS])
    return reading
