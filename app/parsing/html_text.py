"""HTML to plain text.

A scanner rather than a tree: a card needs only the opening words of an article, so reading stops
there. Nothing here sanitises. The result is text, and is escaped wherever it is shown.
"""

import re
from typing import Literal

from app.parsing.text import clip, tidy, unescape, without_cdata, word_set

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
_SKIPPED = word_set(
    "annotation audio button canvas figcaption head iframe nav noscript object rp rt script select style svg "
    "template textarea title video"
)
_HIDEABLE = word_set("div p span")
_MARKERS = word_set("a sup")
_END_TAGS = {name: re.compile(rf"</{name}\s*+>", re.I) for name in _SKIPPED | _HIDEABLE | _MARKERS}
_CODE = ("script", "style")
_HIDDEN = re.compile(
    r"""display\s*+:\s*+none|\shidden(?:=|\s*+/?$)|class=["']?(?:screen-reader-text|sr-only)""", re.I
)
# A footnote's number, or the sign that links to a heading. On a card it would run into the word before.
_MARKER = re.compile(r"""\s(?:class=["']?(?:footnote|headerlink|header-anchor)|id=["']?fnref)""")

# Every branch that starts also ends, at the end of the input if need be, so no text is scanned twice.
ATTRIBUTES = r"""(?>[^>=]++|=\s*+(?>"[^"]*+"|'[^']*+')?+)*+"""
COMMENT = r"!--(?s:.*?)(?:-->|\Z)"
_TAG = re.compile(
    rf"<(?:(/?)([A-Za-z][\w:.-]*+)(?![^\s/>])({ATTRIBUTES})>?|{COMMENT}|!\[CDATA\[|[!?][A-Za-z\[][^>]*+>?)"
)
# Long text is read a piece at a time, and a piece must not end inside a reference.
_SLACK = 20
_REST_OF_WORD = re.compile(r"[#\w]{0,32}+;(?>[#\w]{1,32}+;)?+")
HTML_TAGS = _INLINE | _BLOCK
_NAMES = "|".join(sorted(HTML_TAGS))
# A name alone is not enough: "for n<a and m>1" is mathematics.
_ANY_TAG = re.compile(
    rf"""</|<(?:{_NAMES})(?:\s*+/?>|\s[^<>=]*+=\s*+["'])|<!--|<!\[|<[\w:-]++\s++[\w:-]++=""", re.I
)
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
        if markup == "html":
            return source if source.startswith("<p>") or _ANY_TAG.search(source) else None
        return source if _CLEAR_MARKUP.search(source) else None
    return unescape(source) if "&" in source and _ESCAPED_MARKUP.search(source) else None


def plain_text(source: str, markup: Markup, limit: int) -> str:
    """The opening of a value as one line of at most `limit` characters."""
    if "]" in source:
        source = without_cdata(source)
    if ("<" in source or "&" in source) and (html := as_html(source, markup)):
        return clip(_opening(html, limit), limit)
    text = source if len(source) <= limit else source.lstrip()[: limit * 20]
    if "&" in text:
        # A reference that outlives unescaping was escaped twice.
        text = unescape(text if markup == "text" else unescape(text))
    return clip(tidy(text), limit)


def _opening(html: str, limit: int) -> str:
    """The tidy text: more than `limit` characters of it, if there are so many."""
    text = ""
    position, enough = 3 if html.startswith("<p>") else 0, limit + 1
    unclosed: set[str] = set()
    in_code = False
    while True:
        stop = html.find("<", position, position + limit + _SLACK)
        if stop < 0:
            stop = position + limit + _SLACK
            if rest := _REST_OF_WORD.match(html, stop):
                stop = rest.end()
        words = html[position:stop]
        text += unescape(words if in_code else unescape(words)) if "&" in words else words
        if len(text) > enough:
            if len(tidied := tidy(text)) > limit + 1:
                return tidied
            text = f"{tidied} " if text[-1].isspace() else tidied
            enough = len(text) + limit // 4
        if stop >= len(html):
            return tidy(text)
        tag = _TAG.match(html, stop)
        if not tag:
            position = stop
            if html[stop] == "<":
                position, text = stop + 1, f"{text}<"
            continue
        position = tag.end()
        closing, name, attributes = tag.groups()
        if not name:
            continue
        name = name.lower()
        if name == "code":
            in_code = not closing
        elif name not in _INLINE and not text.endswith(" "):
            text += " "
        if not closing and name not in unclosed and _hides_content(name, attributes):
            if end := _END_TAGS[name].search(html, position):
                position = end.end()
            elif name in _CODE:
                return tidy(text)
            else:
                unclosed.add(name)


def _hides_content(name: str, attributes: str) -> bool:
    if name in _SKIPPED or (attributes and name in _HIDEABLE and _HIDDEN.search(attributes)):
        return not attributes.endswith("/")
    return name in _MARKERS and _MARKER.search(attributes) is not None
