"""Rewrites ill-formed XML as well-formed XML, in one pass.

lxml's own recovery drops text after an error, and feedparser knows elements only by prefix. So
references, stray characters, attributes and tags are put right here, and each namespace gets the
prefix that it has in `namespaces`.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from html import escape

from app.parsing.html_tags import attributes_of
from app.parsing.model import FeedFormat
from app.parsing.namespaces import ATOM, FOREIGN, READER, VOCABULARIES, prefix_of
from app.parsing.text import unescape, word_set, xml_safe

_MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""([^<]++)
    | <(/?)([^\W\d][\w.:-]*+)(?![^\s/>])
      ((?:[^<>=]++|=\s*+(?:"[^"<]*+(?:<[^"<]*+){0,20}+"|'[^'<]*+')?+)*+)>
    | <!\[CDATA\[(.*?)(?:\]\]>|\Z)
    | <!--.*?(?:-->|\Z) | <[?!][A-Za-z][^<>]*+>
    | (<)""",
    re.S | re.VERBOSE,
)
_NAME = re.compile(r"[a-z_][a-z0-9_.-]{0,60}")
_KEPT_ATTRIBUTES = word_set(
    "class data-src duration height href ispermalink medium mode poster rdf:about rdf:resource rel src "
    "srcset style type url width xml:base xml:lang"
)
_DECLARATIONS = "".join(
    f' xmlns:{prefix}="{names[0]}"'
    for prefix, names in (VOCABULARIES | {"reader": (READER,), FOREIGN: ("urn:other",)}).items()
    if prefix
)

_ITEMS = frozenset(("item", "entry"))
# Elements in which unescaped HTML turns up, with its unclosed `<br>` and `<p>`.
_PROSE = word_set(
    "content content:encoded copyright dc:description description itunes:subtitle itunes:summary "
    "media:description rights subtitle summary title"
)
_VOID = word_set("area br col embed hr img input link meta param source track wbr")
# HTML has none of these, so one of them shows that a text's end tag is missing.
_AFTER_PROSE = _ITEMS | {"description", "enclosure", "guid", "id", "pubdate", "published", "updated"}


@dataclass(slots=True)
class Mended:
    source: str
    truncated: bool
    # An end tag was missing outside any text, so elements may have landed inside their neighbours.
    misnested: bool


@dataclass(slots=True)
class _Open:
    written: str
    name: str
    start: int  # where in the output
    declared: list[str]
    in_prose: bool


def mend(source: str, format: FeedFormat) -> Mended:
    """Mends a document that starts at its root element."""
    writer = _Writer(format)
    for token in _TOKEN.finditer(source):
        text, closing, name, attributes, cdata, bracket = token.groups()
        if closing:
            writer.end(name.lower())
        elif name:
            writer.start(name.lower(), attributes)
        elif writer.stack and (characters := unescape(text) if text else cdata or bracket):
            writer.output.append(escape(xml_safe(characters), quote=False))
        if not writer.stack:
            break
    return writer.finish()


class _Writer:
    def __init__(self, format: FeedFormat) -> None:
        self.output: list[str] = []
        self.stack: list[_Open] = []
        self._is_atom = format == "atom"
        self._open_count: Counter[str] = Counter()
        self._scopes: defaultdict[str, list[str]] = defaultdict(list)
        self._own_namespace = ""
        self._misnested = False

    def start(self, written: str, source: str) -> None:
        if len(self.stack) >= _MAX_DEPTH and written not in _ITEMS:
            self.output.append(" ")
            return
        attributes = attributes_of(source.removesuffix("/")) if source else {}
        self._end_unfinished(written)
        declared = [key[6:] for key in attributes if key.partition(":")[0] == "xmlns"]
        for prefix in declared:
            self._scopes[prefix].append(attributes.get(f"xmlns:{prefix}", attributes.get("xmlns", "")))
        in_prose = bool(self.stack) and self.stack[-1].in_prose
        name = self._name(written, in_prose)
        pairs = [f' {k}="{escape(xml_safe(v))}"' for k, v in attributes.items() if k in _KEPT_ATTRIBUTES]
        if not self.stack:
            pairs.append(f'{_DECLARATIONS} xmlns="{ATOM}"' if self._is_atom else _DECLARATIONS)
        self.stack.append(_Open(written, name, len(self.output), declared, in_prose or name in _PROSE))
        self._open_count[written] += 1
        self.output.append(f"<{name}{''.join(pairs)}>")
        if source.endswith("/") or (in_prose and name in _VOID) or len(self.stack) > _MAX_DEPTH + 1:
            self._close()

    def end(self, written: str) -> None:
        if not self._open_count[written]:
            return
        while self.stack[-1].written != written:
            self._misnested |= not self._close().in_prose
        self._close()

    def finish(self) -> Mended:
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
        return Mended("".join(self.output), truncated, self._misnested)

    def _end_unfinished(self, written: str) -> None:
        """Supplies the end tags that the start of this element shows to be missing."""
        if not self.stack or self.stack[-1].name.startswith("cap:"):
            return
        if written in _AFTER_PROSE or (written == "link" and self.stack[-1].name == "title"):
            while self.stack[-1].in_prose:
                self._close()
        if written in _ITEMS:
            self.end(written)

    def _close(self) -> _Open:
        element = self.stack.pop()
        self._open_count[element.written] -= 1
        for prefix in element.declared:
            self._scopes[prefix].pop()
        self.output.append(f"</{element.name}>")
        return element

    def _name(self, written: str, in_prose: bool) -> str:
        prefix, _, local = written.rpartition(":")
        scope = self._scopes[prefix]
        if not _NAME.fullmatch(local):
            return f"{FOREIGN}:element"
        if not self.stack and local == "rdf":
            return "rdf:RDF"
        if not self.stack or (local == "channel" and len(self.stack) == 1 and not prefix):
            self._own_namespace = scope[-1] if scope else ""
            return local
        if not scope:
            # An undeclared prefix has its usual meaning. The protocol's is not among them.
            ours = prefix if prefix in VOCABULARIES else FOREIGN
        else:
            ours = "" if scope[-1] in (self._own_namespace, "") else prefix_of(scope[-1])
        if not ours or (ours == "atom" and self._is_atom) or (in_prose and ours == FOREIGN):
            return local
        return f"{ours}:{local}"
