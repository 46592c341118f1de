"""Storing a server's documents as the state machine directs, for both the nudge and the crawl.

A listed server's large roster is staged first: the slow writes happen in short transactions that do not
change who is shown. `sync_people` then finishes whatever staging left, or whatever was undone meanwhile.
"""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, exists, select, update
from sqlalchemy.orm import Session

from app.audit import OPERATOR, Action, Actor, log_action
from app.db.base import EPOCH
from app.db.sql import among
from app.directory.browse.servers import LISTED
from app.directory.dirty import FORCE_REFETCH, SHARES_PER_WRITE, mark_articles_dirty
from app.directory.listings import rebuild_listing
from app.directory.people_sync import (
    RosterEntry,
    ShareTimes,
    insert_people,
    remove_shares,
    sync_listed_feeds,
    sync_people,
)
from app.directory.registration.reader import ServerDocuments, StoredState
from app.directory.search_terms import index_terms, sort_key
from app.directory.state_machine import (
    GRACE,
    HIDDEN_AFTER,
    Finding,
    Health,
    RegistrationState,
    State,
    Step,
    decide,
    next_missing_record_check,
)
from app.directory.transitions import change_state, erase_documents, flag
from app.fetch.response import Validators
from app.fetch.schedule import early_crawl
from app.hub import Hub
from app.models.directory import Person, Server, Share, SharedFeed
from app.models.moderation import AuditEntry, Report
from app.models.state import mark_changed
from app.protocol.documents import PROFILE, ROSTER, Profile, Record
from app.protocol.urls import registrable_domain

_WHY_DELISTED = {
    Finding.LEFT: "Its record says that it no longer wishes to be listed.",
    Finding.MISSING: f"Its record is gone. If that returns within {GRACE.days} days, so does the listing.",
}
# With the profile and the warnings, an application stays under 1 MB.
_SAMPLE_BYTES, _MAX_SAMPLE_PEOPLE, _BYTES_PER_ROW = 450_000, 200, 300
_BACK_FROM_UNREACHABLE = f"It is back after more than {HIDDEN_AFTER.days} days unreachable."
_BACK_FROM_RETIREMENT = "It is back after being retired as unreachable."
_BACK_WHILE_REPORTED = "It is back after its record went missing, and reports on it are still open."

# Limits for staging.
_BYTES_PER_WRITE = 300_000  # of public JSON
_SHARE_BYTES_AT_ONCE = 2_000_000
_FEEDS_AT_ONCE = 20_000  # beyond this, feeds are staged too, a few people at a time
_MAX_TIMES_KEPT = 100_000

_UPDATE_PERSON = update(Person).where(Person.id == bindparam("person"))


def stored_state_of(server: Server) -> StoredState:
    validators = {name: Validators(*values) for name, values in server.validators.items()}
    return StoredState(Record(server.shares_url, server.requested_at), validators).while_staging(
        server.staging_token
    )


def step_for(server: Server | None, found: ServerDocuments, now: datetime) -> Step:
    standing = None
    if server:
        standing = RegistrationState(
            State(server.state), stored_state_of(server).record, server.missing_since, server.retired
        )
    return decide(standing, found.finding, found.record, now)


def is_stale(server: Server, found: ServerDocuments, now: datetime) -> bool:
    """Whether a read that began later than this one has been stored already."""
    return found.read_at < server.last_good_at <= now


def apply_step(
    session: Session, server: Server | None, step: Step, found: ServerDocuments, actor: Actor, now: datetime
) -> ShareTimes:
    """Carry out a step of the state machine. Returns the times of any shares that it removed."""
    if step == Step.APPLY:
        server = server or Server(
            name=found.server,
            domain=registrable_domain(found.server),
            state=State.PENDING,
            state_since=EPOCH,
            revision=int(now.timestamp() * 1000),  # higher than a withdrawn application's
            validators={},
            warnings={},
        )
        _store(session, server, found, whole=False)
        change_state(session, server, State.PENDING, now, actor, Action.APPLIED)
    elif server is None:
        pass
    elif step == Step.RELIST:
        _relist(session, server, found, actor, now)
    elif step == Step.REFRESH:
        return _refresh(session, server, found, actor, now)
    elif step == Step.DELIST:
        _delist(session, server, found, actor, now)
    elif step == Step.WITHDRAW:
        _withdraw(session, server, actor, now)
    elif step == Step.STAY and (server.missing_since or server.retired) and found.finding == Finding.LEFT:
        # After `listed: false`, coming back takes a new application.
        change_state(
            session, server, State.DELISTED, now, actor, Action.DELISTED, _WHY_DELISTED[found.finding]
        )
    return {}


