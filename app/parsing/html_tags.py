"""Finding tags in HTML, and reading their attributes."""

import re
from collections.abc import Iterator

from app.parsing.html_text import ATTRIBUTES, COMMENT
from app.parsing.text import unescape

_ATTRIBUTE = re.compile(r"""([^\s=/"']++)(?>\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|(\S*+)))?+""")


class TagFinder:
    """Finds the start tags of some elements, outside comments and scripts."""

    def __init__(self, *names: str) -> None:
        self._pattern = re.compile(
            rf"<(?:{COMMENT}|(script|style|textarea)[\s>](?s:.*?)(?:</\1|\Z)"
            rf"|({'|'.join(names)})(?=[\s/])({ATTRIBUTES}))",
            re.I | re.ASCII,
        )

    def __call__(self, html: str) -> Iterator[tuple[str, dict[str, str]]]:
        for tag in self._pattern.finditer(html):
            if tag[2]:
                yield tag[2].lower(), attributes_of(tag[3])


def attributes_of(source: str) -> dict[str, str]:
    """Unescaped values by lower-case name. The first of a name counts, as in browsers."""
    return {
        name.lower(): unescape(double or single or bare)
        for name, double, single, bare in reversed(_ATTRIBUTE.findall(source))
    }
