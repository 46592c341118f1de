"""A dry run of a registration, which stores nothing."""

from dataclasses import dataclass, field, replace
from itertools import islice

import msgspec

from app.directory.browse.people import share_times
from app.directory.browse.servers import find_server
from app.directory.registration.nudge import (
    QueueFullError,
    blocked_error,
    own_name_error,
    rejected_error,
    require_room_in_queue,
)
from app.directory.registration.reader import ServerDocuments, read_documents
from app.directory.registration.store import step_for
from app.directory.shared_feed import (
    KEEP_SHARES_ADVICE,
    LONGEST_WINDOW,
    Item,
    ParsedFeed,
    early_drop_warning,
    fetch_shared_feed,
    read_shared_feed,
)
from app.directory.state_machine import State, Step
from app.directory.topics import feed_topic, is_topic_in
from app.directory.visibility import Hidden, is_blocked, load_hidden
from app.fetch.errors import FetchError
from app.fetch.response import Validators
from app.formatting import counted
from app.hub import Hub
from app.limits import parsing_slot
from app.models.directory import Server
from app.protocol.documents import PersonEntry, Roster
from app.protocol.fields import MAX_WARNINGS

SAMPLE_FEEDS, SAMPLE_ITEMS = 3, 5
_USUAL_LENGTHS = (10, 15, 20, 25, 30, 40, 50, 60, 100, 200)  # common limits on a feed's items

_FORECASTS = {
    Step.APPLY: "Registering now sends the application to the moderators.",
    Step.REFRESH: "The server is registered already. A nudge now refreshes its profile and people.",
    Step.RELIST: "The server is back, so a nudge now lists it again.",
    Step.WITHDRAW: "The record is gone or asks not to be listed, so a nudge now withdraws any application.",
    Step.DELIST: "The record is gone or asks not to be listed, so a nudge now erases the listing.",
    Step.STAY: "The record is gone or asks not to be listed, and the server is delisted already.",
}


@dataclass(frozen=True)
class Sample:
    """A preview of one of the server's feeds."""

    handle: str
    url: str
    parsed: ParsedFeed  # with only its first few items
    drop_warning: str | None = None  # a warning that it drops recent shares
    count: int = 0  # of all its items

    @property
    def verdict(self) -> str:
        shares = counted(self.count, "share")
        return self.parsed.error or "; ".join(filter(None, (shares, self.parsed.warning, self.drop_warning)))


@dataclass
class CheckResult:
    found: ServerDocuments
    errors: list[str]
    step: Step | None = None  # what a nudge would do
    samples: list[Sample] = field(default_factory=list)
    people: int = 0
    feeds: int = 0

    @property
    def verdict(self) -> str | None:
        if self.errors or not self.found.profile:
            return None
        if self.found.roster_missing:
            return "The record and profile are valid, but without shares.json nobody is listed."
        return "All three documents are valid."

    @property
    def forecast(self) -> str | None:
        """What a nudge would do, in words."""
        return _FORECASTS.get(self.step) if self.step else None


def check_server(
    hub: Hub,
    name: str,
    max_warnings: int = MAX_WARNINGS,
    max_people: int | None = None,
    leaving: bool = False,
) -> CheckResult:
    """Read and validate a server's documents, and sample its feeds.

    A limit on people applies to the returned roster, but not to the counts.
    """
    with hub.db.read() as session:
        server, hidden = find_server(session, name), load_hidden(session)
        if is_blocked(session, name):
            return CheckResult(ServerDocuments(name, hub.now()), [str(blocked_error(name))])
    if error := own_name_error(hub, name, server):
        return CheckResult(ServerDocuments(name, hub.now()), [str(error)])
    if server and server.state == State.SUSPENDED:
        suspended = f"The server is suspended: “{server.reason}” Only a moderator can lift that."
        return CheckResult(ServerDocuments(name, hub.now()), [suspended])

    with read_documents(hub, name, max_warnings, leaving) as read:
        found = replace(read, slot=None)
        step = step_for(server, found, hub.now())
        result = CheckResult(found, _errors(hub, server, found, step), step)
        if found.roster is None:
            return result
        # Anyone may run a check, so it shows no more than the listing would.
        people = [each for each in found.roster.people if not hidden.covers_person(each.handle, name)]
        result.people, result.feeds = len(people), sum(len(person.feeds) for person in people)
        shown = (_without_hidden_feeds(person, hidden) for person in people)
        first_feeds = list(
            islice(((each.handle, each.feeds[0].xml_url) for each in shown if each.feeds), SAMPLE_FEEDS)
        )
        warnings = hidden.public_warnings(found.roster.warnings, found.handle_by_warning, name)
        found.roster = Roster([_without_hidden_feeds(each, hidden) for each in people[:max_people]], warnings)
        del people, shown
    result.samples = sample_feeds(hub, first_feeds)
    return result


def sample_feeds(hub: Hub, feeds: list[tuple[str, str]]) -> list[Sample]:
    """Read the first few of some (handle, URL) pairs, stopping once the host fails to answer."""
    samples = []
    for handle, url in islice(feeds, SAMPLE_FEEDS):
        response = fetch_shared_feed(hub.fetcher, url, Validators())
        with parsing_slot(0 if isinstance(response, FetchError) else len(response.body)):
            samples.append(_sample(hub, handle, url, read_shared_feed(response, Validators(), hub.now())))
        if isinstance(response, FetchError) or response.retry_at(hub.now()):
            break
    return samples


def _without_hidden_feeds(person: PersonEntry, hidden: Hidden) -> PersonEntry:
    topics = (
        feed_topic(feed.basename, feed.title, person.handle, person.display_name) for feed in person.feeds
    )
    feeds = [
        feed
        for feed, topic in zip(person.feeds, topics, strict=True)
        if not is_topic_in(topic, hidden.topics)
    ]
    return msgspec.structs.replace(person, feeds=feeds)


def _errors(hub: Hub, server: Server | None, found: ServerDocuments, step: Step) -> list[str]:
    if server and step == Step.REFUSE_REJECTED:
        return [str(rejected_error(server))]
    if step == Step.APPLY:
        try:
            with hub.db.read() as session:
                require_room_in_queue(session, found.server)
        except QueueFullError as error:
            return [str(error)]
    return found.problems if step == Step.REFUSE_DOCUMENTS else []


def _sample(hub: Hub, handle: str, url: str, parsed: ParsedFeed) -> Sample:
    """Keep only a few items: a whole feed can take megabytes, and stays in memory during the next fetch."""
    if not parsed.items:
        return Sample(handle, url, parsed)
    shown = ParsedFeed(
        parsed.validators, dict(islice(parsed.items.items(), SAMPLE_ITEMS)), parsed.error, parsed.warning
    )
    return Sample(handle, url, shown, _drop_warning(hub, url, parsed.items), len(parsed.items))


def _drop_warning(hub: Hub, url: str, items: dict[str, Item]) -> str | None:
    """Warn if a feed drops recent shares. Stored shares can prove that; a round length only suggests it."""
    now = hub.now()
    with hub.db.read() as session:
        stored = share_times(session, url)
    gone = [at for key, at in stored.items() if key not in items]
    if warning := early_drop_warning(len(stored), gone, items, now):
        return warning
    if len(items) in _USUAL_LENGTHS and all(item.shared_at > now - LONGEST_WINDOW for item in items.values()):
        days = LONGEST_WINDOW.days
        return f"none is {days} days old, so it may hold only the newest {len(items)}; {KEEP_SHARES_ADVICE}"
    return None
