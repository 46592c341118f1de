"""The daily cleanup, each table's retention rule, and the daily totals for the console's chart."""

import logging
import threading
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, delete, exists, func, or_, select

from app.accounts.oauth_clients import USED_CLIENT_LIFETIME
from app.accounts.oauth_grants import IDLE_GRANT_LIFETIME
from app.audit import Channel
from app.db.base import Base
from app.db.sql import due_condition
from app.directory.browse.servers import network_totals
from app.directory.departed_shares import MAX_DEPARTED_SHARES
from app.directory.people_sync import erase_people
from app.directory.state_machine import State
from app.errors import HubError
from app.fetch.response import LONGEST_RETRY_AFTER
from app.fetch.schedule import LONGEST_HOST_BACKOFF, LONGEST_WAIT
from app.hub import Hub
from app.maintenance.backups import keep_daily_backup, remove_old_copies, remove_superseded
from app.models.accounts import AccessToken, Credential, OAuthClient, OAuthGrant, User
from app.models.directory import (
    Article,
    ArticlePage,
    ArticleTerms,
    CrawlRun,
    DepartedShare,
    DirtyArticle,
    Document,
    Listing,
    Person,
    Server,
    Share,
    SharedFeed,
    Trend,
)
from app.models.feeds import RobotsFile, WebFeed, WebItem
from app.models.host_backoff import HostBackoff
from app.models.leases import is_free
from app.models.moderation import AuditEntry, Notice, ReasonPreset, Report, Restriction
from app.models.sharing import LocalProfile, LocalShare, ReservedHandle
from app.models.state import DailyTotals, HubState, hub_state, mark_changed
from app.models.timeline import PersonFollow, PrivateFeed, SeenStory, Subscription
from app.models.topics import (
    ArticleTopic,
    DirtyPerson,
    DirtySite,
    DirtyTopic,
    PersonLanguage,
    PersonSite,
    PersonTopic,
    Site,
    Topic,
)
from app.timeline.unread import MAX_SEEN

log = logging.getLogger(__name__)

# Retention periods.
UNFOLLOWED_FEEDS = timedelta(days=2)
NOTICES = timedelta(days=7)
CRAWL_RUNS = timedelta(days=30)
REJECTED_PEOPLE = timedelta(days=30)
DEPARTED_ITEMS = timedelta(days=90)
RESOLVED_REPORTS = timedelta(days=180)
ROUTINE_AUDIT = timedelta(days=365)
IDLE_APPLICATIONS = timedelta(days=180)
DELISTED_SERVERS = timedelta(days=365)
DAILY_TOTALS = timedelta(days=365)

_CLEANUP_INTERVAL = timedelta(hours=23, minutes=30)  # under a day, so a daily cron job never just misses it
_RETRY_AFTER = timedelta(hours=1)
_RECOUNT_AFTER = timedelta(minutes=10)


class Rule(NamedTuple):
    """How long a table keeps its rows."""

    kept: str  # in words, as in docs/deploying.md
    expired: Callable[[datetime], ColumnElement[bool]] | None = None  # None: something else removes them
    batch: int = 2000  # rows per transaction, so that other writers get their turn


def _expired_feed(now: datetime) -> ColumnElement[bool]:
    # Deleting a stored feed loses its schedule, and the next preview would ask the publisher too soon.
    return and_(
        ~exists().where(Subscription.feed_id == WebFeed.id),
        ~func.coalesce(WebFeed.read_at, WebFeed.created_at).between(
            now - UNFOLLOWED_FEEDS, now + UNFOLLOWED_FEEDS
        ),
        or_(WebFeed.next_read_at.is_(None), due_condition(WebFeed.next_read_at, now, LONGEST_WAIT)),
        is_free(WebFeed, now),
    )


def _expired_server(now: datetime) -> ColumnElement[bool]:
    idle_since = now - IDLE_APPLICATIONS
    return or_(
        and_(Server.state == State.DELISTED, ~Server.local, Server.state_since < now - DELISTED_SERVERS),
        and_(
            Server.state == State.PENDING, Server.state_since < idle_since, Server.last_good_at < idle_since
        ),
    )


