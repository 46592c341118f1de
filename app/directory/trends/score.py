"""The trending formula. Pure functions.

A share is worth 1 when new, and half as much after every half of the window. Within one registrable
domain the newest share counts in full, the second a quarter, the nth 1/n². That series stays under 1.65,
so no number of handles on one domain outweighs two people on two domains at the same age.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import fsum

WINDOWS = {"day": timedelta(hours=24), "week": timedelta(days=7), "month": timedelta(days=30)}
DEFAULT_WINDOW = "week"
FEWEST_PEOPLE = 2
PLACES = 100
PLACES_FOR_ONE_DOMAIN = 10
REACH_OF_TWO_DOMAINS = 2.0  # at the least, so an article with less was shared from one


@dataclass(frozen=True)
class Contender:
    article_id: int
    key: str
    score: float
    people: int
    servers: int
    domains: frozenset[str]
    last_shared_at: datetime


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


def rank(contenders: Iterable[Contender]) -> list[Contender]:
    placed: list[Contender] = []
    taken: Counter[frozenset[str]] = Counter()
    for contender in sorted(
        contenders, key=lambda each: (-each.score, -each.servers, -each.people, each.key)
    ):
        if contender.people < FEWEST_PEOPLE:
            continue
        if len(contender.domains) == 1:
            taken[contender.domains] += 1
            if taken[contender.domains] > PLACES_FOR_ONE_DOMAIN:
                continue
        placed.append(contender)
    return placed[:PLACES]


def bars_of_full_domains(placed: Iterable[Contender]) -> dict[str, float]:
    """For each domain that has all the places that it may take alone, the score of its last."""
    scores = defaultdict(list)
    for contender in placed:
        if len(contender.domains) == 1:
            scores[min(contender.domains)].append(contender.score)
    return {domain: min(own) for domain, own in scores.items() if len(own) == PLACES_FOR_ONE_DOMAIN}
