from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.fetch.schedule import FeedSchedule, max_age, next_read

FRIDAY_NOON = datetime(2026, 7, 17, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)


@pytest.mark.parametrize(
    ("pace", "failures", "retry_hours", "hours"),
    [
        (FeedSchedule(), 0, None, 0.5),
        (FeedSchedule(ttl_minutes=5, max_age_seconds=60), 0, None, 0.5),
        (FeedSchedule(ttl_minutes=120, max_age_seconds=10_800), 0, None, 3),
        (FeedSchedule(ttl_minutes=10**9), 0, None, 24),
        (FeedSchedule(skip_hours=[12, 13, 15]), 0, None, 2),
        (FeedSchedule(skip_hours=[0], skip_days=[4, 5]), 0, None, 37),
        (FeedSchedule(skip_hours=range(24)), 0, None, 24),
        (FeedSchedule(skip_days=range(7)), 0, None, 24),
        (FeedSchedule(), 3, None, 2),
        (FeedSchedule(), 99, None, 24),
        (FeedSchedule(ttl_minutes=240), 1, None, 4),
        (FeedSchedule(), 1, 0.1, 0.5),
        (FeedSchedule(), 1, 48, 48),
        (FeedSchedule(skip_hours=[14]), 1, 2, 3),
    ],
)
def test_the_next_read(pace, failures, retry_hours, hours):
    retry_at = retry_hours and FRIDAY_NOON + retry_hours * HOUR
    assert next_read(pace, failures, retry_at, FRIDAY_NOON, 0) == FRIDAY_NOON + hours * HOUR


def test_jitter_adds_a_tenth_at_most_and_never_passes_a_day():
    assert next_read(FeedSchedule(), 0, None, FRIDAY_NOON, 1) == FRIDAY_NOON + timedelta(minutes=33)
    assert next_read(FeedSchedule(ttl_minutes=1440), 0, None, FRIDAY_NOON, 1) == FRIDAY_NOON + 24 * HOUR


@given(st.sets(st.integers(0, 23), max_size=23), st.sets(st.integers(0, 6), max_size=6), st.integers(0, 9))
def test_no_read_is_too_soon_or_in_a_skipped_time(hours, days, failures):
    moment = next_read(FeedSchedule(0, 0, sorted(hours), sorted(days)), failures, None, FRIDAY_NOON, 0.5)
    assert moment >= FRIDAY_NOON + HOUR / 2
    assert moment.hour not in hours
    assert moment.weekday() not in days


def test_max_age():
    headers = ["public,Max-Age=7200", 'max-age="60"', "s-maxage=9000", "max-age=-1", f"max-age={'9' * 500}"]
    assert list(map(max_age, headers)) == [7200, 60, 0, 0, 86_400]
    ages = ["600", "700000", "-5", "soon", "9" * 5000]
    assert [max_age("max-age=3600", age) for age in ages] == [3000, 0, 3600, 3600, 0]
