"""Parses dates in the formats that feeds use. A date with no zone is taken to be in UTC."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from app.parsing.budget import charge

# Month names in lower case and without accents, by their first three letters, or four where three are
# ambiguous: English, French, German, Dutch, Spanish, Portuguese, Italian, the Nordic languages, Finnish,
# Polish, Turkish, Russian and Ukrainian.
_MONTH_STEMS = (
    "jan tamm ene gen sty oca янв січ",
    "feb helm fev lut sub фев лют",
    "mar mrz mrt maa мар бер",
    "apr huht avr abr kwi nis апр кві",
    "may touk mai mei mag maj маи мая тра",
    "jun kesa juin giu cze haz июн чер",
    "jul hein juil lug lip tem июл лип",
    "aug elok aou ago sie agu авг сер",
    "sep syys set wrz eyl сен вер",
    "oct loka okt out ott paz eki окт жов",
    "nov marr lis kas ноя лис",
    "dec joul dez dic des gru ara дек гру",
)
_MONTHS = {stem: month for month, stems in enumerate(_MONTH_STEMS, 1) for stem in stems.split()}

# An abbreviation that several zones share means RFC 822's (CST), else the most used (IST, BST).
_ZONES = """
    -1000 HST, -0900 AKST HDT, -0800 PST AKDT, -0700 MST PDT, -0600 CST MDT,
    -0500 EST CDT COT PET, -0400 AST EDT CLT VET, -0330 NST, -0300 ADT ART BRT CLST UYT, -0230 NDT,
    -0200 BRST, +0000 GMT UT UTC Z WET, +0100 BST CET MET MEZ WAT WEST,
    +0200 CAT CEDT CEST EET MEST MESZ SAST, +0300 EAT EEST IDT MSK TRT, +0330 IRST, +0400 GST MSD,
    +0500 PKT, +0530 IST, +0545 NPT, +0700 ICT WIB, +0800 AWST HKT MYT PHT SGT WITA, +0900 JST KST WIT,
    +0930 ACST, +1000 AEST CHST, +1030 ACDT, +1100 AEDT, +1200 NZST, +1300 NZDT
"""
_OFFSETS = {name: offset for offset, *names in map(str.split, _ZONES.split(",")) for name in names}
# These name a place's clock, which is an hour ahead in summer.
_PLACES = """
    America/Los_Angeles PT PACIFIC, America/Denver MT MOUNTAIN, America/Chicago CT CENTRAL,
    America/New_York ET EASTERN, America/Halifax AT ATLANTIC, America/St_Johns NT NEWFOUNDLAND,
    America/Anchorage AKT ALASKA, Pacific/Honolulu HT HAWAII, Australia/Sydney AET, Pacific/Auckland NZT
