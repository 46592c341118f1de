"""What an article's shares add up to. Pure functions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from app.directory.trends.score import score

CHART_DAYS = 30
_LATEST_SHARERS = 20
_NEWEST_LAST = attrgetter("shared_at", "person_id")


class Wording(NamedTuple):
    """Its fields, like those of Counts, are named for an article's columns."""

    url: str
    title: str
    excerpt: str | None
    image_url: str | None


class Counts(NamedTuple):
    people_count: int
    server_count: int
    reach: float
    last_shared_at: datetime
    latest_sharers: list[int]
    daily_shares: dict[str, int]


class Sharing(NamedTuple):
    person_id: int
    server_id: int
    domain: str
    visible: bool
    shared_at: datetime
    wording: Wording


def summarise(sharings: Sequence[Sharing]) -> tuple[Wording, Counts]:
    """From at least one share, in the order that the hub first saw them. Only visible ones count."""
    first = sharings[0]
    if len(sharings) == 1 and first.visible:  # most articles
        day = {first.shared_at.date().isoformat(): 1}
        return first.wording, Counts(1, 1, 1.0, first.shared_at, [first.person_id], day)
    if visible := [sharing for sharing in sharings if sharing.visible]:
        return _agreed_wording(visible), _counts(visible)
    return first.wording, Counts(0, 0, 0.0, first.shared_at, [], {})


def _counts(sharings: list[Sharing]) -> Counts:
    people = sorted({each.person_id: each for each in sharings}.values(), key=_NEWEST_LAST, reverse=True)
    last = people[0].shared_at
    charted_after = last.date() - timedelta(CHART_DAYS)
    days = Counter([each.shared_at.date() for each in people])
    return Counts(
        people_count=len(people),
        server_count=len({each.server_id for each in people}),
        reach=score((each.domain, 1.0) for each in people),
        last_shared_at=last,
        latest_sharers=[each.person_id for each in people[:_LATEST_SHARERS]],
        daily_shares={day.isoformat(): n for day, n in days.items() if day > charted_after},
    )


def _agreed_wording(sharings: list[Sharing]) -> Wording:
    wordings = [sharing.wording for sharing in sharings]
    if wordings.count(wordings[0]) == len(wordings):
        return wordings[0]
    domains = [sharing.domain for sharing in sharings]
    return Wording._make(_agreed(values, domains) for values in zip(*wordings, strict=True))


def _agreed(values: Iterable[Any], domains: Iterable[str]) -> Any:
    """The value that most domains give, the first seen winning a tie.

    Having no excerpt or image is a vote too, or one server could put its own on anyone's article.
    """
    voters = defaultdict(set)
    for value, domain in zip(values, domains, strict=True):
        voters[value].add(domain)
    return max(voters, key=lambda value: len(voters[value]))
