import pytest

from app.parsing.dates import parse_date
from tests.parsing.documents import item, read, rss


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
        ("7/14/2026", "2026-07-14T00:00"),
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
     "9999-12-31T23:59:59-12:00", "31 Feb 2026", "3 Mar 2026 25:61", "1 1 " + "9" * 60, "3 Mar", "7/4/2026",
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


@pytest.mark.parametrize(
    ("zone", "in_july", "in_january"),
    [
        ("PT", 17, 18), ("MT", 16, 17), ("CT", 15, 16), ("ET", 14, 15),
        ("AM ET", 14, 15), ("a.m. (et)", 14, 15), ("US/Eastern", 14, 15),
        ("AT", 13, 14), ("Pacific Time", 17, 18), ("PST", 18, 18), ("-0300 ET", 13, 13),
        ("AM US/Pacific", 17, 18), ("Etc/GMT+5", 15, 15), ("Etc/GMT-3", 7, 7), ("Etc/UTC", 10, 10),
        ("\u202fAM\xa0PT", 17, 18),
        ("EST5EDT", 14, 15), ("[Europe/Paris]", 8, 9), ("America/Port-au-Prince", 14, 15),
        ("America/Argentina/Buenos_Aires", 13, 13), ("America/Argentina", 10, 10),
    ],
)  # fmt: skip
@pytest.mark.parametrize("form", ["Tue, 07 {} 2026 10:00:00 {}", "10:00 {1}, {0} 7, 2026"])
def test_a_places_clock_follows_the_season(form, zone, in_july, in_january):
    found = [parse_date(form.format(month, zone)).isoformat()[:16] for month in ("Jul", "Jan")]
    assert found == [f"2026-07-07T{in_july:02}:00", f"2026-01-07T{in_january:02}:00"]


APRIL, JULY = "2026-04-07", "2026-07-04"


@pytest.mark.parametrize("written", ["7/4/2026", "Tue, 07/04/26 - 10:00", "10:00 07-04-2026"])
@pytest.mark.parametrize(
    ("language", "others", "day"),
    [
        ("en-US", ["25/3/2026"], APRIL),
        ("fr", ["3/25/2026 10:00"], JULY),
        ("en-US", ["25/3/2026", "3/25/2026"], None),
        ("", ["3/3/2026", "2026/03/25", "25 Mar 2026", "99/3/2026"], None),
        *((language, [], APRIL) for language in ("en-GB", "en_au", "de", "pt-BR", "es-419")),
        *((language, [], JULY) for language in ("en-us", "en-Latn-US", "fil")),
        *((language, [], None) for language in ("", "en", "en-CA", "es-US", "ja", "und")),
    ],
)
def test_the_feed_settles_a_date_that_reads_two_ways(written, language, others, day):
    items = (item(f"<pubDate>{date}</pubDate>", link=f"/{n}") for n, date in enumerate([written, *others]))
    found = read(rss(f"<language>{language}</language>{''.join(items)}")).cards[0].published_at
    assert (found and found.isoformat()[:10]) == day


@pytest.mark.parametrize(
    ("head", "written", "day"),
    [
        ("<lastBuildDate>25/04/2026</lastBuildDate>", "07/04/2026", APRIL),
        ("<language>en-US</language>", "07.04.2026", APRIL),
        ("<pubDate>07.25.2026</pubDate>", "07.04.2026", JULY),
    ],
)
def test_the_feeds_own_date_counts_and_dots_outweigh_its_language(head, written, day):
    [found] = read(rss(head + item(f"<pubDate>{written}</pubDate>"))).cards
    assert found.published_at.isoformat()[:10] == day