def stage_roster(hub: Hub, found: ServerDocuments) -> ShareTimes:
    """Do the slow part of storing a listed server's roster in advance. Returns removed shares' times."""
    with hub.db.read() as session:
        server = session.execute(
            select(Server.id, Server.last_good_at, Server.validators, Server.staging_token).where(
                Server.name == found.server, LISTED
            )
        ).first()
        if server is None or found.read_at < server.last_good_at <= hub.now():
            return {}
        in_doubt = server.staging_token is not None
        people = select(Person.handle, Person.id, Person.public_json).where(Person.server_id == server.id)
        stored = {row.handle: row for row in session.connection().execute(people)}
        new = [entry for entry in found.entries if entry.person.handle not in stored]
        changed = {
            row.id: entry
            for entry in found.entries
            if (row := stored.get(entry.person.handle)) and (in_doubt or row.public_json != entry.json)
        }
        del stored
        dropped = _dropped_feeds(session, changed)

    departed: ShareTimes = {}
    if sum(dropped.values()) > _SHARE_BYTES_AT_ONCE:
        departed = _remove_shares_in_batches(hub, list(dropped))
    if sum(entry.precompute() for entry in (*new, *changed.values())) > _BYTES_PER_WRITE:
        stage = _Staging(hub, server.id, server.validators, server.staging_token)
        with suppress(_StaleError):
            for batch in _batches(new):
                _insert_unpublished(stage, batch)
            ids = {entry.person.handle: id for id, entry in changed.items()}
            feed_count = sum(len(entry.person.feeds) for entry in changed.values())
            with_feeds = in_doubt or feed_count > _FEEDS_AT_ONCE  # an interrupted staging may have left some
            for batch in _batches(list(changed.values())):  # the full-text index is most of a person's cost
                by_id = {ids[each.person.handle]: each for each in batch}
                with stage.write() as session:
                    terms = [{"person": id, "terms": each.terms} for id, each in by_id.items()]
                    session.connection().execute(_UPDATE_PERSON, terms)
                    if with_feeds:
                        departed |= sync_listed_feeds(session, server.id, by_id)
                for each in batch:
                    each.feeds_staged = with_feeds
        found.staging_token = stage.token
    return departed


def _delist(session: Session, server: Server, found: ServerDocuments, actor: Actor, now: datetime) -> None:
    flag_reason = _BACK_FROM_UNREACHABLE if _is_long_unreachable(server, now) else server.flag
    change_state(session, server, State.DELISTED, now, actor, Action.DELISTED, _WHY_DELISTED[found.finding])
    server.last_good_at = found.read_at
    if found.finding == Finding.MISSING:
        # It can return without a moderator's approval, so a brief 404 must not clear a flag.
        server.flag_on_return = flag_reason
        server.missing_since, server.next_crawl_at = now, next_missing_record_check(now, now)


def _relist(session: Session, server: Server, found: ServerDocuments, actor: Actor, now: datetime) -> None:
    flag_reason = _BACK_FROM_RETIREMENT if server.retired else server.flag_on_return
    old_shares_url = server.shares_url
    if not flag_reason and session.scalar(select(exists().where(Report.is_open_on_server(server.name)))):
        flag_reason = _BACK_WHILE_REPORTED
    _store(session, server, found, whole=False)  # it is due at once, and the crawl reads the rest
    change_state(session, server, State.LISTED, now, actor, Action.RELISTED)
    if flag_reason:
        moved = f" {_url_change_note(old_shares_url, server)}" if server.shares_url != old_shares_url else ""
        flag(session, server, now, actor, flag_reason + moved)


