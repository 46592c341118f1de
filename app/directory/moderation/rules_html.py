"""Turning the listing rules, typed as plain text or HTML or both, into the HTML that is shown."""

import re
from html import escape

import bleach
from lxml.html.defs import tags as html_tags

RULES_TAGS = ("p", "ul", "ol", "li", "h3", "strong", "em", "code", "blockquote", "br", "a")

_BLOCK_TAG = re.compile(r"(</?(?:p|ul|ol|li|h3|blockquote)>)")
_REST_OF_TAG = r"(?:\s[^<>=]*=[^<>]*|\s*/?)>"
# A lone <p> is more likely to be mentioned than meant.
_MARKUP = re.compile(rf"</(?:{'|'.join(RULES_TAGS)})>|<br\s*/?>|^\s*<(?:p|ul|ol|li)>", re.IGNORECASE)
# As in <abuse@hub.example>, which a parser would take for an unknown element and drop.
_NOT_A_TAG = re.compile(rf"<(?!!--|/?(?:{'|'.join(sorted(html_tags))}){_REST_OF_TAG})", re.IGNORECASE)


def clean_rules(html: str) -> str:
    marked_up = _NOT_A_TAG.sub("&lt;", html) if _MARKUP.search(html) else escape(html, quote=False)
    # Cleaned again, since a paragraph may have ended inside an <em>.
    return _cleaned(_with_paragraphs(_cleaned(marked_up)))


def _cleaned(html: str) -> str:
    """bleach is unmaintained, so it sees only what moderators write, and the CSP backs it up."""
    protocols = ("http", "https", "mailto")
    return bleach.clean(html, tags=RULES_TAGS, attributes={"a": ["href"]}, protocols=protocols, strip=True)


def _with_paragraphs(html: str) -> str:
    """Text outside any block keeps its line breaks. The HTML is bleach's own, and so is well nested."""
    pieces, depth = [], 0
    for piece in _BLOCK_TAG.split(html):
        if _BLOCK_TAG.fullmatch(piece):
            depth += -1 if piece.startswith("</") else 1
        elif not depth and piece.strip():
            paragraphs = (
                re.sub(r"(?:<br>)?\n", "<br>\n", each.strip()) for each in re.split(r"\n\s*\n", piece)
            )
            piece = "\n".join(f"<p>{each}</p>" for each in paragraphs if each)
        pieces.append(piece)
    return "".join(pieces)
