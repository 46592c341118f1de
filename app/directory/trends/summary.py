"""What an article's shares add up to. Pure functions."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from app.directory.languages import language_code
from app.directory.topics import topic_key, topics_of_share
from app.directory.trends.score import fingerprint, score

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
    sharing_domains: int = 0


class Filing(NamedTuple):
    """An article under one topic. Its fields are named for the columns of `article_topics`."""

    topic: str
    weight: float
    last_shared_at: datetime
    sharing_domains: int


class Sharing(NamedTuple):
    person_id: int
    server_id: int
    domain: str
    visible: bool
    shared_at: datetime
    wording: Wording
    feed_topic: str | None = None
    topics: str | None = None
    feed_language: str | None = None
    details: str | None = None


def summarise(sharings: Sequence[Sharing]) -> tuple[Wording, Counts]:
    """From at least one share, in the order that the hub first saw them. Only visible ones count."""
    first = sharings[0]
    if len(sharings) == 1 and first.visible:  # most articles
        day = {first.shared_at.date().isoformat(): 1}
        return first.wording, Counts(
            1, 1, 1.0, first.shared_at, [first.person_id], day, fingerprint([first.domain])
        )
    if visible := [sharing for sharing in sharings if sharing.visible]:
        return _agreed_wording(visible), _counts(visible)
    return first.wording, Counts(0, 0, 0.0, first.shared_at, [], {})


def filings(sharings: Sequence[Sharing], reach: float) -> list[Filing]:
    """Only those who file it under a topic count there. Its whole reach just breaks ties."""
    filers: dict[str, dict[int, Sharing]] = defaultdict(dict)
    for sharing in sharings:
        if sharing.visible and (sharing.feed_topic or sharing.topics):
            for name in topics_of_share(sharing.feed_topic, sharing.topics):
                filers[topic_key(name)][sharing.person_id] = sharing
    return [
        Filing(
            key,
            score((each.domain, 1.0) for each in people.values()) + (1 - 1 / reach) / 100,
            max(each.shared_at for each in people.values()),
            fingerprint(each.domain for each in people.values()),
        )
        for key, people in filers.items()
    ]


def declared_language(sharings: Sequence[Sharing]) -> str | None:
    """What most domains' items, or else their feeds, say."""
    declared = [
        (code, each.domain)
        for each in sharings
        if each.visible
        and (code := language_code(json.loads(each.details or "{}").get("language", each.feed_language)))
    ]
    return _agreed(*zip(*declared, strict=True)) if declared else None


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
        sharing_domains=fingerprint(each.domain for each in people),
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
