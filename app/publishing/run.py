"""One run of `rssnetwork publish`: read the sources, write the folder, nudge the hubs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from app.fetch.errors import FetchError
from app.parsing.feed import parse_feed
from app.parsing.model import ParseError
from app.publishing.announcing import Outcome, announce
from app.publishing.config import Config, Person, Source
from app.publishing.edition import Edition
from app.publishing.folder import Folder
from app.publishing.history import RECOVERED, Held, History, source_ids, updated
from app.publishing.kinds import KINDS
from app.publishing.person_files import SAVED, Feed
from app.publishing.shares import Share
from app.publishing.sources import Reading, read_source
from app.publishing.state import State, open_state

SOURCES_AT_ONCE = 16


@dataclass
class Report:
    shares: int = 0
    added: int = 0
    removed: int = 0
    written: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # of sources
    outcomes: list[Outcome] = field(default_factory=list)


def publish(
    config: Config,
    *,
    apply_again: bool = False,
    dry_run: bool = False,
    show: Callable[[Person, list[Feed]], None] | None = None,
    now: datetime | None = None,
) -> Report:
    """Times are stored before any file is replaced, so a run that is killed loses none."""
    report = Report()

    def on_person(person: Person, feeds: list[Feed]) -> None:
        report.shares += len(feeds[0].shares)
        if show:
            show(person, feeds)

    with open_state(config.state_file, dry_run) as state, Folder(config.folder) as folder:
        now = now or datetime.now(UTC)
        if config.listed:
            for person, readings in _read_all(config.people, report.failures):
                _remember(state, folder, person, readings, int(now.timestamp()), report)
        Edition(config, state, folder, now).prepare(apply_again, on_person)
        report.written, report.deleted = folder.changes()
        if not dry_run:
            folder.commit()
            state.forget_all_but({person.handle for person in config.people})
            report.outcomes = announce(config, state, folder.digest)
    return report


def _read_all(people: list[Person], failures: list[str]) -> Iterator[tuple[Person, dict[str, Reading]]]:
    """Each person as soon as all of their sources have answered or failed."""
    waiting = Counter({person.handle: len(person.sources) for person in people})
    readings: dict[str, dict[str, Reading]] = defaultdict(dict)
    yield from ((person, {}) for person in people if not person.sources)
    pool = ThreadPoolExecutor(SOURCES_AT_ONCE)
    try:
        asked = {
            pool.submit(read_source, source): (person, id, source)
            for person in people
            for id, source in source_ids(person).items()
        }
        for future in as_completed(asked):
            person, id, source = asked.pop(future)
            try:
                readings[person.handle][id] = future.result()
            except FetchError as error:
                failures.append(_failure(source, str(error)))
            except Exception as error:  # whose words might hold a token
                failures.append(_failure(source, f"the command itself failed on it ({type(error).__name__})"))
            waiting[person.handle] -= 1
            if not waiting[person.handle]:
                yield person, readings.pop(person.handle, {})
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    failures.sort()


def _failure(source: Source, why: str) -> str:
    return (
        f"{source.place} ({KINDS[source.kind].label}) was not read: {why}{'' if why.endswith('?') else '.'}"
    )


def _remember(
    state: State, folder: Folder, person: Person, readings: dict[str, Reading], now: int, report: Report
) -> None:
    sources = source_ids(person)
    before = state.history(person.handle)
    if not any(before):
        before = History(_recovered(folder, person), {})
    after = updated(before, sources, readings, now)
    state.set_history(person.handle, after)
    old, new = before.keys(), after.keys()
    report.added += len(new - old)
    report.removed += len(old - new)


def _recovered(folder: Folder, person: Person) -> dict[str, Held]:
    """Without a state file, as on a new machine, the published feed still has the times."""
    shares = []
    with suppress(ParseError):
        content = folder.read(f"shares/{person.handle}/{SAVED}.xml") or b""
        for card in parse_feed(content, "https://folder.invalid/").cards:
            if card.article_key and card.article_url and card.shared_at:
                texts = card.title, card.excerpt, card.image_url
                shares.append(
                    Share(card.article_key, card.article_url, *texts, (), int(card.shared_at.timestamp()))
                )
    return {RECOVERED: Held(len(shares), shares, [])} if shares else {}
