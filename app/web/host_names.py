"""Showing an international host name in its own letters, where those cannot pass for another name's."""

import re
import unicodedata
from functools import lru_cache

from app.directory.search_terms import without_accents
from app.feeds.official import official_mark

_EAST_ASIAN = ({"CJK", "HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA"}, {"CJK", "HANGUL"})
_DISTINCT_SCRIPTS = ("ARABIC", "HEBREW", "THAI", "DEVANAGARI", "BENGALI", "TAMIL")
# Letters whose marks are plain to see. Those of the second set are too only to readers who expect them.
_LATIN = frozenset("äöüßéèêëàáâãåæçñóòôõøœúùûýčěňřšžůąćęńśźżőűğşăēā")
_FAINT_LATIN = frozenset("íìîïīłðþďťľșțė")
_LIKE_LATIN = {
    "CYRILLIC": frozenset("асԁеһіјӏорԛѕԝхуъьвкмнтгпзчбёїиѵѡүԍ"),
    "GREEK": frozenset("αβγεικνορτυχωηϳϲμίό"),
}
_LIKE_PUNCTUATION = re.compile("[ノソゾン丿丶乀乁丨]|^[ー一]+$")


def readable_host(host: str) -> str:
    """A host in Unicode if every label is safe to show, and otherwise as the punycode that it is."""
    return _decoded(host) if "xn--" in host else host


@lru_cache(maxsize=1024)
def _decoded(host: str) -> str:
    try:
        labels = [
            each[4:].encode().decode("punycode") if each.startswith("xn--") else each
            for each in host.split(".")
        ]
    except UnicodeError:
        return host
    shown = ".".join(labels)
    # Labels that run both ways are displayed in another order than they have.
    directions = {unicodedata.bidirectional(each) in ("R", "AL") for each in shown if each.isalpha()}
    is_safe = all(
        _is_safe(label, labels[-1])
        for label, raw in zip(labels, host.split("."), strict=True)
        if label != raw
    )
    imitates = without_accents(shown).isascii() and official_mark(without_accents(shown), ())
    return shown if is_safe and len(directions) == 1 and not imitates else host


def _is_safe(label: str, ending: str) -> bool:
    letters = set(label) - set("0123456789-")
    if label.isascii() or not all(
        unicodedata.category(each) in ("Ll", "Lo", "Lm", "Mn", "Mc") for each in letters
    ):
        return False
    scripts, is_national = set(map(_script, letters)), len(ending) == 2 or not ending.isascii()
    if scripts == {"LATIN"}:
        allowed = _LATIN | _FAINT_LATIN if is_national else _LATIN
        return all(each.isascii() or each in allowed for each in letters)
    if any(scripts <= each for each in _EAST_ASIAN):
        return bool(_LIKE_PUNCTUATION.sub("", label))
    script = scripts.pop()
    if script in _LIKE_LATIN:
        return not scripts and (_script(ending[0]) == script or not letters <= _LIKE_LATIN[script])
    return not scripts and script in _DISTINCT_SCRIPTS


def _script(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]
