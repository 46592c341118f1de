"""When a server, a feed or a host is next fetched. Pure functions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from app.fetch.response import LONGEST_RETRY_AFTER

SHORTEST_INTERVAL = timedelta(minutes=30)  # between polls of a web feed, or requested crawls of a server
LONGEST_INTERVAL = timedelta(days=1)
CRAWL_INTERVAL = timedelta(days=1)
LONGEST_TASK = PAUSE_BETWEEN_TASKS = timedelta(minutes=10)  # of one server's crawl
FIRST_BACKOFF, LONGEST_BACKOFF = timedelta(minutes=30), timedelta(days=1)
LONGEST_HOST_BACKOFF = timedelta(hours=1)
DOWNLOAD_INTERVAL = timedelta(days=7)
ICON_INTERVAL = timedelta(days=30)
JITTER = 0.1
LONGEST_WAIT = LONGEST_RETRY_AFTER + timedelta(days=7)  # plus a feed's skipDays

_MAX_AGE = re.compile(r'(?:^|,)\s*max-age\s*=\s*"?([0-9]+)', re.IGNORECASE)


@dataclass(frozen=True)
class FeedSchedule:
    """A publisher's polling hints. Hours and days are in UTC, and Monday is 0."""

    ttl_minutes: int = 0
    max_age_seconds: int = 0
    skip_hours: Sequence[int] = ()
    skip_days: Sequence[int] = ()

    @property
    def skips_always(self) -> bool:
        return len(self.skip_hours) >= 24 or len(self.skip_days) >= 7

    @property
    def interval(self) -> timedelta:
        if self.skips_always:
            return LONGEST_INTERVAL
        asked = min(max(self.ttl_minutes * 60, self.max_age_seconds), LONGEST_INTERVAL.total_seconds())
        return max(timedelta(seconds=asked), SHORTEST_INTERVAL)


def max_age(cache_control: str, age: str = "") -> int:
    """Seconds of freshness left: max-age minus the time spent in caches (RFC 9111, section 4.2)."""
    match, spent = _MAX_AGE.search(cache_control), int(age.strip()[:20]) if age.strip().isdecimal() else 0
    left = min(float(match[1]) - spent, LONGEST_INTERVAL.total_seconds()) if match else 0
    return int(max(left, 0))


def backoff(failures: int) -> timedelta:
    """The wait after this many consecutive failures. It doubles each time."""
    return min(FIRST_BACKOFF * (1 << min(failures - 1, 10)), LONGEST_BACKOFF)


def is_download_due(downloaded_at: datetime | None, now: datetime) -> bool:
    """Whether to fetch unconditionally. A host whose Last-Modified is frozen returns 304 for ever."""
    return downloaded_at is None or abs(now - downloaded_at) >= DOWNLOAD_INTERVAL


def next_crawl(failures: int, feeds_left: bool, now: datetime) -> datetime:
    if failures:
        return now + backoff(failures)
    return now + (PAUSE_BETWEEN_TASKS if feeds_left else CRAWL_INTERVAL)


def early_crawl(last_crawl_at: datetime | None, now: datetime) -> datetime:
    """The earliest time for a crawl that is requested ahead of schedule."""
    return max(now, min(last_crawl_at, now) + SHORTEST_INTERVAL) if last_crawl_at else now


def next_read(
    schedule: FeedSchedule, failures: int, retry_at: datetime | None, now: datetime, jitter: float
) -> datetime:
    """When to poll a feed next. `jitter`, from 0 to 1, spreads out feeds that were first read together."""
    wait = max(schedule.interval, backoff(failures)) if failures and not retry_at else schedule.interval
    moment = now + min(wait * (1 + JITTER * jitter), LONGEST_INTERVAL)
    return first_allowed(schedule, max(moment, retry_at or moment))


def first_allowed(schedule: FeedSchedule, moment: datetime) -> datetime:
    """`moment`, or the end of the skipHours and skipDays that it falls in."""
    while not schedule.skips_always and (
        moment.hour in schedule.skip_hours or moment.weekday() in schedule.skip_days
    ):
        moment = moment.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    return moment
