"""Tracks a person's shares from run to run, and decides when each was shared. Pure functions."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import NamedTuple

from app.fetch.errors import FetchError
from app.publisher.config import Person, Source
from app.publisher.kinds import KINDS
from app.publisher.shares import Share, drop_private
from app.publisher.sources import NotSharedError, Reading, RefusedError

_DAY = 86400
_RETENTION = 30 * _DAY
# More unseen items than this in one run (at the end of a source, or anywhere) are old ones coming into view.
_MAX_NEW_AT_END, _MAX_NEW = 5, 25

# The source id for shares read back from the published folder when there is no state file.
RECOVERED = "the folder"

Result = Reading | FetchError


class Snapshot(NamedTuple):
    """One source's items as of its last successful read."""

    size: int  # as `Reading.size`
    current: list[Share]  # in the source's order
    scrolled_off: list[Share]  # pushed off the end by newer items, and still published
    full: bool = True  # as `Reading.full`

    @property
    def shares(self) -> list[Share]:
        return self.current + self.scrolled_off


class Outage(NamedTuple):
    """A source's current run of failures, in Unix time. A withdrawn source has nothing published."""

    since: int
    refused_since: int | None = None
    withdrawn: bool = False


class History(NamedTuple):
    """All that is stored about one person between runs."""

    sources: dict[str, Snapshot]  # by source id: what is published
    departed: dict[str, tuple[int, int]]  # by articleKey: when it was shared, and when it was removed
    # What a source held before it shrank, was withdrawn or left the config, in case that was a mistake.
    earlier: dict[str, Snapshot]
    outages: dict[str, Outage]

    def shares(self) -> dict[str, Share]:
        return {share.key: share for snapshot in self.sources.values() for share in snapshot.shares}


def source_ids(person: Person) -> dict[str, Source]:
    """A person's sources by id. An id is a hash of what is selected, then a hash of the address.

    A changed source counts as new, so its old stars keep their own dates.
    """
    ids, seen = {}, Counter[str]()
    for source in person.sources:
        selection = repr((source.kind, source.share, sorted(source.categories)))
        seen[selection + source.url] += 1
        ids[f"{_digest(selection)} {_digest(f'{source.url} {seen[selection + source.url]}')}"] = source
    return ids


def update_history(
    history: History, sources: Mapping[str, Source], results: Mapping[str, Result], now: int
) -> History:
    """The history after this run's `results`, which are keyed by source id."""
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
        snapshot = before.get(id) or history.earlier.get(id)
        for key, at in _new_share_times(snapshot, reading, known, KINDS[sources[id].kind].dated, now):
            times[key] = min(at, times.get(key, at))
    times |= known

    after = _fallbacks(history, readings, outages)
    for id, reading in readings.items():
        current = [share._replace(shared_at=times[key]) for key, share in reading.shares.items()]
        snapshot = _baseline(history, id, reading) or (
            None if outages else _recovered_baseline(before, reading, readings)
        )
        kept = drop_private(_scrolled_off(snapshot, reading))
        after[id] = Snapshot(
            reading.size, current, [each for each in kept if _is_recent(each, now)], reading.full
        )

    # A config mistake or a faulty source can empty a feed, so times are kept for a while after their shares.
    published = History(after, {}, {}, {}).shares()
    missed = {
        key: (at, history.departed.get(key, (at, now))[1])
        for key, at in known.items()
        if key not in published
    }
    departed = {key: pair for key, pair in missed.items() if outages or pair[1] > now - _RETENTION}
    earlier = {
        id: snapshot
        for id, snapshot in (*history.earlier.items(), *before.items())
        if snapshot.full and id != RECOVERED and not isinstance(results.get(id), NotSharedError)
        if (id not in after or after[id].size < snapshot.size)
        and any(_is_recent(each, now) for each in snapshot.shares)
    }
    return History(after, departed, earlier, outages)


def _outage(before: Outage | None, error: FetchError, now: int) -> Outage:
    since, refused_since, withdrawn = before or Outage(now)
    if isinstance(error, RefusedError):
        refused_since = refused_since or now
        withdrawn |= now - refused_since >= _DAY
    return Outage(
        since, refused_since, withdrawn or isinstance(error, NotSharedError) or now - since >= _RETENTION
    )


