"""The nudge: someone says that a server's record has changed, and the hub goes to look."""

from dataclasses import dataclass, field
from datetime import datetime

from app.audit import OPERATOR
from app.directory.browse.servers import find_server
from app.directory.publish import publish
from app.directory.registration.intake import is_overtaken, step_for, take_step
from app.directory.registration.publication import read_publication
from app.directory.registration.table import Step
from app.directory.states import State
from app.directory.trends.unsettled import any_unsettled
from app.directory.visibility import is_blocked, load_hidden
from app.errors import HubError
from app.hub import Hub
from app.models.directory import Server


@dataclass(frozen=True)
class Answer:
    server: str
    status: str
    reason: str | None = None
    warnings: list[str] = field(default_factory=list)
    next_crawl_at: datetime | None = None  # when a listed server's feeds will be read


class RegistrationError(HubError):
    def __init__(self, code: str, *problems: str) -> None:
        super().__init__(" ".join(problems))
        self.code, self.problems = code, problems


def blocked_error(name: str) -> RegistrationError:
    return RegistrationError("blocked", f"This hub does not accept registrations from the domain of {name}.")


def rejected_error(server: Server) -> RegistrationError:
    mend = 'To apply again, change "requestedAt" in rssnetwork.json and nudge once more.'
    return RegistrationError("rejected", f"The application was rejected: “{server.reason}”", mend)


def nudge(hub: Hub, name: str) -> Answer:
    with hub.db.read() as session:
        server = find_server(session, name)
        if is_blocked(session, name):
            raise blocked_error(name)
        if server and server.state == State.SUSPENDED:
            return Answer(name, server.state, server.reason)

    found = read_publication(hub, name)

    with hub.db.write() as session:
        now, server = hub.now(), find_server(session, name)
        if is_blocked(session, name):
            raise blocked_error(name)
        step = step_for(server, found, now)
        if step == Step.REFUSE_DOCUMENTS:
            raise RegistrationError("invalid_documents", *found.problems)
        if server and is_overtaken(server, found, now):
            step = Step.STAY
        else:
            take_step(session, server, step, found, OPERATOR, now)
        warnings = load_hidden(session).public_warnings(found.warnings, name)
        answer = _answer(name, find_server(session, name), step, warnings, now)
        shares_changed = any_unsettled(session)
    if shares_changed:
        publish(hub)
    return answer


def _answer(name: str, server: Server | None, step: Step, warnings: list[str], now: datetime) -> Answer:
    if server is None or step == Step.WITHDRAW:
        return Answer(name, "withdrawn")
    if server.state == State.REJECTED:
        raise rejected_error(server)
    due_at = server.crawl_due_at if server.state == State.LISTED else None
    return Answer(server.name, server.state, server.reason, warnings, due_at and max(due_at, now))
