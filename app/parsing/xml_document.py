"""Reading values from a feed's element tree."""

from copy import copy
from functools import cached_property

from lxml import etree

from app.parsing.html_text import Markup, as_html
from app.parsing.links import link
from app.parsing.namespaces import Names
from app.parsing.raw import Link, Text
from app.parsing.text import unescape

Element = etree._Element
Children = dict[str, list[Element]]

_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_EMBEDDED_DATA = ("application/", "audio/", "image/", "video/", "text/xml")
_MEDIA_TEXT: dict[str | None, Markup] = {"html": "html", "plain": "text"}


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
                elif len(element):  # HTML that the publisher forgot to escape, or escaped in part
                    html = _inner_html(element)
                    html = unescape(html) if as_html(element.text or "", "unknown") else html
                    found.append((html, "html", self.base(element)))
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
            return _inner_html(element), "html", self.base(element)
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


def _inner_html(element: Element) -> str:
    """From a copy, since lxml would declare again every namespace that is in force around the original."""
    html = etree.tostring(copy(element), encoding="unicode", with_tail=False)
    # Its own tags go, as a "<title>" would hide what it holds; and so does the prefix that XHTML may have.
    inside = html.partition(">")[2].rpartition("<")[0]
    if prefix := element[0].prefix:
        inside = inside.replace(f"<{prefix}:", "<").replace(f"</{prefix}:", "</")
    return f"<p>{inside}"
