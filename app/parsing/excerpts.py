"""The few words of an article that a card shows."""

import re
from collections.abc import Sequence

from app.parsing.html_text import plain_text
from app.parsing.model import MAX_EXCERPT
from app.parsing.raw import Text
from app.parsing.text import clip

_STAND_IN_HEADLINE = 100
_LONG_TEXT = MAX_EXCERPT * 3 // 4
_SENTENCE = re.compile(r".{19,}?(?:(?<![A-Z.])(?<![A-Z][a-z])[.!?][\"”’]?(?= [^a-z])|[。！？])")

# What publishing software appends to a summary, by a phrase in it and its first words.
_FOOTERS = {
    " appeared first on ": "The post ",
    " first appeared on ": "The post ",
    " erschien zuerst auf ": "Der Beitrag ",
    " est apparu en premier sur ": "L'article ",
    " se publicó primero en ": "La entrada ",
    " apareceu primeiro em ": "O post ",
    " proviene da ": "L'articolo ",
    " [link] [comments]": "submitted by ",
    " Comments URL: ": "Article URL: ",
}
_LONGEST_SIGNATURE = 100  # what follows the phrase
_READ_MORE = re.compile(
    r"(?:Continue [Rr]eading|Read [Mm]ore|Read (?:the )?(?:rest|full \w+)"
    r"|Weiterlesen|Lire la suite|Leer más)(?:[ .…»›→>\])]*+| .*[»›→])$"
)
_SENTENCE_ENDS = '.!?…])”"'
_MARKED_CUT = re.compile(r" ?[\[(](?:…|\.\.\.)[\])]$| …$")
_SHORTCODE = re.compile(r"\[/?(?:caption|gallery|embed|video|audio|vc_\w++|et_pb_\w++)(?: [^\[\]]*+)?\]")
# The label of a link, in any language; and some that come as bare words, less spaces and punctuation.
_ONLY_A_LINK = re.compile(r"\s*+(?:<p>\s*+)?<a\s[^<>]*+>[^<>]{0,30}+</a>\s*+(?:</p>\s*+)?")
_LABEL = re.compile(r"(?:\d*+(?:comments?|kommentare|commentaires|comentarios)\d*+|discuss|(?:perma)?link)?")


def excerpt_of(bodies: Sequence[Text], title: str) -> str | None:
    """The opening of the first summary or article that says more than the title."""
    for value, markup, _ in bodies:
        if "[" in value and "[/" in value:
            value = _SHORTCODE.sub(" ", value)
        # A footer is read whole, since clipping could leave half of it.
        is_signed = "</a>.</p>" in value[-20:] or ("]" in value and "[comments]</a>" in value[-60:])
        text = plain_text(value, markup, MAX_EXCERPT * (3 if is_signed else 1))
        if not is_signed and len(title) < _LONG_TEXT < len(text) and text.endswith("…"):
            return text  # an article's opening, as most are
        text = _without_ending(text)
        is_empty = title and len(text) < len(title) + 40 and _adds_nothing(text, value, title)
        if text.strip(" .…,:;|[]-") and not is_empty:
            return clip(text, MAX_EXCERPT)
    return None


def _adds_nothing(text: str, source: str, title: str) -> bool:
    words, headline = ("".join(filter(str.isalnum, each.casefold())) for each in (text, title))
    if not words:  # emoji, perhaps
        return text == title
    is_clipped_headline = text.endswith(("…", "...")) and headline.startswith(words)
    return is_clipped_headline or bool(
        _LABEL.fullmatch(words.removeprefix(headline)) or _ONLY_A_LINK.fullmatch(source)
    )


def _without_ending(text: str) -> str:
    """The card has a link of its own."""
    for phrase, first_words in _FOOTERS.items():
        if (end := text.find(phrase, -_LONGEST_SIGNATURE - len(phrase))) >= 0:
            start = text.replace("’", "'").rfind(first_words, 0, end)
            text = text[:start].rstrip() if start >= 0 else text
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
