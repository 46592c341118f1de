"""HTML to plain text.

A scanner rather than a tree: a card needs only the opening words of an article, so reading stops
there. Nothing here sanitises. The result is text, and is escaped wherever it is shown.
"""

import re
from typing import Literal

from app.parsing.text import clip, tidy, unescape, word_set

# "text" is known to be plain. "unknown" is what RSS titles are: plain, unless they clearly hold markup.
Markup = Literal["text", "html", "unknown"]

_INLINE = word_set(
    "a abbr acronym b bdi bdo big cite code del dfn em font i ins kbd mark nobr q rb ruby s samp small span "
    "strike strong sub sup time tt u var wbr"
)
_BLOCK = word_set(
    "address article aside audio blockquote body br button caption center dd details div dl dt embed "
    "figcaption figure footer form h1 h2 h3 h4 h5 h6 head header hr html iframe img input li link main meta "
    "nav noscript object ol p picture pre script section source style summary svg table tbody td th thead tr "
    "ul video"
)
# What these hold is not the article's prose.
_SKIPPED = {
    name: re.compile(rf"</{name}\s*+>", re.I)
    for name in word_set(
        "audio button canvas figcaption head iframe nav noscript object rp rt script select style "
        "svg template textarea title video"
    )
}
_CODE = ("script", "style")
_HIDDEN = re.compile(
    r"""display\s*+:\s*+none|\shidden(?:=|\s*+/?$)|class=["']?(?:screen-reader-text|sr-only)""", re.I
)

# Every branch that starts also ends, at the end of the input if need be, so no text is scanned twice.
ATTRIBUTES = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+')?+)*+"""
COMMENT = r"!--(?s:.*?)(?:-->|\Z)"
_TOKEN = re.compile(
    r"([^<]{1,600}+[^<\s&]{0,40}+(?:&[#\w]{1,32}+;)?+)"
    rf"|<(/?)([A-Za-z][\w:.-]*+)(?![^\s/>])({ATTRIBUTES})>?"
    rf"|<(?:{COMMENT}|!\[CDATA\[|[!?][A-Za-z\[][^>]*+>?)"
    r"|(<)"
)
_NAMES = "|".join(sorted(_INLINE | _BLOCK))
_ANY_TAG = re.compile(rf"</|<(?:{_NAMES})[\s/>]|<!--|<!\[|<[\w:-]++\s++[\w:-]++=", re.I)
# A lone "<div>" or " <br> " is what a title is about; a closing tag or an attribute is markup.
_CLEAR_MARKUP = re.compile(rf"</(?:{_NAMES})>|<br\s*+/>|(?<=\S)<br>|<(?:{_NAMES})\s++[\w-]++=", re.I)
_ESCAPED_MARKUP = re.compile(
    rf"&lt;(?:/(?:{_NAMES})&gt;|br\s*+/&gt;|(?<=\S&lt;)br&gt;|img\s++[\w-]++=)", re.I
)


def as_html(source: str, markup: Markup) -> str | None:
    """The HTML that a value holds, escaped once too often or not; None when it is plain text."""
    if markup == "text":
        return None
    if "<" in source:
        evidence = _ANY_TAG if markup == "html" else _CLEAR_MARKUP
        return source if evidence.search(source) else None
    return unescape(source) if "&lt;" in source and _ESCAPED_MARKUP.search(source) else None


def plain_text(source: str, markup: Markup, limit: int) -> str:
    """The opening of a value as one line of at most `limit` characters."""
    html = as_html(source, markup)
    text = unescape(source.lstrip()[: limit * 20]) if html is None else _opening(html, limit)
    # A reference that outlives unescaping was escaped twice, unless it is shown as code.
    if "&" in text and markup != "text" and (html is None or "<code" not in html):
        text = unescape(text)
    return clip(tidy(text), limit)


def _opening(html: str, limit: int) -> str:
    """More than `limit` characters of the text, if there are so many."""
    text = ""
    position, check_at = 0, limit + 1
    unclosed: set[str] = set()
    while token := _TOKEN.match(html, position):
        position = token.end()
        words, closing, name, attributes, bracket = token.groups()
        if words or bracket:
            text += unescape(words or bracket)
            if len(text) > check_at:
                # White space and references to be resolved again do not count.
                if len(tidy(unescape(text))) > limit + 1:
                    break
                if len(text) > 4 * limit:
                    text = tidy(f"{text}.")[:-1]
                check_at = len(text) + limit // 4
        elif name:
            name = name.lower()
            if name not in _INLINE and not text.endswith(" "):
                text += " "
            if not closing and (name in _SKIPPED or (attributes and _is_hidden(name, attributes))):
                if name in unclosed or attributes.endswith("/"):
                    continue
                if end := (_SKIPPED.get(name) or re.compile(f"</{name}>", re.I)).search(html, position):
                    position = end.end()
                elif name in _CODE:
                    break
                else:
                    unclosed.add(name)
    return text


def _is_hidden(name: str, attributes: str) -> bool:
    return name in ("div", "span", "p") and _HIDDEN.search(attributes) is not None
