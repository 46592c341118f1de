"""What a person's sources hold from one run to the next, and when each article was shared. Pure functions."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from app.publishing.config import Person, Source
from app.publishing.kinds import KINDS
from app.publishing.shares import Share
from app.publishing.sources import Reading

KEEP_DAYS = 30
_DAY = 86400
RECOVERED = "the folder"  # the source id of what was read back from there, for want of a state file


class Held(NamedTuple):
    """One source's last good items."""

    size: int
    current: list[Share]  # in the source's order
    scrolled_off: list[Share]

    @property
    def shares(self) -> list[Share]:
        return self.current + self.scrolled_off


class History(NamedTuple):
    """One person's."""

    sources: dict[str, Held]  # by source id
    departed: dict[str, tuple[int, int]]  # by articleKey: when it was shared, and when it went

    def keys(self) -> set[str]:
        return {share.key for held in self.sources.values() for share in held.shares}


def source_ids(person: Person) -> dict[str, Source]:
    """Each says what is selected, and from where. A changed source is new, so old stars keep their dates."""
    ids, seen = {}, Counter[str]()
    for source in person.sources:
        selection = repr((source.kind, source.share, sorted(source.categories)))
        seen[selection + source.url] += 1
        ids[f"{_digest(selection)} {_digest(f'{source.url} {seen[selection + source.url]}')}"] = source
    return ids


def updated(
    history: History, sources: Mapping[str, Source], readings: Mapping[str, Reading], now: int
) -> History:
    """`readings` lacks the sources that failed."""
    before, times = history.sources, dict[str, int]()
    for id, reading in readings.items():
        for key, at in _first_times(before.get(id), reading, KINDS[sources[id].kind].dated, now):
            times[key] = min(at, times.get(key, at))
    known = {key: at for key, (at, _) in history.departed.items()}
    known |= {share.key: share.shared_at or now for held in before.values() for share in held.shares}
    times |= known

    after = _standing_in(before, sources, readings)
    for id, reading in readings.items():
        current = [share._replace(shared_at=times[key]) for key, share in reading.shares.items()]
        kept = _scrolled_off(before[id], reading) if id in before else []
        recent = [share for share in kept if times[share.key] > now - KEEP_DAYS * _DAY]
        after[id] = Held(reading.size, current, recent)

    # A slip in the file or a source's fault can empty a feed, so times outlast their shares for a while.
    published, failing = History(after, {}).keys(), len(readings) < len(sources)
    missed = {
        key: (at, history.departed.get(key, (at, now))[1])
        for key, at in known.items()
        if key not in published
    }
    return History(
        after, {key: pair for key, pair in missed.items() if failing or pair[1] > now - KEEP_DAYS * _DAY}
    )


def _standing_in(
    before: Mapping[str, Held], sources: Collection[str], readings: Mapping[str, Reading]
) -> dict[str, Held]:
    """The last good items of the sources that failed.

    For one that has never been read, those are its own under an earlier address, or else the folder's.
    """
    failed = [id for id in sources if id not in readings]
    never_read = {id.split()[0] for id in failed if id not in before}
    kept = {id: before[id] for id in failed if id in before}
    read = {key for reading in readings.values() for key in reading.shares}
    for id, held in before.items():
        if id not in sources and never_read and (id == RECOVERED or id.split()[0] in never_read):
            kept[id] = Held(held.size, [share for share in held.shares if share.key not in read], [])
    return kept


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]


def _first_times(held: Held | None, reading: Reading, dated: bool, now: int) -> Iterable[tuple[str, int]]:
    """When each article was shared, if this is the first that is seen of it."""
    old = _beyond(reading.shares, {share.key for share in held.current}) if held and reading.full else []
    backfilled = set(old)  # these come into view when a newer one goes
    for key, share in reading.shares.items():
        has_own_date = dated or held is None or key in backfilled
        yield key, min(share.shared_at or now, now) if has_own_date else now


def _scrolled_off(held: Held, reading: Reading) -> list[Share]:
    """What is missing only because newer items pushed it off the end. Anything else was taken back."""
    if not reading.full:
        return []
    before = {share.key: share for share in held.current}
    pushed = reading.size >= held.size and not _beyond(reading.shares, before)
    keys = (_beyond(before, reading.shares) if before.keys() & reading.shares else before) if pushed else ()
    return [
        share
        for share in (*map(before.__getitem__, keys), *held.scrolled_off)
        if share.key not in reading.shares
    ]


def _beyond(keys: Iterable[str], others: Iterable[str]) -> list[str]:
    """The keys after the last one that is among the others; none if no key is."""
    ordered, wanted = list(keys), set(others)
    last = max((place for place, key in enumerate(ordered) if key in wanted), default=len(ordered))
    return ordered[last + 1 :]
