"""Storing what a server publishes, as the state table directs. The nudge and the crawl both end here."""

from datetime import datetime

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from app.audit import OPERATOR, Action, Actor, log_action
from app.directory.listings import relist
from app.directory.people_mirror import Entry, ShareTimes, mirror_people
from app.directory.registration.publication import Known, Publication
from app.directory.registration.table import Finding, Standing, Step, decide
from app.directory.states import GRACE, HIDDEN_AFTER, Health, State, next_look_for_missing
from app.directory.terms import index_terms, sort_key
from app.directory.transitions import erase_publication, flag, move
from app.directory.unsettled import unsettle
from app.fetch.reply import Validators
from app.fetch.schedule import early_crawl
from app.models.base import EPOCH
from app.models.directory import Server, Share, SharedFeed
from app.models.moderation import AuditEntry, Report
from app.models.state import mark_changed
from app.protocol.names import registrable_domain
from app.protocol.profile import PROFILE, Profile
from app.protocol.record import Record
from app.protocol.roster import ROSTER

_WHY_DELISTED = {
    Finding.LEFT: "Its record says that it no longer wishes to be listed.",
    Finding.MISSING: f"Its record is gone. If that returns within {GRACE.days} days, so does the listing.",
}
# With the profile and the warnings, an application stays under 1 MB.
_SAMPLE_BYTES, _MAX_SAMPLE_PEOPLE, _BYTES_PER_ROW = 450_000, 200, 300
_BACK_FROM_UNREACHABLE = f"It is back after more than {HIDDEN_AFTER.days} days unreachable."
_BACK_FROM_RETIREMENT = "It is back after being retired as unreachable."
_BACK_WHILE_REPORTED = "It is back after its record went missing, and reports on it are still open."


def known_of(server: Server) -> Known:
    validators = {name: Validators(*values) for name, values in server.validators.items()}
    return Known(Record(server.shares_url, server.requested_at), validators).while_staging(
        server.staging_token
    )


def step_for(server: Server | None, found: Publication, now: datetime) -> Step:
    standing = None
    if server:
        standing = Standing(
            State(server.state), known_of(server).record, server.missing_since, server.retired
        )
    return decide(standing, found.finding, found.record, now)


def is_overtaken(server: Server, found: Publication, now: datetime) -> bool:
    """Whether a read that began later than this one has been stored already."""
    return found.read_at < server.last_good_at <= now


def take_step(
    session: Session, server: Server | None, step: Step, found: Publication, actor: Actor, now: datetime
) -> ShareTimes:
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
        move(session, server, State.PENDING, now, actor, Action.APPLIED)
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
        move(session, server, State.DELISTED, now, actor, Action.DELISTED, _WHY_DELISTED[found.finding])
    return {}


def _delist(session: Session, server: Server, found: Publication, actor: Actor, now: datetime) -> None:
    flag_reason = _BACK_FROM_UNREACHABLE if _is_long_gone(server, now) else server.flag
    move(session, server, State.DELISTED, now, actor, Action.DELISTED, _WHY_DELISTED[found.finding])
    server.last_good_at = found.read_at
    if found.finding == Finding.MISSING:
        # It can return without a moderator's approval, so a brief 404 must not clear a flag.
        server.flag_on_return = flag_reason
        server.missing_since, server.next_crawl_at = now, next_look_for_missing(now, now)


def _relist(session: Session, server: Server, found: Publication, actor: Actor, now: datetime) -> None:
    flag_reason, old_shares_url = (
        _BACK_FROM_RETIREMENT if server.retired else server.flag_on_return,
        server.shares_url,
    )
    if not flag_reason and session.scalar(select(exists().where(Report.is_open_on_server(server.name)))):
        flag_reason = _BACK_WHILE_REPORTED
    _store(session, server, found, whole=False)  # it is due at once, and the crawl reads the rest
    move(session, server, State.LISTED, now, actor, Action.RELISTED)
    if flag_reason:
        moved = f" {_moved(old_shares_url, server)}" if server.shares_url != old_shares_url else ""
        flag(session, server, now, actor, flag_reason + moved)