def _url_change_note(old_shares_url: str, server: Server) -> str:
    return f"Its sharesUrl changed from {old_shares_url} to {server.shares_url}."


def _is_long_unreachable(server: Server, now: datetime) -> bool:
    return server.failures > 0 and now - server.last_good_at > HIDDEN_AFTER


def _refresh(
    session: Session, server: Server, found: ServerDocuments, actor: Actor, now: datetime
) -> ShareTimes:
    old_shares_url, was_unhealthy = server.shares_url, server.health != Health.OK or server.dormant
    long_unreachable = _is_long_unreachable(server, now)
    old_digests = _digests(stored_state_of(server).validators)
    departed = _store(session, server, found, whole=server.state == State.LISTED)
    if server.shares_url != old_shares_url and server.state == State.LISTED:
        flag(session, server, now, actor, _url_change_note(old_shares_url, server))
    elif server.state == State.PENDING and old_digests != _digests(found.validators):
        # A moderator who saw the old documents must not approve the new ones unseen.
        server.revision += 1
        latest = (
            select(AuditEntry.action).where(AuditEntry.target == server.name).order_by(AuditEntry.id.desc())
        )
        if session.scalar(latest.limit(1)) != Action.REVISED:
            log_action(session, now, actor, Action.REVISED, server.name, domain=server.domain)
    elif long_unreachable and server.state == State.LISTED:
        flag(session, server, now, actor, _BACK_FROM_UNREACHABLE)
    roster_changed = old_digests.get(ROSTER) != _digests(found.validators).get(ROSTER)
    if roster_changed and actor == OPERATOR and server.state == State.LISTED:
        _bring_crawl_forward(server, now)
    if found.profile or found.roster or was_unhealthy:
        rebuild_listing(session, server, now)
    return departed


def _bring_crawl_forward(server: Server, now: datetime) -> None:
    """Schedule an early crawl. Only a changed roster gets here, so a stranger's nudge reads no feeds."""
    server.crawl_requested = True  # for a round that is under way, and may have passed the changed feed
    early = early_crawl(server.last_crawl_at, now)
    server.next_crawl_at = min(server.next_crawl_at or early, early)


def _digests(validators: dict[str, Validators]) -> dict[str, str | None]:
    return {name: each.digest for name, each in validators.items()}


def _withdraw(session: Session, server: Server, actor: Actor, now: datetime) -> None:
    erase_documents(session, server)
    if server.state == State.PENDING:
        log_action(session, now, actor, Action.WITHDREW, server.name, domain=server.domain)
        # Any shares are left from an earlier listing, and were waiting to be erased.
        mark_articles_dirty(
            session, select(Share.article_id).join(SharedFeed).where(SharedFeed.server_id == server.id)
        )
        session.delete(server)
        mark_changed(session)


def _store(session: Session, server: Server, found: ServerDocuments, whole: bool) -> ShareTimes:
    """Store valid documents, with the whole roster or only a sample of it."""
    assert found.record and found.record.shares_url
    server.shares_url, server.requested_at = found.record.shares_url, found.record.requested_at
    server.validators = {name: list(values) for name, values in found.validators.items()}
    server.last_good_at = found.read_at
    server.health, server.dormant, server.failures, server.error = Health.OK, False, 0, None
    if found.profile:
        store_profile(server, found.profile)
    if not found.roster:
        return {}
    server.warnings = server.warnings | {
        ROSTER: _stored_warnings(found.roster.warnings, found.handle_by_warning)
    }
    session.add(server)
    session.flush()  # a new server needs its id
    server.roster_size = len(found.entries)
    entries = found.entries if whole else _sample(found.entries)
    in_doubt, server.staging_token = server.staging_token != found.staging_token, None
    return sync_people(session, server, entries, in_doubt)


