"""Domains that keep sharing the same articles, which nobody else does. Pure functions."""

from collections import Counter, defaultdict
from collections.abc import Collection
from statistics import median
from typing import NamedTuple

from app.directory.trends.score import PLACES_PER_ROUND, Contender

_MOST_SETS, _MOST_DOMAINS, _EXAMPLES = 50, 20, 3


class Lockstep(NamedTuple):
    domains: list[str]
    articles: int  # shared by these and by no other
    out_of: int  # contenders that any of them shares
    seconds_apart: float  # the median, from an article's first share to its last
    example_ids: list[int]


def find_lockstep(contenders: Collection[Contender]) -> list[Lockstep]:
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
