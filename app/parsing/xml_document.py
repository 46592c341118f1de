"""Reading values from a feed's element tree."""

from functools import cached_property
from html import escape
from itertools import islice

from lxml import etree

from app.parsing.html_text import Markup
from app.parsing.images import IMAGE_ATTRIBUTES
from app.parsing.links import link
from app.parsing.namespaces import Names, split_tag
from app.parsing.raw import Link, Text

Element = etree._Element
Children = dict[str, list[Element]]

_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_EMBEDDED_DATA = ("application/", "audio/", "image/", "video/", "text/xml")
_MEDIA_TEXT: dict[str | None, Markup] = {"html": "html", "plain": "text"}
_ENOUGH_TEXT = 1500
_MOST_PARTS = 10_000


class Document:
    """What is the same for every element of one feed."""

    def __init__(self, names: Names, url: str, source: str) -> None:
        self.names = names
        self.has_bases = "xml:base" in source
        self._source = source
        self._url = url
        self._bases: dict[Element, str | None] = {}

    @cached_property
    def may_have_alerts(self) -> bool:
        return "emergency:cap:" in self._source

    def children(self, parent: Element) -> Children:
        names = self.names
        found: Children = {}
        for child in parent:
            name = names[child.tag]
            if name in found:
                found[name].append(child)
            else:
                found[name] = [child]
        return found

    def alternates(self, children: Children) -> list[Link]:
        """The addresses of an item's or a feed's own page, best first."""
        links = [(text_of(e) or e.get("href", ""), self.base(e)) for e in children.get("link", ())]
        if "atom:link" in children:
            pages = [e for e in children["atom:link"] if relation(e) in ("alternate", "")]
            pages.sort(key=lambda e: "html" not in e.get("type", "html"))
            links += [(e.get("href") or text_of(e), self.base(e)) for e in pages]
        if not links:
            # An Atom entry may do without a link when its content is a page elsewhere.
            pages = [e for e in children.get("atom:content", ()) if "html" in e.get("type", "html")]
            links = [(e.get("src", ""), self.base(e)) for e in pages]
        return links

    def links(self, children: Children, rel: str) -> list[Link]:
        found = (e for e in children.get("atom:link", ()) if relation(e) == rel)
        return [(e.get("href") or text_of(e), self.base(e)) for e in found]

    def people(self, elements: list[Element]) -> list[str]:
        """Names, whether given as text or as Atom's person construct."""
        return [text_of(next(e.iterfind("{*}name"), e) if len(e) else e) for e in elements]

    def base(self, element: Element | None) -> str | None:
        """The `xml:base` in force, resolved; None when the feed sets none."""
        if not self.has_bases or element is None:
            return None
        if element not in self._bases:
            outer = self.base(element.getparent())
            self._bases[element] = link(element.get(_XML_BASE), outer or self._url) or outer
        return self._bases[element]

    def texts(self, children: Children, names: tuple[str, ...], markup: Markup) -> list[Text]:
        """The values of these elements, in this order. `markup` is what RSS's are taken to be."""
        found: list[Text] = []
        for name in names:
            if name not in children:
                continue
            for element in children[name]:
                if name.startswith("atom:"):
                    found.append(self._atom_text(element))
                elif len(element):  # HTML that the publisher forgot to escape
                    found.append((_inner_html(element, escaped=False), "html", self.base(element)))
                elif text := element.text:
                    # Media RSS's text is plain unless it says otherwise, which not all who send HTML do.
                    kind = _MEDIA_TEXT.get(element.get("type"), "unknown") if name[:6] == "media:" else markup
                    found.append((text, kind, self.base(element)))
        return found

    def _atom_text(self, element: Element) -> Text:
        """An Atom text construct (RFC 4287 section 3.1), or its equal in Atom 0.3."""
        kind = element.get("type", "").lower()
        if ("html" not in kind and kind.startswith(_EMBEDDED_DATA)) or element.get("mode") == "base64":
            return "", "text", None
        if len(element):
            return _inner_html(element, escaped=True), "html", self.base(element)
        # What has no label is text by the standard, but often holds HTML all the same.
        markup: Markup = "html" if "html" in kind else "text" if kind else "unknown"
        return element.text or "", markup, self.base(element)


def relation(atom_link: Element) -> str:
    return atom_link.get("rel", "").strip().lower().rpartition("/")[2]


def first_text(children: Children, name: str) -> str | None:
    for element in children.get(name, ()):
        if text := text_of(element):
            return text
    return None


def text_of(element: Element) -> str:
    return ("".join(map(str, element.itertext())) if len(element) else element.text or "").strip()


def _inner_html(element: Element, escaped: bool) -> str:
    """As much of an element's content as a card can use: its opening, then its images.

    lxml's serialiser would write all of it, with every namespace in force declared again.
    """
    parts = ["<div>"]
    length = 0
    for event, node in etree.iterwalk(element, ("start", "end")):
        if event == "end" and node is element:
            break
        name = split_tag(node.tag)[1]
        if node is not element:
            parts.append(_start_tag(name, node) if event == "start" else f"</{name}>")
        if text := node.text if event == "start" else node.tail:
            parts.append(escape(text) if escaped or name == "code" else text)
            length += len(text.strip())
        if event == "end" and ((length > _ENOUGH_TEXT and name == "p") or len(parts) > _MOST_PARTS):
            images = islice(element.iter("{*}img", "{*}source"), _MOST_PARTS)
            parts += [_start_tag(split_tag(image.tag)[1], image) for image in images]
            break
    return "".join(parts)


def _start_tag(name: str, element: Element) -> str:
    keys = IMAGE_ATTRIBUTES if name in ("img", "source", "video") else ("class", "style")
    pairs = [f' {key}="{escape(value)}"' for key in keys if (value := element.get(key))]
    return f"<{name}{''.join(pairs)}>"