def _sample(entries: list[RosterEntry]) -> list[RosterEntry]:
    """The first people who fit in `_SAMPLE_BYTES`, given that text is stored twice and terms are indexed."""
    sample, room = [], _SAMPLE_BYTES
    for entry in entries[:_MAX_SAMPLE_PEOPLE]:
        size = (
            3 * len(entry.json.encode())
            + 4 * len(entry.terms.encode())
            + _BYTES_PER_ROW * (1 + len(entry.person.feeds))
        )
        if size <= room:
            sample.append(entry)
            room -= size
    return sample


def store_profile(server: Server, profile: Profile) -> None:
    server.title, server.sort_title = profile.title, sort_key(profile.title) or server.name
    server.description, server.operator = profile.description, profile.operator
    server.website, server.links, server.avatar_url = profile.website, profile.links, profile.avatar_url
    server.terms = index_terms(profile.title, server.name, profile.description, profile.operator)
    server.warnings = server.warnings | {PROFILE: _stored_warnings(profile.warnings, {})}


def _stored_warnings(texts: list[str], handles: dict[str, str]) -> list[dict[str, str | None]]:
    return [{"text": text, "handle": handles.get(text)} for text in texts]


class _StaleError(Exception):
    """The server was stored, erased or staged by someone else meanwhile."""


@dataclass
class _Staging:
    """One staging run. Each write first checks that nobody else has changed the server."""

    hub: Hub
    server_id: int
    validators: dict[str, Any]  # the server's, when staging began
    expected_token: str | None  # the server's, unless someone else has touched it
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    @contextmanager
    def write(self) -> Iterator[Session]:
        this_server = Server.id == self.server_id
        with self.hub.db.write() as session:
            stored = session.execute(
                select(Server.validators, Server.staging_token).where(this_server, LISTED)
            ).first()
            if stored != (self.validators, self.expected_token):
                raise _StaleError
            self.expected_token = self.token
            session.execute(update(Server).where(this_server).values(staging_token=self.token))
            yield session


def _batches(entries: list[RosterEntry]) -> Iterator[list[RosterEntry]]:
    """Split entries into batches of about `_BYTES_PER_WRITE`."""
    start = size = 0
    for end, entry in enumerate(entries, 1):
        size += len(entry.json)
        if size >= _BYTES_PER_WRITE or end == len(entries):
            yield entries[start:end]
            start, size = end, 0


def _insert_unpublished(stage: _Staging, entries: list[RosterEntry]) -> None:
    with stage.write() as session:
        insert_people(session, stage.server_id, entries, published=False)


def _dropped_feeds(session: Session, changed: dict[int, RosterEntry]) -> dict[int, int]:
    """The stored size, by feed id, of each non-empty feed that these people's entries omit."""
    connection = session.connection()
    feeds = select(SharedFeed.id, SharedFeed.person_id, SharedFeed.basename, SharedFeed.stored_bytes)
    rows = connection.execute(feeds.where(among(SharedFeed.person_id, changed), SharedFeed.stored_bytes > 0))
    listed = {(id, feed.basename) for id, entry in changed.items() for feed in entry.person.feeds}
    return {id: size for id, person_id, basename, size in rows if (person_id, basename) not in listed}


def _remove_shares_in_batches(hub: Hub, feed_ids: list[int]) -> ShareTimes:
    departed: ShareTimes = {}
    while True:
        with hub.db.write() as session:
            connection = session.connection()
            shares = select(Share.id, Share.feed_id).where(among(Share.feed_id, feed_ids))
            feeds_by_share = dict(connection.execute(shares.limit(SHARES_PER_WRITE)).all())
            if not feeds_by_share:
                return departed
            touched = among(SharedFeed.id, set(feeds_by_share.values()))
            # If the feeds stay after all, they must be read in full again.
            connection.execute(update(SharedFeed).where(touched).values(FORCE_REFETCH))
            times = remove_shares(session, among(Share.id, feeds_by_share))
            if len(departed) < _MAX_TIMES_KEPT:
                departed |= times
