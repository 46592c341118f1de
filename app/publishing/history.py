"""What a person's sources hold from one run to the next, and when each article was shared. Pure functions."""

from collections import Counter
from collections.abc import Iterable, Mapping
from hashlib import sha256
from typing import NamedTuple

from app.publishing.config import Person, Source
from app.publishing.kinds import KINDS
from app.publishing.shares import Share
from app.publishing.sources import Reading

KEEP_DAYS = 30
RECOVERED = "the folder"  # the source id of what was read back from there, for want of a state file


class Held(NamedTuple):
    """One source's last good items."""

    size: int
    current: list[Share]  # in the source's order
    scrolled_off: list[Share]

    @property
    def shares(self) -> list[Share]:
        return self.current + self.scrolled_off


History = dict[str, Held]  # one person's, by source id


def source_ids(person: Person) -> dict[str, Source]:
    """A source that is told to select other items is a new one, so that its old stars keep their dates."""
    ids, seen = {}, Counter[str]()
    for source in person.sources:
        selection = repr((source.kind, source.url, source.share, sorted(source.categories)))
        seen[selection] += 1
        ids[sha256(f"{selection} {seen[selection]}".encode()).hexdigest()[:16]] = source
    return ids


def updated(
    history: History, sources: Mapping[str, Source], readings: Mapping[str, Reading], now: int
) -> History:
    """`readings` lacks the sources that failed."""
    times: dict[str, int] = {}
    for id, reading in readings.items():
        for key, at in _first_times(history.get(id), reading, KINDS[sources[id].kind].dated, now):
            times[key] = min(at, times.get(key, at))
    times |= {share.key: share.shared_at or now for held in history.values() for share in held.shares}

    # While a source fails, it may be a removed one under a mistyped address: the times are kept for it.
    after = {} if len(readings) == len(sources) else dict(history)
    for id, reading in readings.items():
        current = [share._replace(shared_at=times[key]) for key, share in reading.shares.items()]
        kept = _scrolled_off(history[id], reading) if id in history else []
        recent = [share for share in kept if times[share.key] > now - KEEP_DAYS * 86400]
        after[id] = Held(reading.size, current, recent)
    return after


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