def _fallbacks(
    history: History, readings: Mapping[str, Reading], outages: Mapping[str, Outage]
) -> dict[str, Snapshot]:
    """The last good items of each source that failed and is not withdrawn.

    A source that has never been read gets its items from an earlier address, or else the recovered ones.
    """
    before, kept = history.sources, {}
    read = {key for reading in readings.values() for key in reading.shares}
    replaced = sorted(before.keys() - readings.keys() - outages.keys())
    for id, outage in sorted(outages.items()):
        if outage.withdrawn:
            continue
        if snapshot := before.get(id):
            kept[id] = snapshot._replace(
                current=drop_private(snapshot.current), scrolled_off=drop_private(snapshot.scrolled_off)
            )
            continue
        own, is_new = f"{id} before", id not in history.outages
        old_ids = [
            old for old in replaced if old in (own, RECOVERED) or (is_new and old.split()[0] == id.split()[0])
        ]
        if shares := [share for old in old_ids for share in before[old].shares if share.key not in read]:
            kept[own] = Snapshot(len(shares), drop_private(shares), [], full=False)
    if RECOVERED in before and any(outage.withdrawn for outage in outages.values()):
        return {}  # the folder does not say which of its shares were that source's
    return kept


def _new_share_times(
    snapshot: Snapshot | None, reading: Reading, known: Mapping[str, int], dated: bool, now: int
) -> Iterator[tuple[str, int]]:
    """The key and share time of each article that is seen for the first time."""
    new = [key for key in reading.shares if key not in known]
    if snapshot is None or len(new) > _MAX_NEW:
        old = set(new)
    else:
        at_the_end = _keys_after(reading.shares, _keys(snapshot.current)) if snapshot.size else new
        # Older ones come into view when a newer one goes, or after a response that was cut short.
        is_refilled = bool(snapshot.size) and reading.full
        old = set(at_the_end if is_refilled or len(at_the_end) > _MAX_NEW_AT_END else ())
    for key in new:
        own = reading.shares[key].shared_at
        if key in old:
            yield key, min(own or now - _RETENTION - _DAY, now)  # if undated, old enough not to look new
        else:
            yield key, min(own or now, now) if dated else now


def _baseline(history: History, id: str, reading: Reading) -> Snapshot | None:
    """The snapshot to compare a reading with: the last, or an earlier one if most lost items are back."""
    snapshot = history.sources.get(id)
    if earlier := history.earlier.get(id):
        lost = _keys(earlier.current) - _keys(snapshot.current if snapshot else ())
        if 2 * len(lost & reading.shares.keys()) >= len(lost):
            return earlier
    return snapshot


def _recovered_baseline(
    before: Mapping[str, Snapshot], reading: Reading, readings: Mapping[str, Reading]
) -> Snapshot | None:
    """The recovered shares to treat as this source's: all that no other source has.

    The folder does not record which source a share came from.
    """
    shares = before[RECOVERED].current if RECOVERED in before else []
    others = {key for each in readings.values() for key in each.shares} - reading.shares.keys()
    own = [share for share in shares if share.key not in others]
    return Snapshot(0, own, []) if _keys(own) & reading.shares.keys() else None


def _scrolled_off(snapshot: Snapshot | None, reading: Reading) -> list[Share]:
    """The shares that are missing only because newer items pushed them off the end. Others were unshared."""
    if snapshot is None or not reading.full:
        return []
    before = {share.key: share for share in snapshot.current}
    pushed = reading.size >= snapshot.size and not _keys_after(reading.shares, before)
    keys = (
        (_keys_after(before, reading.shares) if before.keys() & reading.shares else before) if pushed else ()
    )
    return [
        share
        for share in (*map(before.__getitem__, keys), *snapshot.scrolled_off)
        if share.key not in reading.shares
    ]


def _keys_after(keys: Iterable[str], others: Iterable[str]) -> list[str]:
    """The keys after the last one that is in `others`; empty if none is."""
    ordered, wanted = list(keys), set(others)
    last = max((index for index, key in enumerate(ordered) if key in wanted), default=len(ordered))
    return ordered[last + 1 :]


def _is_recent(share: Share, now: int) -> bool:
    return (share.shared_at or now) > now - _RETENTION


def _keys(shares: Iterable[Share]) -> set[str]:
    return {share.key for share in shares}


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:12]
