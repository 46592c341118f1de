"""Reads and writes OPML subscription lists.

Readers export so much that is not well-formed (bare ampersands, quotes and HTML inside attributes) that the
outlines are scanned for rather than parsed as XML.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from xml.sax.saxutils import escape

from app.parsing.budget import start_document
from app.parsing.model import MAX_HEADLINE, ParseError
from app.parsing.sniffing import refuse_binary, wrong_type_reason
from app.parsing.text import decode, line, unescape, xml_safe
from app.parsing.xml_repair import attributes_of

MAX_FOLDER_DEPTH = 20

_LINES_PER_CHUNK = 1000
_MAX_EXCLUDED = 400
_NAMESPACE = "urn:rssnetwork:1"
_ATTRIBUTE_ESCAPES = {'"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
_ROOT = re.compile(r"<(?:\w++:)?(?:opml|outline)[\s/>]", re.I)
# A start tag is taken to run up to the next outline, since its own ">" cannot be trusted.
_OUTLINE = r"/?(?:\w++:)?outline(?![^\s/>])"
# Inside a value, "<!--" starts no comment.
_VALUE = rf'="(?>[^"<]++|<(?!{_OUTLINE}))*+"'
_TOKEN = re.compile(
    r"<(?:!--.*?(?:-->|\Z)"
    rf"|(?=(/?))(?:{_OUTLINE})((?>[^<=]++|{_VALUE}|=|<(?!{_OUTLINE}|/body|/opml|!--))*+))",
    re.I | re.S,
)
_WELL_FORMED_TAG = re.compile(
    r"""((?>\s*+[\w:.-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'>]++))*+)\s*+(/?)\s*+>"""
)
_KNOWN_ATTRIBUTE = re.compile(
    r"""(?<=[\s"'])(text|title|type|description|xmlUrl|htmlUrl|url|version|language|category)\s*+=\s*+(["'])""",
    re.I,
)
_VALUE_END = re.compile(r"""["'](?=\s*+(?:[\w:.-]++\s*+=|/?\s*+>|$))""")
_NEXT_OUTLINE = re.compile(r"<(?:\w++:)?outline\s", re.I)
_COMMENT = re.compile(r"<!--\s*+<.*?(?:-->|\Z)", re.S)  # around outlines
_FEED_URL = re.compile(r"""(?:xmlUrl|xmlurl|XMLURL|xmlURL| url)\s*+=\s*+["']\s*+([^"'\s]++)""")
_SITE_URL = re.compile(r"""(?:htmlUrl|htmlurl|HTMLURL|htmlURL)\s*+=\s*+["']\s*+([^"'\s]++)""")


@dataclass(frozen=True, slots=True)
class Outline:
    url: str  # as written: it may be anything
    title: str | None = None
    folder: tuple[str, ...] = ()  # outermost first
    site_url: str | None = None
    # For a feed of a person who is followed as a whole, in attributes that other readers ignore.
    person: str | None = None  # handle@server
    basename: str | None = None
    excluded: tuple[str, ...] = ()  # the basenames of their feeds that are left out


def read_opml(source: bytes | str) -> list[Outline]:
    """Every feed in the file, in order, repeats included. Raises ParseError when it is not OPML."""
    source = _opml_text(source)
    start_document()
    outlines = []
    folders: list[tuple[str, ...]] = [()]  # the path inside each open outline
    for token in _TOKEN.finditer(source):
        if token[1]:
            if len(folders) > 1:
                folders.pop()
        elif token[2] is not None:
            attributes, is_open = _read_tag(token[2])
            path = folders[-1]
            # `text` is what the person sees and renames; `title` is the feed's own name.
            name = line(attributes.get("text"), MAX_HEADLINE) or line(attributes.get("title"), MAX_HEADLINE)
            if url := _feed_address(attributes):
                site_url = xml_safe(attributes.get("htmlurl", "")).strip()
                person, basename = attributes.get("net:person"), attributes.get("net:feed")
                excluded = tuple(
                    attributes.get("net:except", "").split(maxsplit=_MAX_EXCLUDED)[:_MAX_EXCLUDED]
                )
                folder = path or _category(attributes)
                outlines.append(Outline(url, name, folder, site_url or None, person, basename, excluded))
            elif name and len(path) < MAX_FOLDER_DEPTH:
                path = (*path, name)
            if is_open:
                folders.append(path)
    return outlines


def read_addresses(source: bytes | str) -> list[tuple[str | None, str | None]]:
    """Each outline's feed and site address, as written. Several times faster than `read_opml`."""
    pairs = []
    for outline in _NEXT_OUTLINE.split(_COMMENT.sub("", _opml_text(source)))[1:]:
        feed, site = _FEED_URL.search(outline), _SITE_URL.search(outline)
        if feed:
            pairs.append((feed[1], site and site[1]))
    return pairs


def write_opml(title: str, outlines: Iterable[Outline]) -> bytes:
    """An OPML 2.0 file. Each folder is written once, at the position of its first feed."""
    listed, first_index = list(outlines), dict[tuple[str, ...], int]()

    def sort_key(number: int) -> list[int]:
        path = listed[number].folder
        return [*(first_index.setdefault(path[:depth], number) for depth in range(1, len(path) + 1)), number]

    return b"".join(stream_opml(title, (listed[n] for n in sorted(range(len(listed)), key=sort_key))))


def stream_opml(title: str, outlines: Iterable[Outline]) -> Iterator[bytes]:
    """An OPML 2.0 file in chunks. The outlines must already be grouped by folder."""
    head = f"  <head>\n    <title>{escape(xml_safe(title), _ATTRIBUTE_ESCAPES)}</title>\n  </head>\n  <body>"
    lines = [f'<?xml version="1.0" encoding="UTF-8"?>\n<opml version="2.0">\n{head}']
    path: tuple[str, ...] = ()
    for outline in outlines:
        if outline.folder != path:
            lines += _change_folder(path, outline.folder)
            path = outline.folder
        # OPML requires `text`, even when there is nothing to say.
        site = f" htmlUrl={_quoted(outline.site_url)}" if outline.site_url else ""
        site += _person_attributes(outline) if outline.person else ""
        name = _name_attributes(outline.title or "")
        feed = f'<outline type="rss" {name} xmlUrl={_quoted(outline.url)}{site}/>'
        lines.append(_indented(len(path), feed))
        if len(lines) >= _LINES_PER_CHUNK:
            yield "\n".join([*lines, ""]).encode()
            lines = []
    yield "\n".join([*lines, *_change_folder(path, ()), "  </body>\n</opml>\n"]).encode()


def _opml_text(source: bytes | str) -> str:
    if isinstance(source, bytes):
        refuse_binary(source, "an OPML file")
        source = decode(source)
    if not _ROOT.search(source):
        raise ParseError(wrong_type_reason(source, "an OPML file"))
    return source


def _feed_address(attributes: dict[str, str]) -> str:
    is_feed = attributes.get("type", "").lower() in ("rss", "atom", "feed")
    return xml_safe(attributes.get("xmlurl") or (attributes.get("url", "") if is_feed else "")).strip()


def _category(attributes: dict[str, str]) -> tuple[str, ...]:
    """The first folder in a `category` attribute, which flat lists write as "/News/Local,/Daily"."""
    names = attributes.get("category", "").partition(",")[0].strip(" /").split("/")[:MAX_FOLDER_DEPTH]
    return tuple(filter(None, (line(name, MAX_HEADLINE) for name in names)))


def _read_tag(source: str) -> tuple[dict[str, str], bool]:
    """An outline's attributes, and whether it stays open for children."""
    well_formed = _WELL_FORMED_TAG.match(source)
    if well_formed and not _KNOWN_ATTRIBUTE.search(source, well_formed.end()):
        return attributes_of(well_formed[1]), not well_formed[2] and not well_formed[1].endswith("/")
    # Stray quotes: each value runs up to the next attribute that OPML knows.
    parts = _KNOWN_ATTRIBUTE.split(source)[1:]
    attributes: dict[str, str] = {}
    for name, value in zip(parts[::3], parts[2::3], strict=True):
        if end := _VALUE_END.search(value):
            attributes.setdefault(name.lower(), unescape(value[: end.start()]))
    return attributes, not source.rstrip().removesuffix(">").rstrip().endswith("/")


def _person_attributes(outline: Outline) -> str:
    values = {"person": outline.person, "feed": outline.basename, "except": " ".join(outline.excluded)}
    own = "".join(f" net:{name}={_quoted(value)}" for name, value in values.items() if value)
    return f' xmlns:net="{_NAMESPACE}"{own}'


def _change_folder(old: tuple[str, ...], new: tuple[str, ...]) -> list[str]:
    """The lines that close the folders of one path and open those of the next."""
    shared = max(depth for depth in range(len(old) + 1) if old[:depth] == new[:depth])
    closed = [_indented(depth, "</outline>") for depth in reversed(range(shared, len(old)))]
    return closed + [
        _indented(depth, f"<outline {_name_attributes(new[depth])}>") for depth in range(shared, len(new))
    ]


def _indented(depth: int, tag: str) -> str:
    return "  " * (depth + 2) + tag


def _name_attributes(name: str) -> str:
    return f"text={(text := _quoted(name))} title={text}"


def _quoted(value: str) -> str:
    return f'"{escape(xml_safe(value), _ATTRIBUTE_ESCAPES)}"'
