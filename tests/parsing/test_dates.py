import pytest

from app.parsing.dates import parse_date


@pytest.mark.parametrize(
    "written",
    [
        "Tue, 03 Mar 2026 14:30:00 GMT",
        "Tue, 03 Mar 2026 09:30:00 -0500",
        "Fri, 3 Mar 26 06:30 PST",
        "Tuesday, 03-Mar-2026 15:30:00 CET",
        "Tue, 03 Mar 2026 20:00:00 +05:30",
        "Tue, 03 Mar 2026 16:30:00 GMT+2",
        "Tue, 03 Mar 2026 09:30:00 -0500 (CDT)",
        "Tue Mar 03 2026 15:30:00 GMT+0100 (Central European Time)",
        "Tue Mar  3 09:30:00 EST 2026",
        "March 3rd, 2026 at 2:30 p.m.",
        "Wed, 04 Mar 2026 12:30 AM AEST",
        "Tue, 03/03/2026 - 14:30",
        "03.03.2026 14.30",
        "2026년 3월 3일 오후 2:30",
        "2026年3月3日 午後2時30分",
        "3. maaliskuuta 2026 14:30",
        "Di, 03 Mär 2026 15:30:00 MEZ",
        "mar., 03 mars 2026 15h30 +0100",
        "3 de marzo de 2026 14:30",
        "Вт, 03 мар 2026 17:30:00 MSK",
        "2026年3月3日 14:30",
        "2026年3月3日(火) 14時30分",
        "3 de marzo de 2026 a las 14:30",
        "Tue, 03 Mar 2026 15:30:00 +01:00 GMT",
        "Tue, 3 Mar 2026 09:30 EST",
        "2026-03-03T14:30:00Z",
        "2026-03-03t14:30:00z",
        "2026-03-03T23:30:00.000+09:00",
        "2026-03-03 14:30:00",
        "2026-03-03 09:30:00 EST",
        "2026-3-3T15:30:00 +0100",
        "2026/03/03 14:30",
        "20260303T143000Z",
        "Tue, 03 Mar 2026 09:30:00 America/New_York",
        "2026-03-03 15:30:00 +0100 Europe/Berlin",
        "2026-03-03 14:30:00 Nowhere/Known",
        "1772548200",
        "1772548200000",
    ],
)
def test_spellings_of_one_moment(written):
    assert parse_date(written).isoformat() == "2026-03-03T14:30:00+00:00"


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        ("2026-07-04", "2026-07-04T00:00"),
        ("mar., 04 juil. 2026", "2026-07-04T00:00"),
        ("7/4/2026", "2026-07-04T00:00"),
        ("14/7/2026", "2026-07-14T00:00"),
        ("4.7.2026", "2026-07-04T00:00"),
        ("2026-07-04T24:00:00Z", "2026-07-05T00:00"),
        ("31 Dec 2016 23:59:60 GMT", "2016-12-31T23:59"),
        ("1 Jan 99 00:00 GMT", "1999-01-01T00:00"),
        ("2999-01-01T00:00:00Z", "2999-01-01T00:00"),
    ],
)
def test_edges(written, moment):
    assert parse_date(written).isoformat().startswith(moment)


@pytest.mark.parametrize(
    "written",
    [None, "", "yesterday", "0000-00-00 00:00:00", "0001-01-01T00:00:00Z", "1969-12-31T23:00:00Z",
     "9999-12-31T23:59:59-12:00", "31 Feb 2026", "3 Mar 2026 25:61", "1 1 " + "9" * 60, "3 Mar",
     "Thu, 01 Jan 1970 01:00:00 +0100"],
)  # fmt: skip
def test_what_is_no_date(written):
    assert parse_date(written) is None


@pytest.mark.parametrize("zone", ["0000", "--0700", "+9900", "XYZ"])
def test_a_garbled_zone_does_not_cost_the_date(zone):
    assert parse_date(f"Tue, 03 Mar 2026 14:30:00 {zone}").isoformat() == "2026-03-03T14:30:00+00:00"


@pytest.mark.parametrize(
    ("written", "moment"),
    [
        ("Mi., 2026-03-04 10:00", "2026-03-04T10:00"),
        ("mar, 25/08/2026 - 10:00", "2026-08-25T10:00"),
        ("4 marraskuuta 2026", "2026-11-04T00:00"),
        ("March 4, 2026 3pm EST", "2026-03-04T20:00"),
        ("4 Rhagfyr 2026 10:00", None),
    ],
)
def test_other_words_never_shift_a_date(written, moment):
    found = parse_date(written)
    assert (found and found.isoformat()[:16]) == moment
