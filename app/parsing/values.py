"""Parses a feed's small values: numbers, durations, authors, media types, languages and links."""

import re
from collections.abc import Sequence
from functools import lru_cache

from app.parsing.text import plain_text, without_cdata, xml_safe
from app.protocol.urls import MAX_URL_LENGTH, publisher_of, web_url

MAX_NAME = 200
_MAX_AUTHORS, _MAX_AUTHOR_LENGTH = 10, 2000
_MAX_EPISODE_SECONDS = 1000 * 3600

_CLOCK = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,5}):)?(\d{1,7})(?:[.,]\d*+)?")
_UNITS = re.compile(
    r"(?:pt)?(?:(\d{1,4}) ?h[a-z]*+[ ,]*+)?(?:(\d{1,5}) ?m[a-z]*+[ ,.]*+)?(?:(\d{1,7})(?:\.\d++)? ?s[a-z]*+)?"
)
_EMAIL = r"(?:mailto:)?[^\s@<>()]++@[^\s@<>()]++"
_EMAIL_THEN_NAME = re.compile(rf"{_EMAIL}(?: ?\((.*)\))?")
_NAME_THEN_EMAIL = re.compile(rf" ?[<(]{_EMAIL}[>)]$")
# Not a handle such as "@ada@social.example", nor a name such as "Science@Home".
_EMAIL_AMONG_WORDS = re.compile(r"(?<!\S)[<(]?(?:mailto:)?[\w.+-]++@[\w-]++\.[\w.-]++[>)]?,? ?")
_MEDIA_TYPE = re.compile(r"[a-z]{1,20}/[a-z0-9.+-]{1,80}")
_LANGUAGE = re.compile(r"[A-Za-z]{2,3}(?:-[A-Za-z0-9]{1,8}){0,3}")

_ESCAPED_AMPERSAND = re.compile(r"&(?:amp|#0*+38|#x26);")


def whole_number(text: str | None) -> int | None:
    digits = text.strip() if text else ""
    return int(digits) if digits.isdecimal() and len(digits) < 10 else None


def seconds(text: str | None) -> int | None:
    """An episode's length, from "3723", "1:02:03", "62 min" or "PT1H2M3S"."""
    text = text.strip().lower() if text else ""
    parts = _CLOCK.fullmatch(text) or _UNITS.fullmatch(text)
    if not parts:
        return None
    hours, minutes, rest = (int(part or 0) for part in parts.groups())
    total = hours * 3600 + minutes * 60 + rest
    return total if 0 < total <= _MAX_EPISODE_SECONDS else None


def byline(authors: Sequence[str]) -> str | None:
    """The authors' names. RSS asks for email addresses, which a card leaves out."""
    names = dict.fromkeys(_author_name(author[:_MAX_AUTHOR_LENGTH]) for author in authors[:_MAX_AUTHORS])
    return plain_text(", ".join(filter(None, names)), "text", MAX_NAME) or None


def media_type(text: str | None) -> str | None:
    essence = text.partition(";")[0].strip().lower() if text else ""
    return essence if _MEDIA_TYPE.fullmatch(essence) else None


def language_tag(text: str | None) -> str | None:
    tag = text.strip().replace("_", "-") if text else ""
    return tag if _LANGUAGE.fullmatch(tag) else None


def link(text: str | None, base: str | None = None) -> str | None:
    """The http(s) address that a feed means, serialised. Without a base it must be absolute."""
    if not text or not (text := text.strip()) or len(text) > 2 * MAX_URL_LENGTH:
        return None
    if ";" in text:
        # Escaped twice, or escaped inside CDATA.
        text = _ESCAPED_AMPERSAND.sub("&", text)
    if not text.startswith("http"):
        text = without_cdata(text).strip()
        if text in ("", "#"):  # a template's placeholder, which would resolve to the feed itself
            return None
        if base and text.startswith(("www.", f"{publisher_of(base)}/")):
            text = f"https://{text}"
    return web_url(text if text.isascii() else xml_safe(text), base)


@lru_cache(maxsize=256)  # a feed has few authors, and names them again and again
def _author_name(author: str) -> str:
    name = plain_text(author, "unknown", MAX_NAME)
    if "@" in name:
        if address := _EMAIL_THEN_NAME.fullmatch(name):
            return address[1] or ""
        return _EMAIL_AMONG_WORDS.sub("", _NAME_THEN_EMAIL.sub("", name)).strip('" ,|-–')
    return "" if name.startswith(("http://", "https://")) else name
