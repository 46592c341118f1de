"""The trending formula, and the rules that stop one set of domains from dominating a list.

A share is worth 1 when new, and halves with every half of the window. Within one registrable domain the
newest share counts in full, the second a quarter, the nth 1/n². That series stays under 1.65, so no number of
handles on one domain outweighs two people on two domains at the same age.

Lists are filled in rounds: each set of sharing domains gets `PLACES_PER_ROUND` places before any set gets
more. Sets that keep sharing articles that nobody else does are reported to moderators as being in lockstep.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from hashlib import blake2b
from math import fsum
from statistics import median
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Select
from sqlalchemy.orm import Session

from app.db.sql import first_rows

WINDOWS = {"day": timedelta(hours=24), "week": timedelta(days=7), "month": timedelta(days=30)}
DEFAULT_WINDOW = "week"
FEWEST_PEOPLE = 2
PLACES = 100
PLACES_FOR_ONE_DOMAIN = 10
PLACES_PER_ROUND = 10

_MAX_PASSES = 3  # queries per diversified list
_MAX_LOCKSTEP_SETS, _MAX_LOCKSTEP_DOMAINS, _LOCKSTEP_EXAMPLES = 50, 20, 3

T = TypeVar("T")


@dataclass(frozen=True)
class Candidate:
    """An article's score and counts within one window."""

    article_id: int
    key: str
    score: float
    people: int
    servers: int
    domains: frozenset[str]
    last_shared_at: datetime
    spread: timedelta = timedelta()  # from its first share in the window to its last

    def rank_value(self, most_shared: bool) -> float:
        return self.people if most_shared else self.score


class Lockstep(NamedTuple):
    """A set of domains that keep sharing the same articles, which nobody else shares."""

    domains: list[str]
    articles: int  # shared by exactly these domains
    out_of: int  # candidates that any of them shares
    seconds_apart: float  # the median, from an article's first share to its last
    example_ids: list[int]


def freshness(age: timedelta, window: timedelta) -> float:
    """The weight of a share of this age: 1 when new, 0.25 at the end of the window."""
    return float(0.25 ** max(age / window, 0))


def score(shares: Iterable[tuple[str, float]]) -> float:
    """An article's score, from one (domain, freshness) pair per person."""
    by_domain: dict[str, list[float]] = defaultdict(list)
    for domain, weight in shares:
        by_domain[domain].append(weight)
    return fsum(
        weight / place**2
        for weights in by_domain.values()
        for place, weight in enumerate(sorted(weights, reverse=True), start=1)
    )


def max_score_of(domains: Iterable[str]) -> float:
    """The score if every share were new, given one domain per person."""
    places: dict[str, int] = {}
    weights = []
    for domain in domains:
        place = places[domain] = places.get(domain, 0) + 1
        weights.append(1 / (place * place))
    return fsum(weights)


def fingerprint(domains: Iterable[str]) -> int:
    """An integer hash of a set of domains, for use in an index."""
    return _digest(" ".join(sorted(set(domains))))


def round_numbers(
    best_first: Iterable[T], owner: Callable[[T], Hashable], size: int = PLACES_PER_ROUND
) -> list[int]:
    """Each item's round: an owner's first `size` items are in round 0, its next in round 1, and so on."""
    taken, numbers = Counter[Hashable](), []
    for each in map(owner, best_first):
        numbers.append(taken[each] // size)
        taken[each] += 1
    return numbers


def interleave(best_first: list[T], owner: Callable[[T], Hashable], size: int = PLACES_PER_ROUND) -> list[T]:
    """Reorder items by round: an owner's eleventh comes after every other owner's first ten."""
    numbers = round_numbers(best_first, owner, size)
    return [best_first[index] for index in sorted(range(len(best_first)), key=numbers.__getitem__)]


def rank(candidates: Iterable[Candidate], most_shared: bool = False) -> list[Candidate]:
    """The top `PLACES` candidates, interleaved by domain set, with a cap on any single domain's articles."""
    best_first = sorted(
        (each for each in candidates if each.people >= FEWEST_PEOPLE),
        key=lambda each: (-each.rank_value(most_shared), -each.score, -each.servers, -each.people, each.key),
    )
    numbers = round_numbers(best_first, lambda each: each.domains, PLACES_FOR_ONE_DOMAIN)
    allowed = [
        each
        for each, round_number in zip(best_first, numbers, strict=True)
        if len(each.domains) > 1 or not round_number
    ]
    return interleave(allowed, lambda each: each.domains)[:PLACES]


def cutoffs(placed: list[Candidate], most_shared: bool) -> tuple[float, dict[int, float]]:
    """The value that an article needs to enter a ranking.

    Returns the general cutoff, and by fingerprint the cutoff of each single domain that has reached its cap.
    """
    by_set = defaultdict(list)
    for candidate in placed:
        by_set[candidate.domains].append(candidate.rank_value(most_shared))
    # While there are later rounds, any article of another set would go ahead of them.
    is_full = len(placed) == PLACES and all(len(values) <= PLACES_PER_ROUND for values in by_set.values())
    return placed[-1].rank_value(most_shared) if is_full else 0, {
        fingerprint(domains): min(values)
        for domains, values in by_set.items()
        if len(domains) == 1 and len(values) == PLACES_FOR_ONE_DOMAIN
    }


def diverse_top_rows(session: Session, count: int, *best_first: Select[*tuple[Any, ...]]) -> list[Any]:
    """Like `first_rows`, topped up from other domain sets if a few sets dominate them.

    Each row must start with its own key and have a `sharing_domains` column.
    """
    found: dict[Any, Any] = {}
    full: list[int] = []
    for _ in range(_MAX_PASSES):
        others = (each.where(each.selected_columns.sharing_domains.not_in(full)) for each in best_first)
        rows = first_rows(session.connection(), count, *others)
        found |= {row[0]: row for row in rows}
        taken = Counter(row.sharing_domains for row in rows)
        in_first_round = sum(min(size, PLACES_PER_ROUND) for size in taken.values())
        if len(rows) < count or in_first_round >= count // 2:
            break
        full += [domains for domains, size in taken.items() if size >= PLACES_PER_ROUND]
    return list(found.values())


def find_lockstep(candidates: Collection[Candidate]) -> list[Lockstep]:
    """The domain sets with more articles than fit in one round, largest first."""
    by_set = defaultdict(list)
    for each in candidates:
        by_set[each.domains].append(each)
    sizes = Counter({domains: len(articles) for domains, articles in by_set.items()})
    large = [
        domains
        for domains, size in sizes.most_common()
        if size > PLACES_PER_ROUND and 1 < len(domains) <= _MAX_LOCKSTEP_DOMAINS
    ]
    return [
        Lockstep(
            sorted(domains),
            sizes[domains],
            sum(size for others, size in sizes.items() if not domains.isdisjoint(others)),
            median(each.spread.total_seconds() for each in by_set[domains]),
            [each.article_id for each in by_set[domains][:_LOCKSTEP_EXAMPLES]],
        )
        for domains in large[:_MAX_LOCKSTEP_SETS]
    ]


@lru_cache(maxsize=1024)  # most articles have one domain
def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=6).digest())
