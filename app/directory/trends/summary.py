"""What an article's shares add up to. Pure functions."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from operator import attrgetter
from typing import Any, NamedTuple

from app.directory.languages import language_code
from app.directory.topics import topic_key, topics_of_share
from app.directory.trends.score import fingerprint, reach_of

CHART_DAYS = 30
_CHARTED = timedelta(CHART_DAYS)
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
    filers: dict[str, dict[int, Sharing]] = {}
    for sharing in sharings:
        if (sharing.feed_topic or sharing.topics) and sharing.visible:
            for name in topics_of_share(sharing.feed_topic, sharing.topics):
                filers.setdefault(topic_key(name), {})[sharing.person_id] = sharing
    found = []
    for key, people in filers.items():
        domains = [each.domain for each in people.values()]
        last = max([each.shared_at for each in people.values()])
        found.append(Filing(key, reach_of(domains) + (1 - 1 / reach) / 100, last, fingerprint(domains)))
    return found


def declared_language(sharings: Sequence[Sharing]) -> str | None:
    """What most domains' items, or else their feeds, say."""
    declared = [
        (code, each.domain)
        for each in sharings
        if each.visible and (code := language_code(_declared_tag(each)))
    ]
    return _agreed(*zip(*declared, strict=True)) if declared else None


def _declared_tag(sharing: Sharing) -> str | None:
    details: dict[str, str] = json.loads(sharing.details) if sharing.details else {}
    return details.get("language", sharing.feed_language)


def _counts(sharings: list[Sharing]) -> Counts:
    people = sorted({each.person_id: each for each in sharings}.values(), key=_NEWEST_LAST, reverse=True)
    ids, servers, domains, _, times, *_ = zip(*people, strict=True)
    charted_after = times[0].date() - _CHARTED
    days: dict[date, int] = {}
    for day in map(datetime.date, times):
        if day > charted_after:
            days[day] = days.get(day, 0) + 1
    daily = {day.isoformat(): count for day, count in days.items()}
    latest = list(ids[:_LATEST_SHARERS])
    return Counts(
        len(ids), len(set(servers)), reach_of(domains), times[0], latest, daily, fingerprint(domains)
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
