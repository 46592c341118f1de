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


def test_a_304_vouches_for_nothing_when_there_is_no_copy():
    assert not FetchResponse("https://a.test/", 304, {}).is_unchanged(Validators())


def test_a_validator_that_could_not_be_sent_back_is_not_kept():
    assert (
        FetchResponse("https://a.test/", 200, {"ETag": "a\r\n b"}).validators(Validators()).conditions() == {}
    )


def test_back_off_doubles_from_half_an_hour_to_a_day():
    hours = [backoff(failures) / timedelta(hours=1) for failures in (1, 2, 3, 6, 7, 10_000)]
    assert hours == [0.5, 1, 2, 16, 24, 24]