"""
_PLACE_ZONES = {name: zone for zone, *names in map(str.split, _PLACES.split(",")) for name in names}

MAX_LENGTH = 100
# Scripts print a missing date as the first moment of Unix time, in one zone or another.
_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)
_NO_YEAR = datetime.min.replace(tzinfo=UTC)

# JavaScript puts the month first.
_RFC_822 = re.compile(
    r"(?:\w{3},? )?(\d\d? \w{3}|\w{3} \d\d) (\d{4}) (\d\d:\d\d(?::\d\d)?) +([+-]\d{4}|[A-Z]++)", re.ASCII
)
_ENGLISH_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# Such as "Europe/Berlin", as PHP writes it, "US/Eastern", "Etc/GMT+5" or "EST5EDT".
_ZONE_NAME = re.compile(r"[(\[]?([A-Z][A-Za-z]++(?>/[A-Z][\w+-]++){1,2}|[ECMP]ST\d[ECMP]DT)[)\]]?", re.ASCII)
# Only straight after the time, and not as the start of "Central European Time".
_PLACE_NAME = re.compile(
    rf"(?:(?<=:\d\d)|(?<=[\d ][ap]m)|(?<=[ap]\.m\.)) *+\(?({'|'.join(_PLACE_ZONES)})\b"
    r"(?! (?:Standard|Daylight|Summer|Europe|Africa))(?: Time)?\)?",
    re.I | re.ASCII,
)
# Day and month in either order, then the year. With dots it must be whole, or this could be a time.
YEAR_LAST = re.compile(
    r"(?<![\d:+/.-])(?P<first>\d\d?)(?P<separator>[/.-]) ?(?P<second>\d\d?)(?P=separator) ?"
    r"(?P<year>\d{4}|(?<=[/-])\d\d)(?![\d:])"
)
_YEAR_FIRST = re.compile(r"\d{4}-\d\d?-\d")
_DOTTED_TIME = re.compile(r"(?<=[ t])(\d\d?)[.h](\d\d)(?:\.(\d\d))?(?![\d.])")
_BARE_HOUR = re.compile(r"(?<= )(\d\d?)(?= ?[ap]m\b)")
_AFTERNOON = re.compile(r"(?:오후|午後|下午) ?([\d:時分]++)")
_SEPARATOR = r"(?:[-/.]|\. |[^\0-\x7f]{1,3} ?)"
_NUMERIC_DATE = re.compile(
    rf"(?<![\d:+])\d{{1,4}}{_SEPARATOR}\d\d?{_SEPARATOR}\d|\d{{8}}|\d{{4}} \d\d \d\d(?![\d:])"
)
_WORD = re.compile(r"([^\W\d_]++)(?=([+-]?))")


def parse_date(text: str | None) -> datetime | None:
    """The moment in UTC; None when it is unreadable, ambiguous, or before 2 January 1970."""
    moment = parse_local_date(text)
    return moment and moment.astimezone(UTC)


def parse_local_date(text: str | None) -> datetime | None:
    """Like `parse_date`, but in the zone that it was written in."""
    if not text or len(text := text.strip()) > MAX_LENGTH:
        return None
    try:
        moment = _parse_standard(text) or (_parse_loose(text) if charge("dateutil", text) else _NO_YEAR)
        moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return moment if moment.astimezone(UTC) >= _EARLIEST else None
    except (ValueError, ArithmeticError, OSError):
        return None


def is_ambiguous(date: re.Match[str]) -> bool:
    """Whether a match of `YEAR_LAST` is one day if the month comes first, and another if the day does."""
    first, second = int(date["first"]), int(date["second"])
    return first != second and max(first, second) <= 12


def _parse_standard(text: str) -> datetime | None:
    """The fast path, for RFC 822, ISO 8601 and Unix time: nearly all dates. dateutil is slow."""
    if text[4:5] != "-":
        if parts := _RFC_822.fullmatch(text):
            date, year, time, zone = parts.groups()
            text = f"{year}-{_month_and_day(date)}T{time}{_OFFSETS.get(zone, zone)}"
        elif text.isdecimal():  # perhaps Unix time, in seconds or milliseconds
            return datetime.fromtimestamp(int(text[:10]), UTC) if len(text) in (9, 10, 13) else None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


@lru_cache(maxsize=1024)
def _month_and_day(date: str) -> str:
    day, month = sorted(date.split())
    return f"{_MONTHS.get(month.lower(), 0):02}-{day.zfill(2)}"


def _parse_loose(text: str) -> datetime:
    """Parse any other format with dateutil."""
    from dateutil.parser import parse  # slow to import, and seldom needed

    text = " ".join(text.split())  # formatters put no-break spaces around the time
    if (date := YEAR_LAST.search(text)) and date["separator"] != "." and is_ambiguous(date):
        raise ValueError("only its feed can say whether the day comes first")
    default = _NO_YEAR
    if zone := _ZONE_NAME.search(text) or _PLACE_NAME.search(text):
        text = f"{text[: zone.start()]} {text[zone.end() :]}"
        with suppress(KeyError, OSError):
            default = default.replace(tzinfo=ZoneInfo(_PLACE_ZONES.get(zone[1].upper(), zone[1])))
    # dateutil knows neither leap seconds nor the hour 24.
    text = f" {_in_english(text)}".replace(":59:60", ":59:59")
    text, extra_day = text.replace(" 24:", " 00:"), timedelta(days=" 24:" in text)
    day_first = not ("/" in text or text.lstrip(" ,.")[:4].isdecimal() or _YEAR_FIRST.search(text))
    try:
        moment = parse(text, default=default, dayfirst=day_first, fuzzy=True) + extra_day
        moment.utcoffset()  # raises if it is a day or more
        return moment
    except ValueError:  # a garbled zone should not cost the date
        return parse(text[: text.index(":") + len(":00:00")], default=default, dayfirst=day_first, fuzzy=True)


def _in_english(text: str) -> str:
    """Rewrite a date for dateutil: an English month, a numeric zone, and no other words but "am" and "pm"."""
    if afternoon := _AFTERNOON.search(text):
        text = f"{text[: afternoon.start()]} {afternoon[1]} pm {text[afternoon.end() :]}"
    text = "".join(each for each in unicodedata.normalize("NFKD", text) if not unicodedata.combining(each))
    text = text.lower().replace("−", "-").replace(" - ", " ").replace(".m.", "m").replace("時", ":")
    if ":" not in text:
        text = _DOTTED_TIME.sub(lambda time: ":".join(filter(None, time.groups())), text)
    if ":" not in text:
        text = _BARE_HOUR.sub(r"\1:00", text)
    # Use the last month name, and none in a numeric date: "mar." is also Tuesday in French and Spanish.
    is_numeric = _NUMERIC_DATE.search(text)
    months = [] if is_numeric else [word.start() for word in _WORD.finditer(text) if _month(word[1])]
    if not (is_numeric or months):
        raise ValueError("dateutil would take the day for the month")

    def translated(word: re.Match[str]) -> str:
        if months and word.start() == months[-1]:
            return _ENGLISH_MONTHS[_month(word[1]) - 1]
        time = text[: word.start()].partition(":")[2]
        if time and word[1].upper() in _OFFSETS and not (word[2] or "+" in time or "-" in time):
            return f" {_OFFSETS[word[1].upper()]}"
        return word[1] if word[1] in ("am", "pm") else " "

    return _WORD.sub(translated, text)


def _month(word: str) -> int:
    return _MONTHS.get(word[:4]) or _MONTHS.get(word[:3], 0)
