"""Folding text into search terms, so that case, accents and punctuation make no difference."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

MAX_QUERY_TERMS = 12
_LONGEST_TERM = 40
# One character can fold to eighteen, so what is derived from clipped text is clipped again.
_LONGEST_SORT_KEY, _LONGEST_TERMS = 100, 3000

# Accents, Hebrew points and Arabic vowels, which people leave out. Other marks are parts of letters.
_OPTIONAL_MARKS = re.compile(
    "[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]"
)
_WITHOUT_DECOMPOSITION = str.maketrans(
    {
        "ø": "o",
        "ł": "l",
        "đ": "d",
        "ð": "d",
        "ħ": "h",
        "ı": "i",
        "æ": "ae",
        "œ": "oe",
        "þ": "th",
    }
)
_APOSTROPHES = "'’ʼ"
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul: scripts whose words are not set off by spaces.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f]+)"
)


@lru_cache(maxsize=8192)
def _folded(character: str) -> str:
    if character in _APOSTROPHES:
        return "'"
    return character if unicodedata.category(character)[0] in "LNM" else " "


_ASCII = bytes(ord(_folded(chr(code).lower())) for code in range(128)) + bytes(range(128, 256))
_MAY_CHANGE = re.compile(r"[^\0-\x7f\w]|ʼ")  # beyond ASCII; letters and digits stay as they are


def without_accents(text: str) -> str:
    """In lower case, with its punctuation."""
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_WITHOUT_DECOMPOSITION)


def fold(text: str) -> str:
    text = text.replace("…", " ").replace("’", "'")  # often all that keeps a text from the quick way
    if not text.isascii():
        text = _MAY_CHANGE.sub(lambda found: _folded(found[0]), without_accents(text))
    return text.encode().translate(_ASCII).decode()


def sort_key(name: str) -> str:
    return " ".join(fold(name).replace("'", "").split())[:_LONGEST_SORT_KEY]


def index_terms(*texts: str | None) -> str:
    """The distinct terms of some texts, between spaces."""
    folded = fold(" ".join(filter(None, texts)))
    if "'" in folded:
        # "L'été" is found by "lete", "l ete" and "ete".
        folded = f"{folded.replace(chr(39), '')} {folded.replace(chr(39), ' ')}"
    if not folded.isascii():
        folded = _UNSPACED.sub(lambda run: f" {' '.join(_pairs(run[0]))} {run[0][-1]} ", folded)
    words = dict.fromkeys(folded.split())
    if max(map(len, words), default=0) > _LONGEST_TERM:
        words = dict.fromkeys(word[:_LONGEST_TERM] for word in words)
    return " ".join(words)[:_LONGEST_TERMS].rstrip()


def person_terms(server: str, person: Any, feeds: Iterable[Any], topics: Iterable[str] = ()) -> str:
    """Nearly everyone has a feed of "saved stories", so those words tell nobody apart."""
    titles = (feed.title.removesuffix("saved stories") for feed in feeds)
    return index_terms(person.display_name, person.handle, server, person.bio, *titles, *topics)


def query_terms(typed: str) -> list[str]:
    """Each must begin some term of a match."""
    folded = _UNSPACED.sub(
        lambda run: f" {' '.join(_pairs(run[0])) or run[0]} ", fold(typed).replace("'", "")
    )
    return list(dict.fromkeys(word[:_LONGEST_TERM] for word in folded.split()))[:MAX_QUERY_TERMS]


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
