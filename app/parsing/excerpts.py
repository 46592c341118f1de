"""The few words of an article that a card shows."""

import re

from app.parsing.html_text import plain_text
from app.parsing.model import MAX_EXCERPT
from app.parsing.raw import Text
from app.parsing.text import clip

_STAND_IN_HEADLINE = 100
_SENTENCE = re.compile(r".{19,}?(?:(?<![A-Z.])(?<![A-Z][a-z])[.!?][\"”’]?(?= [^a-z])|[。！？])")

# What blog software appends to a summary. The card has a link of its own.
_FOOTER = re.compile(r" ?The post .{1,200}?(?: appeared first on | first appeared on ).*")
_READ_MORE = re.compile(
    r"(?<![^\W\d] )(?<!\w)[\[(]?(?:Continue [Rr]eading|Read [Mm]ore|Read the (?:rest|full \w+)|Weiterlesen"
    r"|Lire la suite|Leer más)(?:[ .…»›→>\])]*+$| .*[»›→]$)"
)
_MARKED_CUT = re.compile(r" ?[\[(](?:…|\.\.\.)[\])]$")
_WORD = re.compile(r"[^\s.…,:;|\[\]-]")


def excerpt_of(bodies: list[Text]) -> str | None:
    """The opening of the first summary or article that says anything."""
    for value, markup, _ in bodies:
        text = plain_text(value, markup, MAX_EXCERPT)
        if "The post " in text:
            text = _FOOTER.sub("", text)
        if len(value) < 4 * MAX_EXCERPT and not (len(text) > 240 and text.endswith("…")):
            text = _MARKED_CUT.sub("…", _READ_MORE.sub("", text).rstrip())
        if _WORD.search(text):
            return text
    return None


def headline_from(excerpt: str) -> str:
    """A title for a post that has none: all of a short one, else its first sentence or its opening."""
    if len(excerpt) > _STAND_IN_HEADLINE and (sentence := _SENTENCE.match(excerpt, 0, _STAND_IN_HEADLINE)):
        return sentence[0]
    return clip(excerpt, _STAND_IN_HEADLINE)