def _moved(old_shares_url: str, server: Server) -> str:
    return f"Its sharesUrl changed from {old_shares_url} to {server.shares_url}."


def _is_long_gone(server: Server, now: datetime) -> bool:
    return server.failures > 0 and now - server.last_good_at > HIDDEN_AFTER


def _refresh(session: Session, server: Server, found: Publication, actor: Actor, now: datetime) -> ShareTimes:
    old_shares_url, was_unhealthy = server.shares_url, server.health != Health.OK or server.dormant
    long_gone = _is_long_gone(server, now)
    old_digests = _digests(known_of(server).validators)
    departed = _store(session, server, found, whole=server.state == State.LISTED)
    if server.shares_url != old_shares_url and server.state == State.LISTED:
        flag(session, server, now, actor, _moved(old_shares_url, server))
    elif server.state == State.PENDING and old_digests != _digests(found.validators):
        # A moderator who saw the old documents must not approve the new ones unseen.
        server.revision += 1
        latest = (
            select(AuditEntry.action).where(AuditEntry.target == server.name).order_by(AuditEntry.id.desc())
        )
        if session.scalar(latest.limit(1)) != Action.REVISED:
            log_action(session, now, actor, Action.REVISED, server.name, domain=server.domain)
    elif long_gone and server.state == State.LISTED:
        flag(session, server, now, actor, _BACK_FROM_UNREACHABLE)
    roster_changed = old_digests.get(ROSTER) != _digests(found.validators).get(ROSTER)
    if roster_changed and actor == OPERATOR and server.state == State.LISTED:
        _bring_crawl_forward(server, now)
    if found.profile or found.roster or was_unhealthy:
        relist(session, server, now)
    return departed


def _bring_crawl_forward(server: Server, now: datetime) -> None:
    """Only whoever can change the roster gets here, so a stranger's nudge reads no feeds."""
    server.crawl_requested = True  # for a round that is under way, and may have passed the changed feed
    early = early_crawl(server.last_crawl_at, now)
    server.next_crawl_at = min(server.next_crawl_at or early, early)


def _digests(validators: dict[str, Validators]) -> dict[str, str | None]:
    return {name: each.digest for name, each in validators.items()}


def _withdraw(session: Session, server: Server, actor: Actor, now: datetime) -> None:
    erase_publication(session, server)
    if server.state == State.PENDING:
        log_action(session, now, actor, Action.WITHDREW, server.name, domain=server.domain)
        # Any shares are left from an earlier listing, and were waiting to be erased.
        unsettle(session, select(Share.article_id).join(SharedFeed).where(SharedFeed.server_id == server.id))
        session.delete(server)
        mark_changed(session)


def _store(session: Session, server: Server, found: Publication, whole: bool) -> ShareTimes:
    """Keep a valid publication as the last good copy: with all of its people, or with a sample."""
    assert found.record and found.record.shares_url
    server.shares_url, server.requested_at = found.record.shares_url, found.record.requested_at
    server.validators = {name: list(values) for name, values in found.validators.items()}
    server.last_good_at = found.read_at
    server.health, server.dormant, server.failures, server.error = Health.OK, False, 0, None
    if found.profile:
        _store_profile(server, found.profile)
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
    return mirror_people(session, server, entries, in_doubt)


def _sample(entries: list[Entry]) -> list[Entry]:
    """The first people who fit. Their text is stored twice, and their terms are indexed."""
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


def _store_profile(server: Server, profile: Profile) -> None:
    server.title, server.sort_title = profile.title, sort_key(profile.title) or server.name
    server.description, server.operator = profile.description, profile.operator
    server.website, server.links, server.avatar_url = profile.website, profile.links, profile.avatar_url
    server.terms = index_terms(profile.title, server.name, profile.description, profile.operator)
    server.warnings = server.warnings | {PROFILE: _stored_warnings(profile.warnings, {})}


def _stored_warnings(texts: list[str], handles: dict[str, str]) -> list[dict[str, str | None]]:
    return [{"text": text, "handle": handles.get(text)} for text in texts]
