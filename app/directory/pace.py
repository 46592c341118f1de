"""When a server is next read. Pure functions."""

from datetime import datetime, timedelta

from app.directory.states import GRACE
from app.fetch.backoff import backoff

INTERVAL = timedelta(days=1)
SHORTEST_INTERVAL = timedelta(minutes=30)  # when its operator asks
LONGEST_TURN = timedelta(minutes=10)
REST_BETWEEN_TURNS = timedelta(minutes=10)


def next_crawl(failures: int, feeds_left: bool, now: datetime) -> datetime:
    if failures:
        return now + backoff(failures)
    return now + (REST_BETWEEN_TURNS if feeds_left else INTERVAL)


def early_crawl(last_crawl_at: datetime | None, now: datetime) -> datetime:
    return max(now, min(last_crawl_at, now) + SHORTEST_INTERVAL) if last_crawl_at else now


def next_look_for_missing(missing_since: datetime, now: datetime) -> datetime | None:
    """A record can go missing by accident, so it is checked daily until the grace period ends."""
    end = missing_since + GRACE
    return min(now + INTERVAL, end) if now < end else None
