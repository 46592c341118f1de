"""Plain text: character references, characters unfit to show, and clipping."""

import re
from html.entities import html5

from app.parsing.mojibake import ungarbled

# Only references that end in ";", so that "?a=1&copy=2" stays an address.
_REFERENCE = re.compile(r"&(?:#(\d{1,8})|#[xX]([0-9a-fA-F]{1,6})|([A-Za-z][A-Za-z0-9]{1,31}));", re.ASCII)
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_XML = re.compile("[\0-\x08\x0e-\x1f\ufffe\uffff]")
# Controls, invisible padding, and the direction overrides that could reorder a page's own words.
_UNFIT = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff\ufffc\ufffe\uffff]")
# The C1 controls are Windows punctuation that was read as Latin-1.
_WINDOWS = {chr(byte): bytes([byte]).decode("cp1252", "ignore") for byte in range(0x80, 0xA0)}


def unescape(text: str) -> str:
    """Text with one level of XML and HTML references resolved. Unknown ones stay as written."""
    return _REFERENCE.sub(_character, text) if "&" in text else text


def _character(reference: re.Match[str]) -> str:
    decimal, hexadecimal, name = reference.groups()
    if name:
        return html5.get(f"{name};", reference[0])
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if code <= 0x10FFFF else ""


def without_cdata(text: str) -> str:
    """Scripts wrap a value in CDATA by hand, and their XML library then escapes the wrapper too."""
    bare = text.strip()
    return bare[9:-3] if bare.startswith("<![CDATA[") and bare.endswith("]]>") else text


def xml_safe(text: str) -> str:
    """Text less the characters that XML forbids."""
    if text.isprintable():
        return text
    return _NOT_XML.sub("", _paired(text)).replace("\v", " ").replace("\f", " ")


def _paired(text: str) -> str:
    """Joins the halves of emoji that were escaped as UTF-16, and drops halves left alone."""
    if _SURROGATE.search(text):
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return text


def tidy(text: str) -> str:
    """One line of text that is fit to show."""
    if not text.isascii():
        text = ungarbled(text)
    if not text.isprintable():
        text = _UNFIT.sub(lambda unfit: _WINDOWS.get(unfit[0], ""), _paired(text))
    elif "  " not in text:
        return text.strip()
    return " ".join(text.split())


def clip(text: str, limit: int) -> str:
    """Tidy text in at most `limit` characters, ellipsis included, cut at a word where there is one."""
    if len(text) <= limit:
        return text
    # Chinese, Japanese and Thai have no spaces to cut at, or only far back.
    end = text.rfind(" ", limit * 3 // 4, limit)
    return text[: end if end > 0 else limit - 1].rstrip(" ,;:.…-–—(") + "…"


def line(text: str | None, limit: int) -> str | None:
    """Any plain text as a tidy, clipped line; None when nothing is left."""
    return clip(tidy(text.lstrip()[: limit * 20]), limit) or None if text else None


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())
