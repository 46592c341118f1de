"""Rewrites ill-formed XML as well-formed XML, in one pass.

lxml's own recovery drops text after an error, and feedparser knows elements only by prefix. So tags are
balanced here, and each namespace gets its prefix from `xml_tree.VOCABULARIES`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import islice

from app.parsing.images import IMAGE_ATTRIBUTES
from app.parsing.model import FeedFormat
from app.parsing.text import unescape, word_set, xml_safe
from app.parsing.xml_tree import ATOM, FOREIGN, READER, VOCABULARIES, prefix_of
from app.protocol.urls import MAX_URL_LENGTH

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

_MAX_DEPTH = 100
# Several times what a real feed of the largest size has. Past it, the document counts as cut off.
_MAX_TOKENS = 400_000
_NAME = re.compile(r"[a-z_][a-z0-9_.-]{0,60}")
_KEPT_ATTRIBUTES = word_set(
    "duration href isdefault ispermalink label medium mode rdf:about rdf:resource rel term type url xml:base "
    "xml:lang"
).union(IMAGE_ATTRIBUTES)
_DECLARATIONS = "".join(
    f' xmlns:{prefix}="{names[0]}"'
    for prefix, names in (VOCABULARIES | {"reader": (READER,), FOREIGN: ("urn:other",)}).items()
    if prefix
)

_ITEMS = word_set("item entry")
_CONTAINERS = _ITEMS | word_set("channel items")
# Elements in which unescaped HTML turns up, with its unclosed `<br>` and `<p>`.
_PROSE = word_set(
    "atom:content atom:summary content content:encoded copyright dc:description description itunes:subtitle "
    "itunes:summary media:description rights subtitle summary title"
)
_VOID = word_set("area br col embed hr img input link meta param source track wbr")
# HTML has none of these, so one of them shows that the end tag of some prose is missing.
_AFTER_PROSE = _ITEMS | word_set(
    "content:encoded description enclosure guid id pubdate published reader:original reader:sharedat updated"
)
# These hold no fields, so any field that starts in one shows that its end tag is missing.
_LEAVES = word_set(
    "atom:link category cloud dc:creator dc:date enclosure guid id itunes:duration itunes:image link "
    "media:thumbnail pubdate published reader:original reader:sharedat title updated"
)
_FIELDS = _LEAVES | _PROSE | word_set("author media:content")
# What an author, an image and the like hold. Any other child of one that was never closed lies outside it.
_PARTS = word_set("atom:email atom:name atom:uri day email height hour name uri url width")


@dataclass(slots=True)
class _Tag:
    name: str  # as written, but in lower case
    attributes: dict[str, str]
    opens: bool
    closes: bool


@dataclass(slots=True)
class _OpenElement:
    """An element whose end tag has not been written yet."""

    written: str
    name: str
    start: int  # its index in the output
    declared: list[str]
    in_prose: bool
    first_misplaced: int | None = None  # where its first child that is not among _PARTS starts


def repair(source: str, format: FeedFormat) -> tuple[str, bool]:
    """Well-formed XML from the root element to its end, and whether the document was cut off."""
    writer = _Writer(format)
    for token in islice(_tokens(source), _MAX_TOKENS):
        if isinstance(token, str):
            if writer.stack:
                writer.output.append(escape(token, quote=False))
        elif token.opens:
            writer.start(token)
        else:
            writer.end(token.name)
        if not writer.stack:
            break
    return writer.finish()


def attributes_of(source: str) -> dict[str, str]:
    """Unescaped values by lower-case name. The first of a name counts, as in browsers."""
    found = reversed(_ATTRIBUTE.findall(source))
    return {name.lower(): unescape(double or single or bare) for name, double, single, bare in found}


def _tokens(source: str) -> Iterator[_Tag | str]:
    """Split XML into tags and unescaped text, however ill-formed it is.

    A stray "<" or "&" counts as text. Comments and declarations are dropped.
    """
    for token in _TOKEN.finditer(source):
        text, slash, name, attributes, cdata, never_closed, bracket = token.groups()
        if never_closed:
            # In a document that was not cut off, a script has clipped one value, and more items follow.
            if _ROOT_END.search(source, token.end()):
                yield from _tokens(source[token.end() :].replace(never_closed, ""))
            return
        if name:
            found = attributes_of(attributes.removesuffix("/")) if attributes else {}
            yield _Tag(name.lower(), found, not slash, bool(slash) or attributes.endswith("/"))
        elif characters := unescape(text) if text else cdata or bracket:
            yield xml_safe(characters)


class _Writer:
    """Writes balanced XML from a stream of tags."""

    def __init__(self, format: FeedFormat) -> None:
        self.output: list[str] = []
        self.stack: list[_OpenElement] = []
        self._is_atom = format == "atom"
        self._open_count: Counter[str] = Counter()
        # For each prefix as written, our prefixes for the namespaces that it has been bound to.
        self._scopes: defaultdict[str, list[str]] = defaultdict(list)
        self._own_namespaces = {""}

    def start(self, tag: _Tag) -> None:
        bindings = self._bindings(tag)
        name = self._name(tag.name, bindings)
        self._end_unfinished(name)
        if len(self.stack) >= _MAX_DEPTH:
            return
        for prefix, ours in bindings.items():
            self._scopes[prefix].append(ours)
        in_prose = bool(self.stack) and self.stack[-1].in_prose
        if in_prose:
            name = name.removeprefix(f"{FOREIGN}:")
        pairs = [
            f' {key}="{escape(xml_safe(value))}"'
            for key, value in tag.attributes.items()
            if key in _KEPT_ATTRIBUTES and len(value) <= 2 * MAX_URL_LENGTH
        ]
        if not self.stack:
            pairs.append(f'{_DECLARATIONS} xmlns="{ATOM}"' if self._is_atom else _DECLARATIONS)
        elif name not in _PARTS:
            self.stack[-1].first_misplaced = self.stack[-1].first_misplaced or len(self.output)
        self.stack.append(
            _OpenElement(tag.name, name, len(self.output), list(bindings), in_prose or name in _PROSE)
        )
        self._open_count[tag.name] += 1
        self.output.append(f"<{name}{''.join(pairs)}>")
        if tag.closes or (in_prose and name in _VOID):
            self._close()

    def end(self, written: str) -> None:
        if self._open_count[written]:
            while self.stack[-1].written != written:
                self._force_close()
            self._close()

    def finish(self) -> tuple[str, bool]:
        """The output, and whether it was cut off. An item or field that was cut off is dropped."""
        truncated = bool(self.stack)
        unfinished = next((element for element in self.stack if element.name in _ITEMS), None)
        if unfinished is None and len(self.stack) > 1 and self.stack[-1].name != "channel":
            unfinished = self.stack[-1]
        if unfinished is not None:
            while self._close() is not unfinished:
                pass
            del self.output[unfinished.start :]
        while self.stack:
            self._close()
        return "".join(self.output), truncated

    def _end_unfinished(self, name: str) -> None:
        """Supply the end tags that the start of this element shows to be missing."""
        if name in _AFTER_PROSE:
            while len(self.stack) > 1 and self.stack[-1].in_prose:
                self._close()
        if name in _FIELDS and len(self.stack) > 1 and self.stack[-1].name in _LEAVES:
            self._close()
        if name in _ITEMS:
            while len(self.stack) > 1 and self.stack[-1].name not in ("channel", "items"):
                self._force_close()

    def _force_close(self) -> None:
        """Close an element whose end tag is missing, before any fields that landed inside it."""
        element = self._close()
        if element.first_misplaced and not (element.in_prose or element.name in _CONTAINERS):
            end_tag = self.output.pop()
            self.output[element.first_misplaced] = end_tag + self.output[element.first_misplaced]

    def _close(self) -> _OpenElement:
        element = self.stack.pop()
        self._open_count[element.written] -= 1
        for prefix in element.declared:
            self._scopes[prefix].pop()
        self.output.append(f"</{element.name}>")
        return element

    def _bindings(self, tag: _Tag) -> dict[str, str]:
        declared = {key[6:]: value for key, value in tag.attributes.items() if key[:6] in ("xmlns", "xmlns:")}
        if not self.stack or (len(self.stack) == 1 and tag.name == "channel"):
            prefix, _, local = tag.name.rpartition(":")
            if local != "rdf" and prefix in declared:
                self._own_namespaces.add(declared[prefix])
        return {
            prefix: "" if namespace in self._own_namespaces else prefix_of(namespace)
            for prefix, namespace in declared.items()
        }

    def _name(self, written: str, bindings: dict[str, str]) -> str:
        prefix, _, local = written.rpartition(":")
        if not _NAME.fullmatch(local):
            return f"{FOREIGN}:element"
        if not self.stack:
            return "rdf:RDF" if local == "rdf" else local
        if written == "channel":
            return written
        if prefix in bindings:
            ours = bindings[prefix]
        elif scope := self._scopes[prefix]:
            ours = scope[-1]
        else:
            # An undeclared prefix has its usual meaning. The protocol's is not among them.
            ours = prefix if prefix in VOCABULARIES else FOREIGN
        return local if not ours or (ours == "atom" and self._is_atom) else f"{ours}:{local}"
