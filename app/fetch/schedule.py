"""When a server, a feed or a host is next read. Pure functions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from app.fetch.response import LONGEST_RETRY_AFTER

SHORTEST_INTERVAL = timedelta(minutes=30)  # a web feed's usual one; a server's when its operator asks
LONGEST_INTERVAL = timedelta(days=1)
CRAWL_INTERVAL = timedelta(days=1)
LONGEST_TASK = PAUSE_BETWEEN_TASKS = timedelta(minutes=10)  # of one server's crawl
FIRST_BACKOFF, LONGEST_BACKOFF = timedelta(minutes=30), timedelta(days=1)
LONGEST_HOST_BACKOFF = timedelta(hours=1)
DOWNLOAD_INTERVAL = timedelta(days=7)
ICON_INTERVAL = timedelta(days=30)
JITTER = 0.1
LONGEST_WAIT = LONGEST_RETRY_AFTER + timedelta(days=7)  # and then the days that a feed skips

_MAX_AGE = re.compile(r'(?:^|,)\s*max-age\s*=\s*"?([0-9]+)', re.IGNORECASE)


@dataclass(frozen=True)
class FeedSchedule:
    """What a publisher asks for. Hours and days are in UTC, and Monday is 0."""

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
    """Minus the time that the answer has spent in caches (RFC 9111, section 4.2)."""
    match, spent = _MAX_AGE.search(cache_control), int(age.strip()[:20]) if age.strip().isdecimal() else 0
    left = min(float(match[1]) - spent, LONGEST_INTERVAL.total_seconds()) if match else 0
    return int(max(left, 0))


def backoff(failures: int) -> timedelta:
    """The wait after this many failures in a row: it doubles each time."""
    return min(FIRST_BACKOFF * (1 << min(failures - 1, 10)), LONGEST_BACKOFF)


def is_download_due(downloaded_at: datetime | None, now: datetime) -> bool:
    """Whether to ask unconditionally. A host whose Last-Modified is frozen answers 304 for ever."""
    return downloaded_at is None or abs(now - downloaded_at) >= DOWNLOAD_INTERVAL


def next_crawl(failures: int, feeds_left: bool, now: datetime) -> datetime:
    if failures:
        return now + backoff(failures)
    return now + (PAUSE_BETWEEN_TASKS if feeds_left else CRAWL_INTERVAL)


def early_crawl(last_crawl_at: datetime | None, now: datetime) -> datetime:
    return max(now, min(last_crawl_at, now) + SHORTEST_INTERVAL) if last_crawl_at else now


def next_read(
    pace: FeedSchedule, failures: int, retry_at: datetime | None, now: datetime, chance: float
) -> datetime:
    """`chance`, from 0 to 1, spreads out feeds that were first read together."""
    wait = max(pace.interval, backoff(failures)) if failures and not retry_at else pace.interval
    moment = now + min(wait * (1 + JITTER * chance), LONGEST_INTERVAL)
    return first_allowed(pace, max(moment, retry_at or moment))


def first_allowed(pace: FeedSchedule, moment: datetime) -> datetime:
    """The moment itself, or the end of the skipped hours and days that it falls in."""
    while not pace.skips_always and (moment.hour in pace.skip_hours or moment.weekday() in pace.skip_days):
        moment = moment.replace(minute=0, second=0, microsecond=0) + timedelta(hours=1)
    return moment
