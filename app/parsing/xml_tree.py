"""The one call into lxml's parser, and the guards that strangers' XML needs around it."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lxml import etree

# lxml spells out an element's namespace each time its tag is read, so a huge one would take quadratic time.
_NAMESPACE = re.compile(r"""xmlns(:?)([^=<>]{300}|[^=<>]*+=\s*+(?:"[^"]{300}|'[^']{300}))?""")
# So would many of them, as it looks each prefix up among all that are in force.
_MOST_NAMESPACES = 1000

# lxml keeps every name that a thread has parsed until that thread ends, so feeds of made-up names would
# fill the memory. A thread that may be holding this many bytes of them parses in passing threads instead.
NAME_BUDGET = 16_000_000
_LONGEST_NAME = 50_000  # libxml2's limit


class _Spent(threading.local):
    bytes = 0


_spent = _Spent()


def has_costly_namespaces(source: str) -> bool:
    found = _NAMESPACE.findall(source)
    return any(huge for _, huge in found) or sum(colon == ":" for colon, _ in found) > _MOST_NAMESPACES


def parse_tree(source: str) -> etree._Element | None:
    """The root of a document that has no prolog; None when it is not well-formed."""
    if _spent.bytes > NAME_BUDGET:
        # No thread starts once the interpreter is exiting, which is when a last read is stored.
        with suppress(RuntimeError), ThreadPoolExecutor(1) as passing:
            return passing.submit(_parse, source).result()
    before = names_held()
    root = _parse(source)
    _spent.bytes += min(len(source), (names_held() - before) * _LONGEST_NAME)
    return root


def names_held() -> int:
    """How many names lxml is keeping for this thread."""
    return int(etree.memory_debugger.dict_size())


def _parse(source: str) -> etree._Element | None:
    # A parser of its own, since threads would queue for a shared one.
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False
    )
    try:
        return etree.fromstring(source.encode(), parser)
    except (etree.XMLSyntaxError, UnicodeEncodeError):
        return None
