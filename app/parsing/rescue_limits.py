"""Keeping feedparser to about a second on mended XML. The crawl shares a process with visitors."""

import re

from app.parsing.namespaces import FOREIGN
from app.parsing.text import word_set

_MOST_ELEMENTS = 15_000
_MOST_REFERENCES = 150_000
_MOST_SEARCH_STEPS = 200_000_000

_TAG_AND_TEXT = re.compile(r"<(/?)(?>\w++:)?+([^\s>]++)[^>]*+>([^<]*+)")
_CATEGORY = re.compile(r"<(/?)(?>\w++:)?+(?:category|keywords|subject|tags)(?=[ >])")
_PEOPLE = word_set("author contributor creator email managingeditor name owner publisher webmaster")
_ARTICLES = word_set("content description encoded summary")


def is_too_costly(source: str) -> bool:
    if source.count("</") > _MOST_ELEMENTS or source.count("&") > _MOST_REFERENCES:
        return True
    # It searches each person for an email address, in time that is the square of their length.
    return sum(length**2 for length in _lengths_of_people(source)) > _MOST_SEARCH_STEPS


def without_categories(source: str) -> str:
    """feedparser compares each category with all before it, and a card shows none."""
    return _CATEGORY.sub(rf"<\1{FOREIGN}:element", source)


def _lengths_of_people(source: str) -> list[int]:
    """How much text each person holds, less any article that has landed inside an unclosed one."""
    lengths: list[int] = []
    owners: list[int | None] = [None]  # for each open element, the person whose text it holds
    for closing, name, text in _TAG_AND_TEXT.findall(source):
        if closing:
            owners.pop()
        elif name in _PEOPLE and owners[-1] is None:
            owners.append(len(lengths))
            lengths.append(0)
        else:
            owners.append(None if name in _ARTICLES else owners[-1])
        if (owner := owners[-1]) is not None:
            lengths[owner] += len(text)
    return lengths
