"""The crawl's bookkeeping on a server: claiming it, planning its turn, and setting the next one."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, and_, func, or_, select, update
from sqlalchemy.orm import Session, undefer_group

from app.audit import CRAWLER
from app.directory.browse.servers import find_server
from app.directory.crawl.turn import FeedToRead, Turn
from app.directory.pace import INTERVAL, LONGEST_TURN, early_crawl, next_crawl, next_look_for_missing
from app.directory.people_mirror import ShareTimes
from app.directory.registration.intake import is_overtaken, known_of, step_for, take_step
from app.directory.registration.publication import Publication
from app.directory.registration.table import Finding, Step
from app.directory.states import Priority, State
from app.directory.transitions import holds_only_a_sample
from app.directory.visibility import is_blocked
from app.fetch.reply import LONGEST_RETRY_AFTER, Validators
from app.hub import Hub
from app.models.directory import Person, Server, SharedFeed
from app.models.due import has_come
from app.models.leases import is_free

# Only a process that hangs needs this; a dead one's leases are freed at once.
_LEASE = LONGEST_TURN + timedelta(minutes=10)


@dataclass
class Progress:
    """How far a turn has come. Only the writer's thread uses it."""

    feeds_left: int = 0
    retry_at: datetime | None = None  # the server's Retry-After
    departed: ShareTimes = field(default_factory=dict)


def is_due(now: datetime) -> ColumnElement[bool]:
    may_ask = or_(Server.not_before.is_(None), has_come(Server.not_before, now, LONGEST_RETRY_AFTER))
    return and_(
        or_(Server.crawl_priority.is_not(None), has_come(Server.next_crawl_at, now, INTERVAL)), may_ask
    )


def count_due(hub: Hub) -> int:
    """How many servers are due, those being read included."""
    with hub.db.read() as session:
        return session.scalar(select(func.count()).where(is_due(hub.now()))) or 0


def make_all_due(hub: Hub) -> None:
    with hub.db.write() as session:
        listed = update(Server).where(Server.state == State.LISTED)
        session.execute(
            listed.values(crawl_priority=Priority.WAITING, next_crawl_at=hub.now(), round_began_at=None)
        )


def claim_turns(hub: Hub, most: int) -> list[Turn]:
    hub.leases.free_abandoned(Server)
    holder, now = hub.leases.holder(), hub.now()
    order = Server.crawl_priority.is_(None), Server.next_crawl_at, Server.id
    due = select(Server).where(is_due(now), is_free(Server, now)).order_by(*order)
    with hub.db.read() as session:
        if session.scalar(due.with_only_columns(Server.id).limit(1)) is None:
            return []
    with hub.db.write() as session:
        servers = session.scalars(due.options(undefer_group("read")).limit(most)).all()
        for server in servers:
            server.holder, server.held_until = holder, now + _LEASE
            if server.crawl_priority == Priority.WAITING:
                server.crawl_priority = Priority.CLAIMED
        return [Turn(server.name, known_of(server), ends_at=now + LONGEST_TURN) for server in servers]


def plan_turn(
    session: Session, turn: Turn, progress: Progress, found: Publication, now: datetime
) -> list[FeedToRead]:
    """Store the documents and name the feeds to read. The state may have changed since the claim."""
    server = find_server(session, turn.server)
    if server is None or server.state not in (State.LISTED, State.DELISTED):
        return []
    server.last_crawl_at, progress.retry_at = now, found.retry_at
    requeued = server.crawl_priority == Priority.WAITING
    superseded = is_overtaken(server, found, now) or _was_stored_meanwhile(server, turn, found)
    if not superseded:
        step = step_for(server, found, now)
        if step == Step.REFUSE_DOCUMENTS:
            server.failures, server.error = server.failures + 1, "\n".join(found.problems)
            server.last_good_at = min(server.last_good_at, now)  # a time in the future would stop it aging
        elif step != Step.APPLY and not (step == Step.RELIST and is_blocked(session, server.name)):
            progress.departed |= take_step(session, server, step, found, CRAWLER, now)
            requeued |= step == Step.RELIST and holds_only_a_sample(session, server)
    if server.state != State.LISTED or requeued:  # the next turn will read its feeds
        return []
    server.crawl_priority, server.next_crawl_at = None, now
    return _feeds_left(session, server, now) if superseded or found.finding == Finding.VALID else []


def no_longer_listed(session: Session, names: set[str]) -> set[str]:
    return names - set(
        session.scalars(select(Server.name).where(Server.name.in_(names), Server.state == State.LISTED))
    )


def end_turn(session: Session, turn: Turn, progress: Progress, holder: int, now: datetime) -> None:
    server = session.scalar(select(Server).where(Server.name == turn.server, Server.holder == holder))
    if server is None:
        return
    server.holder, server.not_before = None, progress.retry_at
    if server.state == State.DELISTED and server.missing_since:
        server.next_crawl_at = next_look_for_missing(server.missing_since, now)
    elif server.state == State.LISTED and server.crawl_priority != Priority.WAITING:
        server.crawl_priority = None
        server.next_crawl_at = next_crawl(server.failures, progress.feeds_left > 0, now)
        if not progress.feeds_left and not server.failures:
            server.round_began_at = None
            if server.crawl_requested:
                server.next_crawl_at = early_crawl(server.last_crawl_at, now)


def release_turns(hub: Hub, turns: set[Turn]) -> None:
    """Give back unfinished turns. They stay due, and go on from the feeds not yet read."""
    mine = (Server.name.in_([turn.server for turn in turns]), Server.holder == hub.leases.holder())
    with hub.db.write() as session:
        session.execute(update(Server).where(*mine).values(holder=None))


def _was_stored_meanwhile(server: Server, turn: Turn, found: Publication) -> bool:
    after_own_staging = turn.known.while_staging(found.staging_token)
    return known_of(server) not in (turn.known, after_own_staging)


def _feeds_left(session: Session, server: Server, now: datetime) -> list[FeedToRead]:
    """Feeds not read in this round (which may take several turns) or in the last day, oldest read first."""
    feeds = (
        select(
            SharedFeed.id, SharedFeed.xml_url, SharedFeed.etag, SharedFeed.last_modified, SharedFeed.digest
        )
        .join(Person, Person.id == SharedFeed.person_id)
        .where(SharedFeed.server_id == server.id, Person.published)
        .order_by(SharedFeed.read_at, SharedFeed.id)
    )
    if server.round_began_at and server.round_began_at <= now:
        since = max(server.round_began_at, now - INTERVAL)
        feeds = feeds.where(or_(SharedFeed.read_at < since, SharedFeed.read_at > now))
    else:
        server.round_began_at, server.crawl_requested = now, False
    return [FeedToRead(row.id, row.xml_url, Validators(*row[2:])) for row in session.execute(feeds)]
