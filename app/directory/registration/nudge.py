"""Handling a nudge: someone reports that a server's record has changed, and the hub reads it."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.audit import OPERATOR
from app.directory.aggregate import aggregate_after_change
from app.directory.browse.servers import find_server
from app.directory.dirty import any_dirty
from app.directory.registration.reader import ServerDocuments, read_documents
from app.directory.registration.store import apply_step, is_stale, stage_roster, step_for
from app.directory.state_machine import Finding, State, Step
from app.directory.visibility import is_blocked, load_hidden
from app.errors import HubError
from app.hub import Hub
from app.models.directory import Server
from app.models.state import hub_state
from app.protocol.urls import registrable_domain

MAX_PENDING_PER_DOMAIN, MAX_PENDING = 20, 5000


@dataclass(frozen=True)
class NudgeResult:
    server: str
    status: str
    reason: str | None = None
    warnings: list[str] = field(default_factory=list)
    next_crawl_at: datetime | None = None  # when a listed server's feeds will be read
    shares_updated_at: str | None = None  # of the shares.json that was read, to reveal a stale cache


class RegistrationError(HubError):
    def __init__(self, code: str, *problems: str) -> None:
        super().__init__(" ".join(problems))
        self.code, self.problems = code, problems


class QueueFullError(HubError):
    pass


def blocked_error(name: str) -> RegistrationError:
    return RegistrationError("blocked", f"This hub does not accept registrations from the domain of {name}.")


def own_name_error(hub: Hub, name: str, server: Server | None) -> RegistrationError | None:
    """The hub's own name is kept for the people who share here, unless a reader server had it first."""
    if server.local if server else name == hub.settings.host and hub.settings.sharing != "off":
        return RegistrationError("invalid_server", f"{name} is this hub itself. Register a name of your own.")
    return None


def rejected_error(server: Server) -> RegistrationError:
    advice = 'To apply again, change "requestedAt" in rssnetwork.json and nudge once more.'
    return RegistrationError("rejected", f"The application was rejected: “{server.reason}”", advice)


def nudge(hub: Hub, name: str, leaving: bool | None = None) -> NudgeResult:
    """Read a server's documents and act on them.

    A form passes `leaving` to say what the user intended, and is refused if the record disagrees.
    """
    with hub.db.read() as session:
        server = find_server(session, name)
        if is_blocked(session, name):
            raise blocked_error(name)
        if server and server.local and server.state == State.LISTED and not leaving:
            return NudgeResult(name, server.state)
        if error := own_name_error(hub, name, server):
            raise error
        if server and server.state == State.SUSPENDED:
            return NudgeResult(name, server.state, server.reason)

    may_be_leaving = bool(server and server.state == State.LISTED) if leaving is None else leaving
    with read_documents(hub, name, may_be_leaving=may_be_leaving) as found:
        if (
            leaving is not None
            and found.finding != Finding.FAILED
            and leaving == (found.finding == Finding.VALID)
        ):
            raise RegistrationError("invalid_documents", "The record has changed since it was checked.")
        if found.finding == Finding.VALID:
            stage_roster(hub, found)
        with hub.db.write() as session:
            result, shares_changed = _store(session, found, hub.now())
    if shares_changed:
        aggregate_after_change(hub)
    return result


def require_room_in_queue(session: Session, name: str) -> None:
    """Raise `QueueFullError` if the server's domain, or the hub, has too many pending applications."""
    domain, pending = registrable_domain(name), select(func.count()).where(Server.state == State.PENDING)
    if (session.scalar(pending.where(Server.domain == domain)) or 0) >= MAX_PENDING_PER_DOMAIN:
        raise QueueFullError(
            f"{MAX_PENDING_PER_DOMAIN} servers under {domain} are waiting for a moderator, which is the"
            " most that one domain may have. Apply once some of those have been decided."
        )
    if (session.scalar(pending) or 0) >= MAX_PENDING:
        raise QueueFullError("This hub has too many applications waiting to take another. Apply again later.")


def _store(session: Session, found: ServerDocuments, now: datetime) -> tuple[NudgeResult, bool]:
    """Apply what was read. Also returns whether shares changed, so that a no-op nudge causes no ranking."""
    name = found.server
    server, generation = find_server(session, name), hub_state(session).generation
    if is_blocked(session, name):
        raise blocked_error(name)
    step, was_listed = step_for(server, found, now), server is not None and server.state == State.LISTED
    if step == Step.REFUSE_DOCUMENTS:
        raise RegistrationError("invalid_documents", *found.problems)
    if step == Step.APPLY:
        require_room_in_queue(session, name)
    if server and is_stale(server, found, now):
        step = Step.STAY
    else:
        apply_step(session, server, step, found, OPERATOR, now)
    warnings = load_hidden(session).public_warnings(found.warnings, found.handle_by_warning, name)
    result = _result(name, find_server(session, name), step, warnings, now)
    if result.status == State.LISTED and found.roster:
        result = replace(result, shares_updated_at=found.roster.updated_at)
    return result, was_listed and hub_state(session).generation != generation and any_dirty(session)


def _result(name: str, server: Server | None, step: Step, warnings: list[str], now: datetime) -> NudgeResult:
    if server is None or step == Step.WITHDRAW:
        return NudgeResult(name, "withdrawn")
    if server.state == State.REJECTED:
        raise rejected_error(server)
    due_at = server.crawl_due_at if server.state == State.LISTED else None
    return NudgeResult(server.name, server.state, server.reason, warnings, due_at and max(due_at, now))
