"""Crawl tasks: claiming due servers, planning which feeds to read, and scheduling the next crawl."""

import math
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, func, or_, select, update
from sqlalchemy.orm import Session, undefer_group

from app.audit import CRAWLER
from app.db.sql import due_condition
from app.directory.browse.servers import find_server
from app.directory.people_sync import ShareTimes
from app.directory.registration.reader import ServerDocuments, StoredState
from app.directory.registration.store import apply_step, is_stale, step_for, stored_state_of
from app.directory.state_machine import Finding, Priority, State, Step, next_missing_record_check
from app.directory.transitions import has_partial_roster
from app.directory.visibility import is_blocked
from app.fetch.response import LONGEST_RETRY_AFTER, FetchResponse, Validators
from app.fetch.schedule import CRAWL_INTERVAL, LONGEST_TASK, early_crawl, is_download_due, next_crawl
from app.hub import Hub
from app.models.directory import Person, Server, SharedFeed
from app.models.host_backoff import back_off, backoffs
from app.models.leases import is_free
from app.protocol.urls import host_of

# Only a process that hangs needs this; a dead one's leases are freed at once.
_LEASE = LONGEST_TASK + timedelta(minutes=10)


class FeedToRead(NamedTuple):
    id: int
    url: str
    known: Validators
    downloaded_at: datetime | None


@dataclass(eq=False)
class CrawlTask:
    """One server's part of a crawl: its documents, then as many of its feeds as there is time for."""

    server_id: int
    server: str
    shares_host: str
    known: StoredState
    is_download_due: bool  # for its documents
    ends_at: datetime
    feeds: deque[FeedToRead] = field(default_factory=deque)  # not yet requested
    departed: ShareTimes = field(default_factory=dict)
    requested_at: float = math.inf  # when the feed request under way began, on the monotonic clock
    refusal: FetchResponse | None = None  # a 429 or a Retry-After
    stopped: bool = False
    failed: bool = False

    def has_feeds_to_read(self, now: datetime) -> bool:
        return bool(self.feeds) and not self.stopped and now < self.ends_at


def is_due(now: datetime) -> ColumnElement[bool]:
    may_ask = or_(Server.not_before.is_(None), due_condition(Server.not_before, now, LONGEST_RETRY_AFTER))
    return and_(
        or_(Server.crawl_priority.is_not(None), due_condition(Server.next_crawl_at, now, CRAWL_INTERVAL)),
        may_ask,
    )


def count_due(hub: Hub) -> int:
    """How many servers are due, including any that are being read."""
    with hub.db.read() as session:
        return session.scalar(select(func.count()).where(is_due(hub.now()))) or 0


def make_all_due(hub: Hub) -> None:
    with hub.db.write() as session:
        listed = update(Server).where(Server.state == State.LISTED, ~Server.local)
        session.execute(
            listed.values(crawl_priority=Priority.WAITING, next_crawl_at=hub.now(), round_began_at=None)
        )


def claim_tasks(hub: Hub, limit: int) -> list[CrawlTask]:
    """Lease up to `limit` due servers, postponing any whose host is in back-off."""
    hub.leases.free_abandoned(Server)
    holder, now = hub.leases.holder(), hub.now()
    order = Server.crawl_priority.is_(None), Server.next_crawl_at, Server.id
    due = select(Server).where(is_due(now), is_free(Server, now)).order_by(*order)
    with hub.db.read() as session:
        if session.scalar(due.with_only_columns(Server.id).limit(1)) is None:
            return []
    with hub.db.write() as session:
        servers = session.scalars(due.options(undefer_group("read")).limit(limit)).all()
        hosts = {server: (server.name, server.shares_url.removeprefix("https://")) for server in servers}
        backoff_ends = backoffs(session, {host for both in hosts.values() for host in both}, now)
        tasks = []
        for server, (name, shares_host) in hosts.items():
            until = max(backoff_ends.get(name, now), backoff_ends.get(shares_host, now))
            # Wait out only one back-off, or a stranger who kept provoking 429s could stop the crawl.
            has_waited = server.not_before and server.not_before >= (server.next_crawl_at or now)
            if until > now and not has_waited:
                server.not_before, server.next_crawl_at = until, min(server.next_crawl_at or now, now)
                continue
            server.holder, server.held_until = holder, now + _LEASE
            if server.crawl_priority == Priority.WAITING:
                server.crawl_priority = Priority.CLAIMED
            download = is_download_due(server.downloaded_at, now)
            tasks.append(
                CrawlTask(server.id, name, shares_host, stored_state_of(server), download, now + LONGEST_TASK)
            )
        return tasks


