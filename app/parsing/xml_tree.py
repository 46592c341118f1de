"""Parses untrusted XML with lxml, and names elements by namespace, whatever prefix a document gives them."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from lxml import etree

ATOM = "http://www.w3.org/2005/Atom"
RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
READER = "https://gghc.tools/ns/reader/1"
NET = "urn:rssnetwork:1"

# Our own prefix for each vocabulary: its proper namespace, then others that it goes by.
VOCABULARIES = {
    "": (
        "http://purl.org/rss/1.0/",
        "http://my.netscape.com/rdf/simple/0.9/",
        "http://channel.netscape.com/rdf/simple/0.9/",
        "http://backend.userland.com/rss2",
    ),
    "atom": (ATOM, "http://purl.org/atom/ns#"),
    "cap": tuple(f"urn:oasis:names:tc:emergency:cap:{version}" for version in ("1.2", "1.1", "1.0")),
    "content": ("http://purl.org/rss/1.0/modules/content/",),
    "dc": ("http://purl.org/dc/elements/1.1/", "http://purl.org/dc/elements/1.0/"),
    "dcterms": ("http://purl.org/dc/terms/",),
    "itunes": ("http://www.itunes.com/dtds/podcast-1.0.dtd",),
    "media": (
        "http://search.yahoo.com/mrss/",
        "http://www.rssboard.org/media-rss",
        "http://video.search.yahoo.com/mrss",
        "http://tools.search.yahoo.com/mrss/",
    ),
    "net": (NET,),
    "rdf": (RDF,),
    "webfeeds": ("http://webfeeds.org/rss/1.0",),
}
FOREIGN = "other"

# lxml spells out an element's namespace each time its tag is read, so a huge one would take quadratic time.
_NAMESPACE = re.compile(r"""xmlns(:?)([^=<>]{300}|[^=<>]*+=\s*+(?:"[^"]{300}|'[^']{300}))?""")
# So would many of them, as it looks each prefix up among all that are in force.
_MAX_NAMESPACES = 1000

# lxml keeps every name that a thread has parsed until that thread ends, so feeds of made-up names would
# fill the memory. A thread that may be holding this many bytes of them parses in short-lived threads.
NAME_BUDGET = 16_000_000
_MAX_NAME_LENGTH = 50_000  # libxml2's limit


class _NameUsage(threading.local):
    bytes = 0


_name_usage = _NameUsage()


def _namespace_key(namespace: str) -> str:
    """A namespace's form for comparison. Publishers vary the case, the scheme and the final slash."""
    return namespace.strip().lower().rpartition("//")[2].removeprefix("www.").rstrip("/#")


_PREFIXES = {_namespace_key(name): prefix for prefix, names in VOCABULARIES.items() for name in names}


def prefix_of(namespace: str) -> str:
    # The protocol's namespace decides what is counted as shared, so only its exact spelling will do.
    return "reader" if namespace == READER else _PREFIXES.get(_namespace_key(namespace), FOREIGN)


class Names(dict[str, str]):
    """Maps one document's lxml tags to lower-case names such as "title" or "media:title"."""

    def __init__(self, own_namespaces: set[str], own_prefix: str) -> None:
        self._own_namespaces = own_namespaces | {""}
        self._own_prefix = own_prefix

    def __missing__(self, tag: str) -> str:
        namespace, local = split_tag(tag)
        prefix = self._own_prefix if namespace in self._own_namespaces else prefix_of(namespace)
        name = self[tag] = f"{prefix}:{local}" if prefix else local
        return name


def split_tag(tag: str) -> tuple[str, str]:
    """A tag's namespace, and its local name in lower case."""
    namespace, _, local = tag.rpartition("}")
    return namespace[1:], local.lower()


def has_costly_namespaces(source: str) -> bool:
    """Whether the namespaces are so long or so many that lxml would take quadratic time."""
    found = _NAMESPACE.findall(source)
    return any(huge for _, huge in found) or sum(colon == ":" for colon, _ in found) > _MAX_NAMESPACES


def parse_tree(source: str) -> etree._Element | None:
    """The root of a document that has no prolog; None when it is not well-formed."""
    if _name_usage.bytes > NAME_BUDGET:
        # No thread starts once the interpreter is exiting, which is when a last read is stored.
        with suppress(RuntimeError), ThreadPoolExecutor(1) as executor:
            return executor.submit(_parse, source).result()
    before = names_held()
    root = _parse(source)
    _name_usage.bytes += min(len(source), (names_held() - before) * _MAX_NAME_LENGTH)
    return root


def names_held() -> int:
    """How many names lxml is keeping for this thread."""
    return int(etree.memory_debugger.dict_size())


def _parse(source: str) -> etree._Element | None:
    # A parser per call, since threads would queue for a shared one.
    parser = etree.XMLParser(
        encoding="utf-8", resolve_entities=False, remove_comments=True, remove_pis=True, collect_ids=False
    )
    try:
        return etree.fromstring(source.encode(), parser)
    except (etree.XMLSyntaxError, UnicodeEncodeError):
        return None
