"""OPML subscription lists, in and out.

Readers export so much that is not well-formed (bare ampersands, quotes and HTML inside attributes)
that the outlines are scanned for rather than parsed as XML.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from lxml import etree

from app.parsing.decoding import decode
from app.parsing.html_tags import attributes_of
from app.parsing.html_text import COMMENT
from app.parsing.model import MAX_HEADLINE, ParseError
from app.parsing.sniffing import not_wanted, refuse_binary
from app.parsing.text import line, unescape, xml_safe

MAX_FOLDER_DEPTH = 20

_ROOT = re.compile(r"<(?:\w++:)?(?:opml|outline)[\s/>]", re.I)
# A start tag is taken to run up to the next outline, since its own ">" cannot be trusted.
_OUTLINE = r"/?(?:\w++:)?outline(?![^\s/>])"
# Inside a value, "<!--" starts no comment.
_VALUE = rf'="(?>[^"<]++|<(?!{_OUTLINE}))*+"'
_TOKEN = re.compile(
    rf"<(?:{COMMENT}|(?=(/?))(?:{_OUTLINE})((?>[^<=]++|{_VALUE}|=|<(?!{_OUTLINE}|/body|/opml|!--))*+))", re.I
)
_SOUND_TAG = re.compile(r"""((?>\s*+[\w:.-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s"'>]++))*+)\s*+(/?)\s*+>""")
_KNOWN_ATTRIBUTE = re.compile(
    r"""(?<=[\s"'])(text|title|type|description|xmlUrl|htmlUrl|url|version|language|category)\s*+=\s*+(["'])""",
    re.I,
)
_VALUE_END = re.compile(r"""["'](?=\s*+(?:[\w:.-]++\s*+=|/?\s*+>|$))""")


@dataclass(frozen=True, slots=True)
class Outline:
    url: str  # as written: it may be anything
    title: str | None = None
    folder: tuple[str, ...] = ()  # outermost first
    site_url: str | None = None


def read_opml(source: bytes | str) -> list[Outline]:
    """Every feed in the file, in order, repeats included. Raises ParseError when it is no OPML."""
    if isinstance(source, bytes):
        refuse_binary(source, "an OPML file")
        source = decode(source)
    if not _ROOT.search(source):
        raise ParseError(not_wanted(source, "an OPML file"))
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
                outlines.append(Outline(url, name, path, site_url or None))
            elif name and len(path) < MAX_FOLDER_DEPTH:
                path = (*path, name)
            if is_open:
                folders.append(path)
    return outlines


def _feed_address(attributes: dict[str, str]) -> str:
    is_feed = attributes.get("type", "").lower() in ("rss", "atom", "feed")
    return xml_safe(attributes.get("xmlurl") or (attributes.get("url", "") if is_feed else "")).strip()


def _read_tag(source: str) -> tuple[dict[str, str], bool]:
    """An outline's attributes, and whether it stays open for children."""
    sound = _SOUND_TAG.match(source)
    if sound and not _KNOWN_ATTRIBUTE.search(source, sound.end()):
        return attributes_of(sound[1]), not sound[2] and not sound[1].endswith("/")
    # Stray quotes: each value runs up to the next attribute that OPML knows.
    parts = _KNOWN_ATTRIBUTE.split(source)[1:]
    attributes: dict[str, str] = {}
    for name, value in zip(parts[::3], parts[2::3], strict=True):
        if end := _VALUE_END.search(value):
            attributes.setdefault(name.lower(), unescape(value[: end.start()]))
    return attributes, not source.rstrip().removesuffix(">").rstrip().endswith("/")


def write_opml(title: str, outlines: Iterable[Outline]) -> bytes:
    """OPML 2.0. A folder stands where its first feed does, and holds all of its feeds."""
    root = etree.Element("opml", version="2.0")
    etree.SubElement(etree.SubElement(root, "head"), "title").text = xml_safe(title)
    folders: dict[tuple[str, ...], etree._Element] = {(): etree.SubElement(root, "body")}
    for outline in outlines:
        path = outline.folder
        for depth, name in enumerate(path):
            if path[: depth + 1] not in folders:
                folders[path[: depth + 1]] = _add(folders[path[:depth]], text=name, title=name)
        # OPML requires `text`, even when there is nothing to say.
        name = outline.title or ""
        feed = _add(folders[path], type="rss", text=name, title=name, xmlUrl=outline.url)
        if outline.site_url:
            feed.set("htmlUrl", xml_safe(outline.site_url))
    return etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True)


def _add(parent: etree._Element, **attributes: str) -> etree._Element:
    return etree.SubElement(parent, "outline", {key: xml_safe(value) for key, value in attributes.items()})