def plan_task(hub: Hub, task: CrawlTask, found: ServerDocuments) -> None:
    """Store the documents and queue the feeds to read. The state may have changed since the claim."""
    with hub.db.write() as session:
        feeds = _store_documents(session, task, found, hub.now())
    task.feeds.extend(feeds)


def no_longer_listed(session: Session, names: set[str]) -> set[str]:
    return names - set(
        session.scalars(select(Server.name).where(Server.name.in_(names), Server.state == State.LISTED))
    )


def end_task(session: Session, task: CrawlTask, holder: int, now: datetime) -> None:
    """Release a task's lease, record any back-off, and schedule the server's next crawl."""
    not_before = task.refusal.retry_at(now) if task.refusal else None
    if task.refusal and task.refusal.status == 429:
        until = back_off(session, host_of(task.refusal.url), not_before, now)
        not_before = max(until, not_before or until)
    server = session.scalar(select(Server).where(Server.id == task.server_id, Server.holder == holder))
    if server is None:
        return
    server.holder, server.not_before = None, not_before
    if server.state == State.DELISTED and server.missing_since:
        server.next_crawl_at = next_missing_record_check(server.missing_since, now)
    elif server.state == State.LISTED and server.crawl_priority != Priority.WAITING:
        server.crawl_priority = None
        server.next_crawl_at = next_crawl(server.failures, bool(task.feeds), now)
        if not task.feeds and not server.failures:
            server.round_began_at = None
            if server.crawl_requested:
                server.next_crawl_at = early_crawl(server.last_crawl_at, now)


def _store_documents(
    session: Session, task: CrawlTask, found: ServerDocuments, now: datetime
) -> list[FeedToRead]:
    """Apply the state machine's step for what was read. Returns the feeds to read next."""
    server = find_server(session, task.server)
    if server is None or server.state not in (State.LISTED, State.DELISTED):
        return []
    server.last_crawl_at = now
    if task.is_download_due and found.finding == Finding.VALID:
        server.downloaded_at = now
    requeued = server.crawl_priority == Priority.WAITING
    superseded = is_stale(server, found, now) or _was_stored_meanwhile(server, task, found)
    if not superseded:
        step = step_for(server, found, now)
        if step == Step.REFUSE_DOCUMENTS:
            server.failures, server.error = server.failures + 1, "\n".join(found.problems)
            server.last_good_at = min(server.last_good_at, now)  # a time in the future would stop it aging
        elif step != Step.APPLY and not (step == Step.RELIST and is_blocked(session, server.name)):
            task.departed |= apply_step(session, server, step, found, CRAWLER, now)
            requeued |= step == Step.RELIST and has_partial_roster(session, server)
    if server.state != State.LISTED or requeued:  # the next task will read its feeds
        return []
    server.crawl_priority, server.next_crawl_at = None, now
    return _feeds_left(session, server, now) if superseded or found.finding == Finding.VALID else []


def _was_stored_meanwhile(server: Server, task: CrawlTask, found: ServerDocuments) -> bool:
    """Whether something other than this task has stored the server's documents since the claim."""
    after_own_staging = task.known.while_staging(found.staging_token)
    return stored_state_of(server) not in (task.known, after_own_staging)


def _feeds_left(session: Session, server: Server, now: datetime) -> list[FeedToRead]:
    """Feeds not read in this round (which may take several tasks) or in the last day, oldest read first."""
    feeds = (
        select(
            SharedFeed.id, SharedFeed.xml_url, SharedFeed.etag, SharedFeed.last_modified, SharedFeed.digest
        )
        .add_columns(SharedFeed.downloaded_at)
        .join(Person, Person.id == SharedFeed.person_id)
        .where(SharedFeed.server_id == server.id, Person.published)
        .order_by(SharedFeed.read_at, SharedFeed.id)
    )
    if server.round_began_at and server.round_began_at <= now:
        since = max(server.round_began_at, now - CRAWL_INTERVAL)
        feeds = feeds.where(or_(SharedFeed.read_at < since, SharedFeed.read_at > now))
    else:
        server.round_began_at, server.crawl_requested = now, False
    planned = []
    for feed_id, url, etag, last_modified, digest, downloaded_at in session.execute(feeds):
        known = Validators(etag, last_modified, digest)
        known = known.unconditional() if is_download_due(downloaded_at, now) else known
        planned.append(FeedToRead(feed_id, url, known, downloaded_at))
    return planned
