"""What a person's sources hold from one run to the next, and when each article was shared. Pure functions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

from app.fetch.errors import FetchError
from app.publisher.config import Person, Source
from app.publisher.kinds import KINDS
from app.publisher.shares import Share, screened
from app.publisher.sources import NotSharedError, Reading, RefusedError

_DAY = 86400
_KEEP = 30 * _DAY
# More new items than this in one run are old ones coming into view: at the end of a source, or anywhere.
_MOST_NEW_AT_THE_END, _MOST_NEW = 5, 25

RECOVERED = "the folder"  # the source id of what was read back from there, for want of a state file

Result = Reading | FetchError


class Held(NamedTuple):
    """One source's last good items."""

    size: int
    current: list[Share]  # in the source's order
    scrolled_off: list[Share]
    full: bool = True

    @property
    def shares(self) -> list[Share]:
        return self.current + self.scrolled_off


class Outage(NamedTuple):
    since: int
    refused_since: int | None = None
    withdrawn: bool = False


class History(NamedTuple):
    """One person's."""

    sources: dict[str, Held]  # by source id: what is published
    departed: dict[str, tuple[int, int]]  # by articleKey: when it was shared, and when it went
    # What a source held before it shrank, was withdrawn or left the file, in case that was a mistake.
    earlier: dict[str, Held]
    outages: dict[str, Outage]

    def shares(self) -> dict[str, Share]:
        return {share.key: share for held in self.sources.values() for share in held.shares}


def source_ids(person: Person) -> dict[str, Source]:
    """Each says what is selected, and from where. A changed source is new, so old stars keep their dates."""
    ids, seen = {}, Counter[str]()
    for source in person.sources:
        selection = repr((source.kind, source.share, sorted(source.categories)))
        seen[selection + source.url] += 1
        ids[f"{_digest(selection)} {_digest(f'{source.url} {seen[selection + source.url]}')}"] = source
    return ids


def updated(
    history: History, sources: Mapping[str, Source], results: Mapping[str, Result], now: int
) -> History:
    readings = {id: result for id, result in results.items() if isinstance(result, Reading)}
    outages = {
        id: _outage(history.outages.get(id), result, now)
        for id, result in results.items()
        if isinstance(result, FetchError)
    }
    before, times = history.sources, dict[str, int]()
    known = {key: at for key, (at, _) in history.departed.items()}
    known |= {key: share.shared_at or now for key, share in history.shares().items()}
    for id, reading in readings.items():
        held = before.get(id) or history.earlier.get(id)
        for key, at in _first_times(held, reading, known, KINDS[sources[id].kind].dated, now):
            times[key] = min(at, times.get(key, at))
    times |= known

    after = _standing_in(history, readings, outages)
    for id, reading in readings.items():
        current = [share._replace(shared_at=times[key]) for key, share in reading.shares.items()]
        held = _last_whole(history, id, reading) or (None if outages else _adopted(before, reading, readings))
        kept = screened(_scrolled_off(held, reading))
        after[id] = Held(
            reading.size, current, [each for each in kept if _is_recent(each, now)], reading.full
        )

    # A slip in the file or a source's fault can empty a feed, so times outlast their shares for a while.
    published = History(after, {}, {}, {}).shares()
    missed = {
        key: (at, history.departed.get(key, (at, now))[1])
        for key, at in known.items()
        if key not in published
    }
    departed = {key: pair for key, pair in missed.items() if outages or pair[1] > now - _KEEP}
    earlier = {
        id: held
        for id, held in (*history.earlier.items(), *before.items())
        if held.full and id != RECOVERED and not isinstance(results.get(id), NotSharedError)
        if (id not in after or after[id].size < held.size)
        and any(_is_recent(each, now) for each in held.shares)
    }
    return History(after, departed, earlier, outages)


def _outage(before: Outage | None, error: FetchError, now: int) -> Outage:
    since, refused_since, withdrawn = before or Outage(now)
    if isinstance(error, RefusedError):
        refused_since = refused_since or now
        withdrawn |= now - refused_since >= _DAY
    return Outage(
        since, refused_since, withdrawn or isinstance(error, NotSharedError) or now - since >= _KEEP
    )


def _standing_in(
    history: History, readings: Mapping[str, Reading], outages: Mapping[str, Outage]
) -> dict[str, Held]:
    """The last good items of the sources that failed, and were not withdrawn.

    For one that has never been read, those are its own under an earlier address, or else the folder's.
    """
    before, kept = history.sources, {}
    read = {key for reading in readings.values() for key in reading.shares}
    replaced = sorted(before.keys() - readings.keys() - outages.keys())
    for id, outage in sorted(outages.items()):
        if outage.withdrawn:
            continue
        if held := before.get(id):
            kept[id] = held._replace(current=screened(held.current), scrolled_off=screened(held.scrolled_off))
            continue
        own, is_new = f"{id} before", id not in history.outages
        olds = [
            old for old in replaced if old in (own, RECOVERED) or (is_new and old.split()[0] == id.split()[0])
        ]
        if shares := [share for old in olds for share in before[old].shares if share.key not in read]:
            kept[own] = Held(len(shares), screened(shares), [], full=False)
    if RECOVERED in before and any(outage.withdrawn for outage in outages.values()):
        return {}  # the folder does not say which of its shares were that source's
    return kept


def _first_times(
    held: Held | None, reading: Reading, known: Mapping[str, int], dated: bool, now: int
) -> Iterator[tuple[str, int]]:
    """When each article was shared, if this is the first that is seen of it."""
    new = [key for key in reading.shares if key not in known]
    if held is None or len(new) > _MOST_NEW:
        old = set(new)
    else:
        at_the_end = _beyond(reading.shares, _keys(held.current)) if held.size else new
        # Older ones come into view when a newer one goes, or after an answer that was cut short.
        is_refilled = bool(held.size) and reading.full
        old = set(at_the_end if is_refilled or len(at_the_end) > _MOST_NEW_AT_THE_END else ())
    for key in new:
        own = reading.shares[key].shared_at
        if key in old:
            yield key, min(own or now - _KEEP - _DAY, now)  # with no date, it is at least no news
        else:
            yield key, min(own or now, now) if dated else now


def _last_whole(history: History, id: str, reading: Reading) -> Held | None:
    """What to compare a reading with. An earlier one counts again if most of what it lost has come back."""
    held = history.sources.get(id)
    if earlier := history.earlier.get(id):
        lost = _keys(earlier.current) - _keys(held.current if held else ())
        if 2 * len(lost & reading.shares.keys()) >= len(lost):
            return earlier
    return held


def _adopted(before: Mapping[str, Held], reading: Reading, readings: Mapping[str, Reading]) -> Held | None:
    """The folder does not say where a share came from, so it counts for a source unless another has it."""
    shares = before[RECOVERED].current if RECOVERED in before else []
    others = {key for each in readings.values() for key in each.shares} - reading.shares.keys()
    own = [share for share in shares if share.key not in others]
    return Held(0, own, []) if _keys(own) & reading.shares.keys() else None


def _scrolled_off(held: Held | None, reading: Reading) -> list[Share]:
    """What is missing only because newer items pushed it off the end. Anything else was taken back."""
    if held is None or not reading.full:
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


def _is_recent(share: Share, now: int) -> bool:
    return (share.shared_at or now) > now - _KEEP


def _keys(shares: Iterable[Share]) -> set[str]:
    return {share.key for share in shares}


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]
