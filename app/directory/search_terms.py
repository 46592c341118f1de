"""Folding text into search terms, so that case, accents and punctuation make no difference."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

Spellings = tuple[str, ...]  # of one term

MAX_QUERY_TERMS = 12
_MAX_TERM_LENGTH = 40
# One character can fold to eighteen, so text derived from clipped text is clipped again.
_MAX_SORT_KEY_LENGTH, _MAX_TERMS_LENGTH = 100, 3000

# Accents, Hebrew points and Arabic vowels, which people often omit. Other marks are parts of letters.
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
_SPELLINGS = {"ä": "ae", "ö": "oe", "ü": "ue", "å": "aa", "ø": "oe"}
_UMLAUT = re.compile("[äöüåøÄÖÜÅØ]")
_SHARP_OR_PLUSES = re.compile(r"(?:(?<=\b[a-z])[#♯]|(?<=[a-z])\+\+)(?![a-z#+])", re.I)
_DOT_NET = re.compile(r"(?:\.NET|^\.net)\b")
_APOSTROPHES = "'’ʼ"
# Thai, Lao, Burmese, Khmer, kana, Han and Hangul: scripts whose words are not set off by spaces.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f]+)"
)


@lru_cache(maxsize=8192)
def _fold_character(character: str) -> str:
    if character in _APOSTROPHES:
        return "'"
    return character if unicodedata.category(character)[0] in "LNM" else " "


_ASCII_FOLDING = bytes(ord(_fold_character(chr(code).lower())) for code in range(128)) + bytes(
    range(128, 256)
)
_MAY_CHANGE = re.compile(r"[^\0-\x7f\w]|ʼ")  # non-ASCII only; letters and digits stay as they are


def without_accents(text: str) -> str:
    """Lower-case a text and strip its accents, keeping punctuation."""
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_WITHOUT_DECOMPOSITION)


def fold(text: str) -> str:
    """Lower-case a text, strip its accents, and turn punctuation other than apostrophes into spaces."""
    text = text.replace("…", " ").replace("’", "'")  # often the only obstacle to the ASCII fast path
    if not text.isascii():
        text = _MAY_CHANGE.sub(lambda found: _fold_character(found[0]), without_accents(text))
    return text.encode().translate(_ASCII_FOLDING).decode()


def sort_key(name: str) -> str:
    return " ".join(fold(name).replace("'", "").split())[:_MAX_SORT_KEY_LENGTH]


def index_terms(*texts: str | None) -> str:
    """The distinct search terms of some texts, space-separated."""
    text = " ".join(filter(None, texts))
    folded = fold(text)
    if (spelled := _umlauts_spelled(_symbols_spelled(text))) != text:
        folded = f"{folded} {fold(spelled)}"
    if "'" in folded:
        # "L'été" is found by "lete", "l ete" and "ete".
        folded = f"{folded.replace(chr(39), '')} {folded.replace(chr(39), ' ')}"
    if not folded.isascii():
        folded = _UNSPACED.sub(lambda run: f" {' '.join(_bigrams(run[0]))} {run[0][-1]} ", folded)
    words = dict.fromkeys(folded.split())
    if max(map(len, words), default=0) > _MAX_TERM_LENGTH:
        words = dict.fromkeys(word[:_MAX_TERM_LENGTH] for word in words)
    return " ".join(words)[:_MAX_TERMS_LENGTH].rstrip()


def person_terms(server: str, person: Any, feeds: Iterable[Any], topics: Iterable[str] = ()) -> str:
    """A person's search terms. "saved stories" is dropped from feed titles, as nearly everyone has one."""
    titles = (feed.title.removesuffix("saved stories") for feed in feeds)
    return index_terms(person.display_name, person.handle, server, person.bio, *titles, *topics)


def query_terms(typed: str) -> list[Spellings]:
    """The terms of a search query. A row matches if each has a spelling that begins one of its own terms."""
    text = _symbols_spelled(typed)
    pairs = zip(_query_words(text), _query_words(_umlauts_spelled(text)), strict=False)
    return list(dict.fromkeys(tuple(dict.fromkeys(pair)) for pair in pairs))[:MAX_QUERY_TERMS]


def _query_words(typed: str) -> list[str]:
    folded = _UNSPACED.sub(
        lambda run: f" {' '.join(_bigrams(run[0])) or run[0]} ", fold(typed).replace("'", "")
    )
    return [word[:_MAX_TERM_LENGTH] for word in folded.split()]


def _symbols_spelled(text: str) -> str:
    """Spell out the symbols in names such as C#, C++ and .NET, which would otherwise be lost."""
    if ".NET" in text or text.startswith(".net"):
        text = _DOT_NET.sub(" dotnet", text)
    if "#" in text or "♯" in text or "++" in text:
        return _SHARP_OR_PLUSES.sub(lambda found: "plusplus " if found[0] == "++" else "sharp ", text)
    return text


def _umlauts_spelled(text: str) -> str:
    """Spell Müller as Mueller, as people do who lack the key."""
    if text.isascii():
        return text
    return _UMLAUT.sub(lambda found: _SPELLINGS[found[0].lower()], unicodedata.normalize("NFC", text))


def _bigrams(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
