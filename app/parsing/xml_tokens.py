"""Splits XML into tags and text, however ill-formed it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from app.parsing.text import unescape, xml_safe

# A tag ends before the next "<", or a few more inside one value, so a failed match never scans far.
_TOKEN = re.compile(
    r"""([^<]++)
    | <(/?)([^\W\d][\w.:-]*+)(?![^\s/>])
      ((?>[^<>=]++|=\s*+(?>"[^"<]*+(?><[^"<]*+){0,20}+"|'[^'<]*+')?+){0,300}+)>
    | <!\[CDATA\[(.*?)\]\]> | <!--.*?-->
    | (<!\[CDATA\[|<!--)
    | <[?!][A-Za-z][^<>]*+>
    | (<)""",
    re.S | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([^\s=/"']++)(?>\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?+""")
_ROOT_END = re.compile(r"</(?:rss|feed|rdf:RDF)>\s*+\Z")


@dataclass(slots=True)
class Tag:
    name: str  # as written, but in lower case
    attributes: dict[str, str]
    opens: bool
    closes: bool


def tokens(source: str) -> Iterator[Tag | str]:
    """Text comes unescaped, a stray "<" or "&" with it. Comments and declarations are dropped."""
    for token in _TOKEN.finditer(source):
        text, slash, name, attributes, cdata, never_closed, bracket = token.groups()
        if never_closed:
            # In a document that was not cut off, a script has clipped one value, and more items follow.
            if _ROOT_END.search(source, token.end()):
                yield from tokens(source[token.end() :].replace(never_closed, ""))
            return
        if name:
            found = attributes_of(attributes.removesuffix("/")) if attributes else {}
            yield Tag(name.lower(), found, not slash, bool(slash) or attributes.endswith("/"))
        elif characters := unescape(text) if text else cdata or bracket:
            yield xml_safe(characters)


def attributes_of(source: str) -> dict[str, str]:
    """Unescaped values by lower-case name. The first of a name counts, as in browsers."""
    found = reversed(_ATTRIBUTE.findall(source))
    return {name.lower(): unescape(double or single or bare) for name, double, single, bare in found}
