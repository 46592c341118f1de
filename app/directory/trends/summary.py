"""What an article's shares add up to. Pure functions."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from app.directory.trends.score import score

CHART_DAYS = 30
_LATEST_SHARERS = 20
_NEWEST_LAST = attrgetter("shared_at", "person_id")


class Sharing(NamedTuple):
    person_id: int
    server_id: int
    domain: str
    visible: bool
    shared_at: datetime
    url: str
    title: str
    excerpt: str | None
    image_url: str | None


class Summary(NamedTuple):
    url: str
    title: str
    excerpt: str | None
    image_url: str | None
    people_count: int
    server_count: int
    reach: float
    last_shared_at: datetime
    latest_sharers: list[int]
    daily_shares: dict[str, int]


def summarise(sharings: Sequence[Sharing]) -> Summary:
    """From at least one share, in the order that the hub first saw them. Only visible ones count."""
    first = sharings[0]
    if len(sharings) == 1 and first.visible:  # most articles
        day = {first.shared_at.date().isoformat(): 1}
        return Summary(*first[5:], 1, 1, 1.0, first.shared_at, [first.person_id], day)
    visible = [sharing for sharing in sharings if sharing.visible]
    if not visible:
        return Summary(*first[5:], 0, 0, 0.0, first.shared_at, [], {})

    people = sorted({each.person_id: each for each in visible}.values(), key=_NEWEST_LAST, reverse=True)
    last = people[0].shared_at
    charted_after = last.date() - timedelta(CHART_DAYS)
    days = Counter([each.shared_at.date() for each in people])
    return Summary(
        *_wording(visible),
        people_count=len(people),
        server_count=len({each.server_id for each in people}),
        reach=score((each.domain, 1.0) for each in people),
        last_shared_at=last,
        latest_sharers=[each.person_id for each in people[:_LATEST_SHARERS]],
        daily_shares={day.isoformat(): n for day, n in days.items() if day > charted_after},
    )


def _wording(sharings: list[Sharing]) -> tuple[str, str, str | None, str | None]:
    first = sharings[0][5:]
    if all(sharing[5:] == first for sharing in sharings):
        return first
    url, title, excerpt, image_url = (_agreed(sharings, field) for field in Sharing._fields[5:])
    return url, title, excerpt, image_url


def _agreed(sharings: list[Sharing], field: str) -> Any:
    """The value that most domains give, the first seen winning a tie.

    Having no excerpt or image is a vote too, or one server could put its own on anyone's article.
    """
    domains = defaultdict(set)
    for sharing in sharings:
        domains[getattr(sharing, field)].add(sharing.domain)
    return max(domains, key=lambda value: len(domains[value]))
