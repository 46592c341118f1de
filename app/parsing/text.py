"""Turns bytes and HTML into plain text: decoding, mojibake, character references, tidying and clipping.

HTML is read as tokens rather than a tree, because a card needs only an article's opening words. Nothing here
sanitises: the result is text, and is escaped wherever it is shown.
"""

import re
import unicodedata
from collections.abc import Iterator
from html.entities import html5
from typing import TYPE_CHECKING, Literal

from w3lib.encoding import html_to_unicode

from app.parsing.budget import charge

if TYPE_CHECKING:
    from turbohtml import Token

# "text" is known to be plain. "unknown" is what RSS titles are: plain, unless they clearly hold markup.
Markup = Literal["text", "html", "unknown"]
TEXT, START_TAG, END_TAG = range(3)  # turbohtml's TokenType
_SLACK = 40  # extra characters to read, since tidying shortens text

# Only references that end in ";", so that "?a=1&copy=2" stays an address.
_REFERENCE = re.compile(r"&(?:#(\d{1,8})|#[xX]([0-9a-fA-F]{1,6})|([A-Za-z][A-Za-z0-9]{1,31}));", re.ASCII)
_SURROGATE = re.compile("[\ud800-\udfff]")
_NOT_XML = re.compile("[\0-\x08\x0e-\x1f\ufffe\uffff]")
# Controls, invisible padding, and the direction overrides that could reorder a page's own words.
_UNPRINTABLE = re.compile(
    "[\0-\x08\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff\ufffc\ufffe\uffff]"
)
# The C1 controls are Windows punctuation that was read as Latin-1.
_C1_AS_CP1252 = {chr(byte): bytes([byte]).decode("cp1252", "ignore") for byte in range(0x80, 0xA0)}


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_INLINE = word_set(
    "a abbr acronym b bdi bdo big cite code del dfn em font i ins kbd mark nobr q rb ruby s samp small span "
    "strike strong sub sup time tt u var wbr"
)
HTML_TAGS = _INLINE | word_set(
    "address article aside audio blockquote body br button caption center dd details div dl dt embed "
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hr html iframe img input li link main meta "
    "nav noscript object ol p picture pre script section source style summary svg table tbody td th thead tr "
    "ul video"
)
# Elements whose content is not the article's prose.
_SKIPPED = word_set(
    "annotation audio button canvas figcaption iframe nav noscript object rp rt script select style svg "
    "template textarea title video"
)
# Hidden elements are skipped too, and so are footnote numbers, which would run into the word before.
_HIDEABLE = word_set("a div p span sup")
_HIDDEN = re.compile(
    r"display\s*+:\s*+none|^(?:screen-reader-text|sr-only)|^(?:footnote|headerlink|header-anchor|fnref)", re.I
)
_EMOJI_CLASS = re.compile(r"emoji|smil(?:ey|ie)|emoticon", re.I)
_MAX_EMOJI_LENGTH = 40
# XML libraries write these when they are empty. In HTML they would swallow the rest.
_SELF_CLOSED_RAW_TEXT = re.compile(r"<(?:iframe|script|style|textarea|title)\b[^<>]*+(?<=/)>")

_TAG_NAMES = "|".join(sorted(HTML_TAGS))
# A name alone is not enough: "for n<a and m>1" is mathematics.
_ANY_TAG = re.compile(
    rf"""</|<(?:{_TAG_NAMES})(?:\s*+/?>|\s[^<>=]*+=\s*+["'])|<!--|<!\[|<[\w:-]++\s++[\w:-]++=""", re.I
)
# A lone "<div>", or " </p> " among words, is what a title is about; a closing tag or an attribute is markup.
_CLEAR_MARKUP = re.compile(
    rf"<(?:(?:(?<=\S<)|(?!/\w++>[ .,]))/(?:{_TAG_NAMES})>|br\s*+/>|(?<=\S<)br>"
    rf"|(?=\w++\s++[\w-]++=)(?:{_TAG_NAMES})\s)",
    re.I,
)


def _misread(first: int, last: int) -> str:
    """The characters that a range of bytes becomes in common legacy encodings."""
    codecs = ("latin-1", "cp1250", "cp1251", "cp1252")
    return "".join(bytes(range(first, last + 1)).decode(codec, "ignore") for codec in codecs)


# UTF-8's lead bytes (of two-byte and of longer sequences) and continuation bytes, misread.
_LEAD_2, _LEAD_3_4, _TRAIL = (_misread(*span) for span in ((194, 223), (224, 244), (128, 191)))
# ftfy is slow, so it gets only text with such a sequence. Portuguese in capitals, as in “IRMÃ”, is exempt.
_MOJIBAKE = re.compile(
    rf"[{_TRAIL}](?:(?<=[{_LEAD_2}].)|(?<=[{_LEAD_3_4}][{_TRAIL}].))(?!(?<=[A-ZÇ]{{2}}Ã[”’»…])\B)"
)


def decode(body: bytes, content_type: str | None = None) -> str:
    """Decode as a browser does: by the byte-order mark, the header, the declaration, or the bytes."""
    return html_to_unicode(content_type, body)[1]


def fix_mojibake(text: str) -> str:
    """Repair UTF-8 that was read in a legacy encoding, such as "Ã©" for "é"."""
    if not (_MOJIBAKE.search(text) and charge("ftfy", text)):
        return text
    from ftfy import fix_encoding  # slow to import, and seldom needed

    return fix_encoding(text)


