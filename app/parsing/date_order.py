"""Settles whether a feed's "7/4/2026" is in July or in April."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import Any

from app.parsing.dates import MAX_LENGTH, YEAR_LAST, is_ambiguous
from app.parsing.model import MAX_ITEMS, RawEntry, RawFeed
from app.parsing.text import word_set
from app.parsing.values import language_tag

# Languages that put the year first, such as Chinese and Hungarian, settle nothing.
_DAY_FIRST_LANGUAGES = word_set(
    "af am ar az be bg bn br bs ca cs cy da de el es et fi fo fr ga gd gl gu he hi hr hy id is it iw ka kk "
    "km kn lb lo lv mk ml mr ms mt my nb nl nn no pa pl pt ro ru sk sl sq sr sv sw ta te th tr uk ur uz vi"
)
_MONTH_FIRST_REGIONS = word_set("us as gu mp pr um vi ph fm mh")
_MIXED_LOCALES = word_set("en-ca en-za es-pa")


class DateSettler:
    """Reads a feed's entries with their ambiguous dates rewritten year first, if the feed settles them."""

    def __init__(self, feed: RawFeed) -> None:
        self._read: Callable[[Any], RawEntry] = feed.read
        self._items, self._dates, self._language = feed.items, feed.dates, feed.language

    def read(self, item: Any) -> RawEntry:
        entry = self._read(item)
        if any(map(_year_last, _dates_of(entry))):
            entry.dates = [self._settled(date, entry) for date in entry.dates]
            entry.updated = entry.updated and self._settled(entry.updated, entry)
            entry.shared_at = entry.shared_at and self._settled(entry.shared_at, entry)
        return entry

    def _settled(self, text: str, entry: RawEntry) -> str:
        if not ((date := _year_last(text)) and is_ambiguous(date)):
            return text
        if orders := self._orders_in_use:
            day_first = next(iter(orders)) if len(orders) == 1 else None
        else:  # dots put the day first, whatever language a publishing tool declares by default
            day_first = date["separator"] == "." or _is_day_first(entry.language or self._language)
        if day_first is None:
            return text
        day, month = date.group("first", "second")[:: 1 if day_first else -1]
        year = (
            date["year"] if len(date["year"]) == 4 else f"{20 if date['year'] < '70' else 19}{date['year']}"
        )
        return f"{date.string[: date.start()]}{year}-{month:0>2}-{day:0>2}{date.string[date.end() :]}"

    @cached_property
    def _orders_in_use(self) -> set[bool]:
        """Whether the day comes first, in each of the feed's dates that can be read only one way."""
        entries = map(self._read, self._items[:MAX_ITEMS])
        texts = (*self._dates, *(text for entry in entries for text in _dates_of(entry)))
        pairs = ((int(date["first"]), int(date["second"])) for date in map(_year_last, texts) if date)
        return {pair[0] > 12 for pair in pairs if 0 < min(pair) <= 12 < max(pair) <= 31}


def _dates_of(entry: RawEntry) -> tuple[str | None, ...]:
    return (*entry.dates, entry.updated, entry.shared_at)


def _year_last(text: str | None) -> re.Match[str] | None:
    return YEAR_LAST.search(text.strip()[: MAX_LENGTH + 1]) if text else None


def _is_day_first(tag: str | None) -> bool | None:
    """Whether a language and region put the day first; None if they do not say."""
    language, *subtags = (language_tag(tag) or "").lower().split("-")
    region = next((subtag for subtag in subtags if len(subtag) == 2), None)
    if f"{language}-{region}" in _MIXED_LOCALES:
        return None
    if language == "en":
        return region not in _MONTH_FIRST_REGIONS if region else None
    if language in ("fil", "tl"):
        return False
    return True if language in _DAY_FIRST_LANGUAGES and region not in _MONTH_FIRST_REGIONS else None
