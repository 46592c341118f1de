"""The few words of an article that a card shows."""

import re
from collections.abc import Sequence

from app.parsing.html_text import plain_text
from app.parsing.model import MAX_EXCERPT
from app.parsing.raw import Text
from app.parsing.text import clip

_STAND_IN_HEADLINE = 100
_LONGEST_SUMMARY = 3000
_SENTENCE = re.compile(r".{19,}?(?:(?<![A-Z.])(?<![A-Z][a-z])[.!?][\"”’]?(?= [^a-z])|[。！？])")

# What publishing software appends to a summary. The card has a link of its own.
_FOOTER = re.compile(
    r"(?:The post |Der Beitrag |L[’']article |La entrada |O post |L[’']articolo )(?:(?!The post ).){1,300}?"
    r" (?:appeared first on|first appeared on|erschien zuerst auf|est apparu en premier sur"
    r"|se publicó primero en|apareceu primeiro em|proviene da) .{1,100}$"
    r"|submitted by /u/\S++ (?:to \S++ )?\[link\] \[comments\]$"
)
_FOOTER_START = re.compile(
    r"<p>\s*+(?:The post|Der Beitrag|L[’']article|La entrada|O post|L[’']articolo) <a "
)
_READ_MORE = re.compile(
    r"(?:Continue [Rr]eading|Read [Mm]ore|Read (?:the )?(?:rest|full \w+)"
    r"|Weiterlesen|Lire la suite|Leer más)(?:[ .…»›→>\])]*+| .*[»›→])$"
)
_SENTENCE_ENDS = '.!?…])”"'
_MARKED_CUT = re.compile(r" ?[\[(](?:…|\.\.\.)[\])]$| …$")
_SHORTCODE = re.compile(r"\[/?(?:caption|gallery|embed|video|audio|vc_\w++|et_pb_\w++)(?: [^\[\]]*+)?\]")
_WORD = re.compile(r"[^\s.…,:;|\[\]-]")


def excerpt_of(bodies: Sequence[Text], title: str) -> str | None:
    """The opening of the first summary or article that says more than the title."""
    for value, markup, _ in bodies:
        if "[" in value and "[/" in value:
            value = _SHORTCODE.sub(" ", value)
        # Looked for before clipping too, which could leave half of it.
        footer = "</a>.</p>" in value[-20:] and _FOOTER_START.search(value, 0, _LONGEST_SUMMARY)
        if footer and _FOOTER.match(plain_text(value[footer.start() :], "html", 2 * MAX_EXCERPT)):
            value = value[: footer.start()]
        elif "[comments]</a>" in value[-60:]:
            value = value.rpartition("submitted by")[0] or value
        text = plain_text(value, markup, MAX_EXCERPT)
        if len(text) < MAX_EXCERPT * 3 // 4 or not text.endswith("…"):
            text = _without_ending(text)
        if text != title and _WORD.search(text):
            return text
    return None


def _without_ending(text: str) -> str:
    text = _FOOTER.sub("", text).rstrip()
    more = _READ_MORE.search(text)
    # After a sentence it is a link's label; inside one, the author's own words.
    if more and (before := text[: more.start()].rstrip(" [("))[-1:] in _SENTENCE_ENDS:
        text = before
    return _MARKED_CUT.sub("…", text) if text.endswith(("]", ")", "…")) else text


def headline_from(excerpt: str) -> str:
    """A title for a post that has none: all of a short one, else its first sentence or its opening."""
    if len(excerpt) > _STAND_IN_HEADLINE and (sentence := _SENTENCE.match(excerpt, 0, _STAND_IN_HEADLINE)):
        return sentence[0]
    return clip(excerpt, _STAND_IN_HEADLINE)
