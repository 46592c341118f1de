"""Dates in the spellings that feeds use. One with no zone is taken to be in UTC."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from app.parsing.date_words import MONTHS, ZONES

_LONGEST = 100
# Scripts print a missing date as the first moment of Unix time, in one zone or another.
_EARLIEST = datetime(1970, 1, 2, tzinfo=UTC)

_RFC_822 = re.compile(
    r"(?:[A-Za-z]{3}, )?(\d\d) ([A-Za-z]{3}) (\d{4}) (\d\d:\d\d:\d\d) (?:GMT|UTC|([+-]\d\d[0-5]\d))", re.ASCII
)
_TWO_DIGITS = {name.title(): f"{month:02}" for name, month in MONTHS.items() if len(name) == 3}

_TIME = re.compile(
    r"(?<![\d+])(\d{1,2})(?:[:h](\d\d?)(?::(\d\d?)(?:[.,:]\d+)?)?|(?= ?[ap]\.?m\b))"
    r" ?(?:([ap])\.?m\b\.?)?"
    r"(?: ?(?:gmt|utc?|z)? ?([+-])(\d\d?):?(\d\d)?(?!\d))?"
)
_DOTTED_TIME = re.compile(r"(?<=[ t])(\d\d?)\.(\d\d)(?:\.(\d\d))?(?![\d.])")
_PLACE = re.compile(r"(?<=\d) ?([A-Z][a-z]++(?>/[A-Z][A-Za-z_-]++){1,2})$")
_WORD = re.compile(r"[^\W\d_]+")
_NUMBER = re.compile(r"\d+")
_ACCENT = re.compile("[\u0300-\u036f]")


def parse_date(text: str | None) -> datetime | None:
    """The moment in UTC; None when it is unreadable, or before 2 January 1970."""
    if not text or len(text := text.strip()) > _LONGEST:
        return None
    try:
        moment = _standard(text) or _in_named_place(text) or _loose(text)
        if moment is None:
            return None
        if moment.tzinfo is not UTC:
            moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, OSError):
        return None
    return moment if moment >= _EARLIEST else None


def _standard(text: str) -> datetime | None:
    """The two spellings that the formats ask for, which are nearly all dates."""
    if text[4:5] != "-":
        parts = _RFC_822.fullmatch(text)
        if not parts:
            return None
        day, month, year, time, offset = parts.groups()
        text = f"{year}-{_TWO_DIGITS.get(month)}-{day}T{time}{offset or 'Z'}"
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return None


def _in_named_place(text: str) -> datetime | None:
    """A local time and then a zone such as "Europe/Berlin", as PHP writes it."""
    if not (place := _PLACE.search(text)) or not (local := _loose(text[: place.start()])):
        return None
    time = _TIME.search(text)
    if time and time[5]:  # an offset says it already
        return local
    try:
        return local.replace(tzinfo=ZoneInfo(place[1]))
    except (ZoneInfoNotFoundError, OSError):
        return local


def _loose(text: str) -> datetime | None:
    if text.isdecimal() and len(text) in (9, 10, 13):  # Unix time, in seconds or milliseconds
        return datetime.fromtimestamp(int(text[:10]), UTC)
    if text[:8].isdecimal():
        return datetime.fromisoformat(f"{text[:8]}T{text[8:]}" if text.isdecimal() and text[8:] else text)
    text = " ".join(_ACCENT.sub("", unicodedata.normalize("NFKD", text)).lower().replace("−", "-").split())
    if ":" not in text:
        text = _DOTTED_TIME.sub(lambda time: ":".join(filter(None, time.groups())), text)
    time = _TIME.search(text)
    if not time:
        return _midnight(text)
    before, after = text[: time.start()], text[time.end() :]
    midnight = _midnight(before) or _midnight(f"{before} {after}")
    hour, minute, second = (int(part or 0) for part in time.group(1, 2, 3))
    if midnight is None or hour > 24 or minute > 59 or second > 60:
        return None
    if time[4] and hour <= 12:
        hour = hour % 12 + (12 if time[4] == "p" else 0)
    return midnight + timedelta(hours=hour, minutes=minute - _offset(time, after), seconds=min(second, 59))


def _offset(time: re.Match[str], after: str) -> int:
    """Minutes east of UTC."""
    sign, hours, minutes = time.group(5, 6, 7)
    if sign and int(hours) <= 14:
        return (int(hours) * 60 + int(minutes or 0)) * (-1 if sign == "-" else 1)
    return next((round(ZONES[word] * 60) for word in _WORD.findall(after) if word in ZONES), 0)


def _midnight(text: str) -> datetime | None:
    numbers = _NUMBER.findall(text)
    # The last such word, since "mar." is also Tuesday in French and Spanish.
    month = next(filter(None, map(_month, reversed(_WORD.findall(text)))), None)
    if len(numbers) >= 3 and (len(numbers[0]) == 4 or not month):
        first, second, third = numbers[:3]
        if len(first) == 4:
            year, month, day = first, int(second), third
        # Slashes are American unless that cannot be; dots and dashes put the day first.
        elif int(second) > 12 or ("/" in text and int(first) <= 12):
            year, month, day = third, int(first), second
        else:
            year, month, day = third, int(second), first
    elif month and len(numbers) >= 2:
        year, day = numbers[:2] if len(numbers[0]) == 4 else (numbers[1], numbers[0])
    else:
        return None
    century = 0 if len(year) > 2 else 2000 if int(year) < 70 else 1900
    return datetime(century + int(year), month, int(day), tzinfo=UTC)


def _month(word: str) -> int | None:
    return MONTHS.get(word[:4]) or MONTHS.get(word[:3])
