"""The trending formula. Pure functions.

A share is worth 1 when new, and half as much after every half of the window. Within one registrable
domain the newest share counts in full, the second a quarter, the nth 1/n². That series stays under 1.65,
so no number of handles on one domain outweighs two people on two domains at the same age.

Reading the head of a list that one set of domains may have filled.

Domains that keep sharing the same articles, which nobody else does. Pure functions.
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

WINDOWS = {"day": timedelta(hours=24), "week": timedelta(days=7), "month": timedelta(days=30)}
DEFAULT_WINDOW = "week"
FEWEST_PEOPLE = 2
PLACES = 100
PLACES_FOR_ONE_DOMAIN = 10
PLACES_PER_ROUND = 10

T = TypeVar("T")


@dataclass(frozen=True)
class Candidate:
    article_id: int
    key: str
    score: float
    people: int
    servers: int
    domains: frozenset[str]
    last_shared_at: datetime
    spread: timedelta = timedelta()  # from its first share in the window to its last

    def merit(self, most_shared: bool) -> float:
        return self.people if most_shared else self.score


def freshness(age: timedelta, window: timedelta) -> float:
    return float(0.25 ** max(age / window, 0))


def score(shares: Iterable[tuple[str, float]]) -> float:
    """From one (domain, freshness) pair a person."""
    by_domain: dict[str, list[float]] = defaultdict(list)
    for domain, worth in shares:
        by_domain[domain].append(worth)
    return fsum(
        worth / place**2
        for worths in by_domain.values()
        for place, worth in enumerate(sorted(worths, reverse=True), start=1)
    )


def max_score_of(domains: Iterable[str]) -> float:
    """The score of shares that are all new, from one domain per person."""
    places: dict[str, int] = {}
    worths = []
    for domain in domains:
        place = places[domain] = places.get(domain, 0) + 1
        worths.append(1 / (place * place))
    return fsum(worths)


def fingerprint(domains: Iterable[str]) -> int:
    """Stands for a set of domains in an index."""
    return _digest(" ".join(sorted(set(domains))))


@lru_cache(maxsize=1024)  # most articles have one domain
def _digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=6).digest())


def rounds(
    best_first: Iterable[T], owner: Callable[[T], Hashable], size: int = PLACES_PER_ROUND
) -> list[int]:
    """The round in which each takes its place: an owner's eleventh comes after everyone's first ten."""
    taken, numbers = Counter[Hashable](), []
    for each in map(owner, best_first):
        numbers.append(taken[each] // size)
        taken[each] += 1
    return numbers


def in_rounds(best_first: list[T], owner: Callable[[T], Hashable], size: int = PLACES_PER_ROUND) -> list[T]:
    numbers = rounds(best_first, owner, size)
    return [best_first[index] for index in sorted(range(len(best_first)), key=numbers.__getitem__)]


def rank(contenders: Iterable[Candidate], most_shared: bool = False) -> list[Candidate]:
    best_first = sorted(
        (each for each in contenders if each.people >= FEWEST_PEOPLE),
        key=lambda each: (-each.merit(most_shared), -each.score, -each.servers, -each.people, each.key),
    )
    numbers = rounds(best_first, lambda each: each.domains, PLACES_FOR_ONE_DOMAIN)
    allowed = [
        each for each, later in zip(best_first, numbers, strict=True) if len(each.domains) > 1 or not later
    ]
    return in_rounds(allowed, lambda each: each.domains)[:PLACES]


def cutoffs(placed: list[Candidate], most_shared: bool) -> tuple[float, dict[int, float]]:
    """The merit that an article needs to take a place; and, by fingerprint, where a domain has all it may."""
    by_set = defaultdict(list)
    for contender in placed:
        by_set[contender.domains].append(contender.merit(most_shared))
    # While there are later rounds, any article of another set would go ahead of them.
    is_full = len(placed) == PLACES and all(len(merits) <= PLACES_PER_ROUND for merits in by_set.values())
    return placed[-1].merit(most_shared) if is_full else 0, {
        fingerprint(domains): min(merits)
        for domains, merits in by_set.items()
        if len(domains) == 1 and len(merits) == PLACES_FOR_ONE_DOMAIN
    }


_PASSES = 3


def without_floods(session: Session, best_first: Select[*tuple[Any, ...]], count: int) -> list[Any]:
    """The first rows, and then the first of others than the sets that had a round's worth of those.

    Each row has a `sharing_domains`, and begins with its own key.
    """
    owner = best_first.selected_columns.sharing_domains
    found: dict[Any, Any] = {}
    full: list[int] = []
    for _ in range(_PASSES):
        rows = session.connection().execute(best_first.where(owner.not_in(full)).limit(count)).all()
        found |= {row[0]: row for row in rows}
        taken = Counter(row.sharing_domains for row in rows)
        in_first_round = sum(min(size, PLACES_PER_ROUND) for size in taken.values())
        if len(rows) < count or in_first_round >= count // 2:
            break
        full += [domains for domains, size in taken.items() if size >= PLACES_PER_ROUND]
    return list(found.values())


_MOST_SETS, _MOST_DOMAINS, _EXAMPLES = 50, 20, 3


class Lockstep(NamedTuple):
    domains: list[str]
    articles: int  # shared by these and by no other
    out_of: int  # contenders that any of them shares
    seconds_apart: float  # the median, from an article's first share to its last
    example_ids: list[int]


def find_lockstep(contenders: Collection[Candidate]) -> list[Lockstep]:
    """The sets that have more articles than one round takes, those with the most first."""
    by_set = defaultdict(list)
    for each in contenders:
        by_set[each.domains].append(each)
    sizes = Counter({domains: len(theirs) for domains, theirs in by_set.items()})
    large = [
        domains
        for domains, size in sizes.most_common()
        if size > PLACES_PER_ROUND and 1 < len(domains) <= _MOST_DOMAINS
    ]
    return [
        Lockstep(
            sorted(domains),
            sizes[domains],
            sum(size for others, size in sizes.items() if not domains.isdisjoint(others)),
            median(each.spread.total_seconds() for each in by_set[domains]),
            [each.article_id for each in by_set[domains][:_EXAMPLES]],
        )
        for domains in large[:_MOST_SETS]
    ]