RETENTION: dict[type[Base], Rule] = {
    Server: Rule(
        f"{DELISTED_SERVERS.days} days once delisted;"
        f" a pending one {IDLE_APPLICATIONS.days} days after its last nudge",
        _expired_server,
        batch=10,  # an application takes its sample of people with it
    ),
    Person: Rule(f"while their server publishes them; {REJECTED_PEOPLE.days} days once it is rejected"),
    SharedFeed: Rule("while their server publishes them"),
    Share: Rule("while their server publishes them"),
    DepartedShare: Rule(
        f"{DEPARTED_ITEMS.days} days, and the latest {MAX_DEPARTED_SHARES:,} at most",
        lambda now: DepartedShare.left_at < now - DEPARTED_ITEMS,
    ),
    **dict.fromkeys((Article, ArticleTerms, ArticlePage), Rule("while somebody shares them")),
    **dict.fromkeys((LocalProfile, LocalShare), Rule("until removed, or the account is deleted")),
    ReservedHandle: Rule("forever, as a hash"),
    **dict.fromkeys(
        (DirtyArticle, DirtyPerson, DirtySite, DirtyTopic, Trend), Rule("until the next ranking")
    ),
    **dict.fromkeys(
        (Topic, ArticleTopic, PersonTopic, PersonLanguage, PersonSite, Site),
        Rule("while the shares that they total are visible"),
    ),
    Listing: Rule("while the server is listed"),
    CrawlRun: Rule(f"{CRAWL_RUNS.days} days", lambda now: CrawlRun.started_at < now - CRAWL_RUNS),
    DailyTotals: Rule(f"{DAILY_TOTALS.days} days", lambda now: DailyTotals.day < now - DAILY_TOTALS),
    AuditEntry: Rule(
        f"moderators' decisions forever; operators' and the crawler's entries {ROUTINE_AUDIT.days} days",
        lambda now: and_(
            AuditEntry.source.in_((Channel.OPERATOR, Channel.CRAWLER)), AuditEntry.at < now - ROUTINE_AUDIT
        ),
    ),
    Report: Rule(
        f"{RESOLVED_REPORTS.days} days once resolved", lambda now: Report.resolved_at < now - RESOLVED_REPORTS
    ),
    Restriction: Rule("until a moderator removes them"),
    ReasonPreset: Rule("until a moderator removes them"),
    Notice: Rule(
        f"until the webhook takes them, {NOTICES.days} days at most",
        lambda now: Notice.created_at < now - NOTICES,
    ),
    User: Rule("until the account is deleted"),
    Credential: Rule(
        "sign-ins and reset links until they expire; tokens until they are revoked",
        lambda now: Credential.expires_at <= now,
    ),
    AccessToken: Rule("an hour", lambda now: AccessToken.expires_at <= now),
    OAuthGrant: Rule(
        f"until disconnected, or {IDLE_GRANT_LIFETIME.days} days after the last refresh",
        lambda now: OAuthGrant.expires_at <= now,
    ),
    OAuthClient: Rule(
        f"until evicted; a metadata document, {USED_CLIENT_LIFETIME.days} days after its last use",
        lambda now: OAuthClient.expires_at <= now,
    ),
    **dict.fromkeys((Subscription, PersonFollow), Rule("until unfollowed, or the account is deleted")),
    SeenStory: Rule(f"an account's latest {MAX_SEEN:,}"),
    PrivateFeed: Rule("until revoked, or the account is deleted"),
    WebFeed: Rule(
        f"while followed; otherwise {UNFOLLOWED_FEEDS.days} days after the last read,"
        " or until its next read is allowed",
        _expired_feed,
        batch=20,  # each takes its items with it
    ),
    WebItem: Rule(
        f"{DEPARTED_ITEMS.days} days after they leave their feed",
        lambda now: WebItem.left_at < now - DEPARTED_ITEMS,
    ),
    RobotsFile: Rule(
        "until they expire", lambda now: due_condition(RobotsFile.expires_at, now, LONGEST_RETRY_AFTER)
    ),
    Document: Rule("a few rows, and five for each language"),
    HostBackoff: Rule(
        "until they end", lambda now: due_condition(HostBackoff.until, now, LONGEST_HOST_BACKOFF)
    ),
    HubState: Rule("a fixed number of rows"),
}