def unescape(text: str) -> str:
    """Text with one level of XML and HTML references resolved. Unknown ones stay as written."""
    return _REFERENCE.sub(_character, text) if "&" in text else text


def without_cdata(text: str) -> str:
    """Remove a literal CDATA wrapper. Scripts add one by hand, and their XML library then escapes it."""
    bare = text.strip()
    return bare[9:-3] if bare.startswith("<![CDATA[") and bare.endswith("]]>") else text


def xml_safe(text: str) -> str:
    """Text without the characters that XML forbids."""
    if text.isprintable():
        return text
    return _NOT_XML.sub("", _join_surrogates(text)).replace("\v", " ").replace("\f", " ")


def tidy(text: str) -> str:
    """Text as one line, with mojibake repaired, unprintable characters removed and whitespace collapsed."""
    if not text.isascii():
        text = fix_mojibake(text)
    if not text.isprintable():
        text = _UNPRINTABLE.sub(lambda match: _C1_AS_CP1252.get(match[0], ""), _join_surrogates(text))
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


def tokens(html: str) -> Iterator["Token"]:
    import turbohtml  # slow to import, and most commands read no HTML

    return turbohtml.tokenize(_SELF_CLOSED_RAW_TEXT.sub(" ", html) if "/>" in html else html)


def as_html(source: str, markup: Markup) -> str | None:
    """The HTML that a value holds, escaped once too often or not; None when it is plain text."""
    if markup == "text":
        return None
    if "<" not in source:
        return html if "&lt;" in source and _CLEAR_MARKUP.search(html := unescape(source)) else None
    if markup == "html":
        return source if source.startswith("<p>") or _ANY_TAG.search(source) else None
    return source if _CLEAR_MARKUP.search(source) else None


def plain_text(source: str, markup: Markup, limit: int) -> str:
    """The opening of a value as one line of at most `limit` characters."""
    if "]" in source:
        source = without_cdata(source)
    if ("<" in source or "&" in source) and (html := as_html(source, markup)):
        text = _prose(html, enough := limit + _SLACK)
        # Text shrinks as it is tidied, and garbled text to as little as a quarter.
        if len(tidied := tidy(text[:enough])) > enough - _SLACK // 2 or len(text) <= enough:
            return clip(tidied, limit)
        text = _prose(html, 20 * limit)[: 20 * limit]
    else:
        text = source if len(source) <= limit else source.lstrip()[: 20 * limit]
        if "&" in text and not (markup == "text" and "<" in text):  # text with "<" was never escaped
            # A reference that outlives unescaping was escaped twice.
            text = unescape(text if markup == "text" else unescape(text))
    return clip(tidy(text), limit)


def emoji_of(image: "Token") -> str | None:
    """The alt text of an image that stands for an emoji, as in WordPress and forums."""
    alt = unescape(image.attr("alt") or "").strip()
    if not 0 < len(alt) <= _MAX_EMOJI_LENGTH:
        return None
    kinds = set(map(unicodedata.category, alt))
    # Emoji are symbols, or digits in an enclosing keycap.
    is_symbol = not kinds.isdisjoint(("So", "Me")) and not any(map(str.isalpha, alt))
    return alt if is_symbol or _EMOJI_CLASS.search(image.attr("class") or "") else None


def _character(reference: re.Match[str]) -> str:
    decimal, hexadecimal, name = reference.groups()
    if name:
        return html5.get(f"{name};", reference[0])
    code = int(decimal) if decimal else int(hexadecimal, 16)
    return chr(code) if code <= 0x10FFFF else ""


def _join_surrogates(text: str) -> str:
    """Join surrogate pairs, as in emoji that were escaped as UTF-16, and drop unpaired surrogates."""
    if _SURROGATE.search(text):
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return text


def _prose(html: str, enough: int) -> str:
    """An article's visible text, read until it is longer than `enough` characters."""
    head = html[: enough + 4].removeprefix("<p>")
    if "<" not in head and "&" not in head and len(head) > enough and not head.isspace():
        return head  # a long first paragraph
    text, skipped, depth, in_code = "", None, 0, False
    for token in tokens(html):
        kind, name = token.type, token.tag
        if skipped:
            depth += (1 if kind == START_TAG else -1) if name == skipped else 0
            skipped = skipped if depth else None
        elif kind == TEXT and (words := token.data):
            if words[0] in " \t\r\n":
                words = words.lstrip() if text.endswith(" ") else f" {words.lstrip()}"
            text += words if in_code or "&" not in words else unescape(words[: 20 * enough])
            if len(text) > enough:
                break
        elif name == "img" and (emoji := emoji_of(token)):
            text += emoji
            if len(text) > enough:
                break
        elif name:
            if name == "code":
                in_code = kind == START_TAG
            elif name not in _INLINE and not text.endswith(" "):
                text += " "
            if kind == START_TAG and (name in _SKIPPED or (name in _HIDEABLE and _is_hidden(token))):
                skipped, depth = None if token.self_closing else name, 1
    return text


def _is_hidden(tag: "Token") -> bool:
    for key, value in tag.attrs or ():
        if key == "hidden" or (key in ("class", "id", "style") and _HIDDEN.search(value)):
            return True
    return False
