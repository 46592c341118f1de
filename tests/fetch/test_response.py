from datetime import UTC, datetime, timedelta

import pytest

from app.fetch.response import FetchResponse, Validators
from app.fetch.schedule import backoff

NOW = datetime(2026, 7, 14, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    ("status", "header", "hours"),
    [
        (429, "7200", 2),
        (503, "Tue, 14 Jul 2026 12:00:00 GMT", 3),
        (503, "Tuesday, 14-Jul-26 12:00:00 GMT", 3),
        (503, "Tue Jul 14 12:00:00 2026", 3),
        (429, "259200", 72),
        (429, "9" * 400, 7 * 24),
        (429, "Mon, 13 Jul 2026 12:00:00 GMT", None),
        (429, "-5", None),
        (429, "soon", None),
        (500, "7200", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_retry_after(status, header, hours):
    expected = hours and NOW + timedelta(hours=hours)
    assert FetchResponse("https://a.test/", status, {"Retry-After": header}).retry_at(NOW) == expected


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"X-RateLimit-Remaining": "0.0", "X-RateLimit-Reset": "55"}, 56),
        (429, {"X-RateLimit-Reset": "0"}, 1),
        (429, {"X-RateLimit-Reset": str(int(NOW.timestamp()) + 55)}, 56),
        (429, {"X-Rate-Limit-Reset": str(int(NOW.timestamp()) * 1000 + 55_000)}, 56),
        (429, {"X-RateLimit-Reset": "2026-07-14T09:00:55.000Z"}, 56),
        (429, {"X-RateLimit-Reset": "Tue, 14 Jul 2026 09:00:55 GMT"}, 56),
        (429, {"X-RateLimit-Reset-After": "54.5"}, 55.5),
        (429, {"RateLimit-Reset": "55"}, 56),
        (429, {"RateLimit": "limit=10, remaining=0, reset=55"}, 56),
        (429, {"RateLimit": '"day";r=900;t=80000, "minute";r=0;t=55'}, 56),
        (429, {"Retry-After": "90", "RateLimit-Reset": "55"}, 90),
        (429, {"Retry-After": "soon", "RateLimit-Reset": "55"}, 56),
        (429, {"RateLimit-Reset": "9" * 400}, 7 * 86400),
        (429, {"RateLimit-Reset": str(int(NOW.timestamp()) - 55)}, None),
        (429, {"RateLimit-Reset": "nan", "X-RateLimit-Reset": "-5", "RateLimit": ";;t=,"}, None),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "55"}, 56),
        (503, {"X-RateLimit-Remaining": "7", "X-RateLimit-Reset": "55"}, None),
        (200, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "55"}, None),
    ],
)
def test_rate_limit_resets(status, headers, seconds):
    expected = seconds and NOW + timedelta(seconds=seconds)
    assert FetchResponse("https://a.test/", status, headers).retry_at(NOW) == expected


def test_a_304_vouches_for_nothing_when_there_is_no_copy():
    assert not FetchResponse("https://a.test/", 304, {}).is_unchanged(Validators())


def test_a_validator_that_could_not_be_sent_back_is_not_kept():
    assert (
        FetchResponse("https://a.test/", 200, {"ETag": "a\r\n b"}).validators(Validators()).conditions() == {}
    )


def test_back_off_doubles_from_half_an_hour_to_a_day():
    hours = [backoff(failures) / timedelta(hours=1) for failures in (1, 2, 3, 6, 7, 10_000)]
    assert hours == [0.5, 1, 2, 16, 24, 24]