def clean_up_if_due(hub: Hub, stop: threading.Event) -> None:
    """Once a day, take a backup and delete expired files and rows. The first process to claim it does so."""
    if not _claim(hub):
        return
    remove_old_copies(hub)
    remove_superseded(hub)
    hub.leases.remove_leftover_files()
    backed_up = _back_up(hub)
    if removed := enforce_retention(hub, stop):
        log.info("Removed expired rows: %s", ", ".join(f"{n:,} of {table}" for table, n in removed.items()))
    if backed_up and not stop.is_set():
        with hub.db.write() as session:
            hub_state(session).tidied_at = hub.now()


def enforce_retention(hub: Hub, stop: threading.Event) -> dict[str, int]:
    """Delete expired rows, and return the count for each table that lost any."""
    removed = {Person.__tablename__: _erase_rejected_people(hub)}
    for model, rule in RETENTION.items():
        if rule.expired:
            removed[model.__tablename__] = _delete_in_batches(
                hub, model, rule.expired(hub.now()), rule.batch, stop
            )
    return {table: count for table, count in removed.items() if count}


def record_totals_if_due(hub: Hub) -> None:
    """Recount every few minutes, or sooner if the server or people count changed, a cheap check."""
    with hub.db.read() as session:
        last = session.scalar(select(DailyTotals).order_by(DailyTotals.day.desc()).limit(1))
        same = last and (last.servers, last.people) == network_totals(session)
    if not (last and same and abs(hub.now() - last.counted_at) < _RECOUNT_AFTER):
        record_totals(hub)


def record_totals(hub: Hub) -> None:
    """Store today's totals, replacing earlier ones.

    Counting shares scans the table, so it is never done in a request or a write transaction.
    """
    with hub.db.read() as session:
        servers, people = network_totals(session)
        shares = session.scalar(select(func.count()).select_from(Share)) or 0
    now = hub.now()
    day = now.replace(hour=0, minute=0, second=0, microsecond=0)
    with hub.db.write() as session:
        session.merge(DailyTotals(day=day, counted_at=now, servers=servers, people=people, shares=shares))


def _delete_in_batches(
    hub: Hub, model: type[Base], expired: ColumnElement[bool], batch: int, stop: threading.Event
) -> int:
    [key] = model.__table__.primary_key
    delete_batch = delete(model).where(key.in_(select(key).where(expired).limit(batch).correlate(None)))
    total, count = 0, batch
    while count == batch and not stop.is_set():
        with hub.db.write() as session:
            count = session.connection().execute(delete_batch).rowcount
            if count and model is Server:
                mark_changed(session)  # its status document goes too
        total += count
    return total


def _erase_rejected_people(hub: Hub) -> int:
    overdue = select(Server).where(
        Server.state == State.REJECTED,
        Server.state_since < hub.now() - REJECTED_PEOPLE,
        exists().where(Person.server_id == Server.id, Person.published),
    )
    total = 0
    while True:
        with hub.db.write() as session:
            server = session.scalar(overdue.limit(1))
            if server is None:
                return total
            total += session.scalar(select(func.count()).where(Person.server_id == server.id)) or 0
            erase_people(session, server)


def _claim(hub: Hub) -> bool:
    """Claim the cleanup if it is due. The claim lasts an hour, so a failed or killed run is retried."""
    with hub.db.read() as session:
        if not _is_due(hub_state(session).tidied_at, hub.now()):
            return False
    with hub.db.write() as session:
        state = hub_state(session)
        if claimed := _is_due(state.tidied_at, hub.now()):
            state.tidied_at = hub.now() - _CLEANUP_INTERVAL + _RETRY_AFTER
        return claimed


def _is_due(last: datetime | None, now: datetime) -> bool:
    return last is None or abs(now - last) >= _CLEANUP_INTERVAL  # a future time means a wrong clock


def _back_up(hub: Hub) -> bool:
    """Take the daily backup and return whether it worked. The cleanup goes on: a full disk needs it."""
    try:
        keep_daily_backup(hub)
    except HubError as error:
        log.error("The daily backup failed, and is tried again in an hour. %s", error)
        return False
    return True
