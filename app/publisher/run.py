"""One run of `rssnetwork publish`: read the sources, write the folder, nudge the hubs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from hashlib import sha256

from app.fetch.errors import FetchError
from app.parsing.feed import parse_feed
from app.parsing.model import ParseError
from app.publisher.announce import Outcome, announce
from app.publisher.api_sources import read_source
from app.publisher.config import Config, ConfigError, Person, Source, suggestion
from app.publisher.history import RECOVERED, History, Outage, Result, Snapshot, source_ids, update_history
from app.publisher.kinds import KINDS
from app.publisher.output import ROSTER_PATH, Folder, Output
from app.publisher.person_files import SAVED, Feed
from app.publisher.shares import Share
from app.publisher.sources import Reading
from app.publisher.state import State, open_state

MAX_CONCURRENT_SOURCES = 16


@dataclass
class Report:
    """What a run did, for the command to print."""

    shares: int = 0
    added: int = 0
    gone: dict[str, list[Share]] = field(default_factory=dict)  # by handle
    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of sources
    notes: list[str] = field(default_factory=list)  # such as what was left out
    new_notes: list[str] = field(default_factory=list)  # notes that the last run did not have
    outcomes: list[Outcome] = field(default_factory=list)

    @property
    def removed(self) -> int:
        return sum(map(len, self.gone.values()))


def publish(
    config: Config,
    *,
    apply_again: bool = False,
    dry_run: bool = False,
    only: str | None = None,
    show: Callable[[Person, list[Feed]], None] | None = None,
    now: datetime | None = None,
) -> Report:
    """Run once. `only` narrows a dry run to one handle, and `show` is called with each person's feeds.

    Share times are stored before any file is replaced, so a run that is killed loses none.
    """
    assert dry_run or not only
    report = Report()

    def on_person(person: Person, feeds: list[Feed]) -> None:
        report.shares += len(feeds[0].shares)
        if show:
            show(person, feeds)

    with open_state(config.state_file, dry_run) as state, Folder(config.folder) as folder:
        now, handles = now or datetime.now(UTC), {*state.handles(), *(each.handle for each in config.people)}
        if only and only not in handles:
            fix = suggestion(only, sorted(handles)) if handles else "add one."
            raise ConfigError(f'{config.file} has no person "{only}"; {fix}')
        if only:
            handles = {only}
            config = replace(config, people=[each for each in config.people if each.handle == only])
        people, at = config.people if config.listed else [], int(now.timestamp())
        for person, results in _read_all(people):
            _update_person(state, folder, person.handle, source_ids(person), results, at, report)
        # Removed people are unpublished at once, but their times are kept a while in case of a mistake.
        for handle in handles - {person.handle for person in people}:
            _update_person(state, folder, handle, {}, {}, at, report)
        report.failures.sort()
        Output(config, state, folder, now).prepare(apply_again, on_person)
        report.written, report.deleted = folder.changes()
        if not dry_run:
            folder.commit()
            report.outcomes = announce(
                config, state, folder.digest, folder.document(ROSTER_PATH).get("updatedAt")
            )
    return report


def _read_all(people: list[Person]) -> Iterator[tuple[Person, dict[str, Result]]]:
    """Read all sources concurrently. Yields each person as soon as all of theirs have finished."""
    results: dict[str, dict[str, Result]] = defaultdict(dict)
    yield from ((person, {}) for person in people if not person.sources)
    pool = ThreadPoolExecutor(MAX_CONCURRENT_SOURCES)
    try:
        futures = {
            pool.submit(_try_read, source): (person, id)
            for person in people
            for id, source in source_ids(person).items()
        }
        for future in as_completed(futures):
            person, id = futures.pop(future)
            results[person.handle][id] = future.result()
            if len(results[person.handle]) == len(person.sources):
                yield person, results.pop(person.handle)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _try_read(source: Source) -> Result:
    try:
        return read_source(source)
    except FetchError as error:
        return error
    except Exception as error:  # its message might hold a token
        return FetchError(f"the command itself failed on it ({type(error).__name__})")


def _update_person(
    state: State,
    folder: Folder,
    handle: str,
    sources: dict[str, Source],
    results: dict[str, Result],
    now: int,
    report: Report,
) -> None:
    """Update and store one person's history, and add the changes, notes and failures to the report."""
    before = state.history(handle)
    if not any(before):
        before = History(_recovered(folder, handle), {}, {}, {})
    after = update_history(before, sources, results, now)
    state.set_history(handle, after)
    old, new = before.shares(), after.shares()
    report.added += len(new.keys() - old.keys())
    report.gone[handle] = [share for key, share in old.items() if key not in new]

    reported, notes = set(state.get(f"notes {handle}") or ()), dict[str, str]()
    for id, source in sources.items():
        name, result = f"{source.key_path} ({KINDS[source.kind].label})", results[id]
        if isinstance(result, Reading):
            found = list(result.notes)
            if result.hint and (report.gone[handle] or not result.size):
                found.append(result.hint)
            elif result.hint:
                report.notes.append(f"{name}: {result.hint}")
            notes |= {sha256(f"{id} {note}".encode()).hexdigest()[:12]: f"{name}: {note}" for note in found}
        else:
            stop = "" if str(result).endswith("?") else "."
            consequence = (
                _outage_note(after.outages[id]) if id in after.sources or after.outages[id].withdrawn else ""
            )
            report.failures.append(f"{name} was not read: {result}{stop}{consequence}")
    report.notes += notes.values()
    report.new_notes += [note for digest, note in notes.items() if digest not in reported]
    # Old notes are kept during an outage, so that they are not reported as new when the source is back.
    state.set(f"notes {handle}", sorted({*notes, *(reported if after.outages else ())}) or None)


def _outage_note(outage: Outage) -> str:
    """A sentence on what happens to a failing source's items."""
    if outage.withdrawn:
        return " None of it is published."
    since, wait = (outage.refused_since, "a day") if outage.refused_since else (outage.since, "30 days")
    return (
        f" Its last good items stay for {wait} from {datetime.fromtimestamp(since, UTC):%Y-%m-%d %H:%M} UTC."
    )


def _recovered(folder: Folder, handle: str) -> dict[str, Snapshot]:
    """Read shares and their times back from the published feed, for when there is no state file."""
    shares = []
    with suppress(ParseError):
        content = folder.read(f"shares/{handle}/{SAVED}.xml") or b""
        for card in parse_feed(content, "https://folder.invalid/").cards:
            if card.article_key and card.article_url and card.shared_at:
                texts = card.title, card.excerpt, card.image_url, tuple(card.categories)
                shares.append(
                    Share(
                        card.article_key,
                        card.article_url,
                        *texts,
                        int(card.shared_at.timestamp()),
                        remark=card.remark,
                    )
                )
    return {RECOVERED: Snapshot(len(shares), shares, [])} if shares else {}
