"""Reads RSS 2.0, RSS 1.0 and Atom from well-formed XML, including Common Alerting Protocol (CAP) fields.

One reader serves both RSS items and Atom entries, since feeds mix their vocabularies freely.
"""

from copy import copy
from functools import cached_property
from itertools import pairwise

from lxml import etree

from app.parsing.model import FeedFormat, Link, Media, ParseError, RawEntry, RawFeed, Text
from app.parsing.text import Markup, as_html, unescape
from app.parsing.values import byline, link
from app.parsing.xml_tree import RDF, XML_LANG, Names, parse_tree, split_tag

Element = etree._Element
Children = dict[str, list[Element]]

_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_EMBEDDED_DATA = ("application/", "audio/", "image/", "video/", "text/xml")
_MEDIA_TEXT: dict[str | None, Markup] = {"html": "html", "plain": "text"}

_CAP_FIELDS = (
    *("identifier", "sender", "sent", "status", "msgtype", "references"),
    *("event", "severity", "urgency", "certainty", "onset", "expires", "headline", "description", "web"),
    "language",
    *("message_type", "ends"),  # not CAP's own: MeteoAlarm's name for msgType, and the event's end
)
_MAX_INFO_BLOCKS = 20

# The elements that can give a field, best first.
_TITLES = ("title", "atom:title", "dc:title", "media:title", "itunes:title")
_BODIES = (
    *("description", "atom:summary", "dc:description", "itunes:summary", "itunes:subtitle"),
    *("content:encoded", "atom:content", "media:description"),
)
_DATES = (
    *("pubdate", "atom:published", "atom:issued", "dc:date", "dcterms:issued", "dcterms:created"),
    *("atom:created", "atom:updated", "atom:modified", "dcterms:modified", "published", "updated", "date"),
)
_AUTHORS = ("dc:creator", "atom:author", "author", "itunes:author")
_RIGHTS = ("copyright", "atom:rights", "atom:copyright", "dc:rights", "media:copyright")

_BASIC = frozenset(
    ("title", "link", "guid", "pubdate", "description", "reader:original", "reader:sharedat", "net:remark")
)
_RDF_ABOUT = f"{{{RDF}}}about"


class Document:
    """One feed's shared context, with helpers that read values from its elements."""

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
        links = [(_text(e) or e.get("href", ""), self.base(e)) for e in children.get("link", ())]
        if "atom:link" in children:
            pages = [e for e in children["atom:link"] if _relation(e) in ("alternate", "")]
            pages.sort(key=lambda e: "html" not in e.get("type", "html"))
            links += [(e.get("href") or _text(e), self.base(e)) for e in pages]
        if not links:
            # An Atom entry may do without a link when its content is a page elsewhere.
            pages = [e for e in children.get("atom:content", ()) if "html" in e.get("type", "html")]
            links = [(e.get("src", ""), self.base(e)) for e in pages]
        return links

    def links(self, children: Children, rel: str) -> list[Link]:
        found = (e for e in children.get("atom:link", ()) if _relation(e) == rel)
        return [(e.get("href") or _text(e), self.base(e)) for e in found]

    def people(self, elements: list[Element]) -> list[str]:
        """Names, whether given as text or as Atom's person construct."""
        return [_text(next(e.iterfind("{*}name"), e) if len(e) else e) for e in elements]

    def base(self, element: Element | None) -> str | None:
        """The `xml:base` in force, resolved; None when the feed sets none."""
        if not self.has_bases or element is None:
            return None
        if element not in self._bases:
            outer = self.base(element.getparent())
            self._bases[element] = link(element.get(_XML_BASE), outer or self._url) or outer
        return self._bases[element]

    def texts(self, children: Children, names: tuple[str, ...], markup: Markup) -> list[Text]:
        """The values of these elements, in this order. `markup` is assumed for RSS elements."""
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
        """An Atom text construct (RFC 4287 section 3.1), or its equivalent in Atom 0.3."""
        kind = element.get("type", "").lower()
        if ("html" not in kind and kind.startswith(_EMBEDDED_DATA)) or element.get("mode") == "base64":
            return "", "text", None
        if len(element):
            return _inner_html(element), "html", self.base(element)
        # With no type it is text by the standard, but often holds HTML anyway.
        markup: Markup = "html" if "html" in kind else "text" if kind else "unknown"
        return element.text or "", markup, self.base(element)


def read_xml(source: str, format: FeedFormat, url: str) -> RawFeed | None:
    """The feed in a document that starts at its root element; None when it is not well-formed."""
    root = parse_tree(source)
    if root is None:
        return None
    channel = root if format == "atom" else _channel(root)
    # RSS has no namespace, yet publishers put it in many. Whichever the channel is in counts as none.
    names = Names({split_tag(channel.tag)[0]}, "atom" if format == "atom" else "")
    document = Document(names, url, source)
    children = document.children(channel)
    items = children.get("item") or children.get("atom:entry") or []
    if channel is not root:
        # RSS 1.0 keeps its items and image beside the channel, and so do some RSS 2.0 feeds by mistake.
        beside = document.children(root)
        for other in beside.get("channel", [])[1:]:
            items += document.children(other).get("item", [])
        items += beside.get("item", [])
        children.setdefault("image", []).extend(beside.get("image", []))
    if not items and "items" in children:
        items = document.children(children["items"][0]).get("item", [])
    return RawFeed(
        format,
        items=items,
        read=lambda item: read_entry(item, document),
        titles=document.texts(children, ("title", "atom:title", "dc:title"), "unknown"),
        descriptions=document.texts(
            children, ("description", "atom:subtitle", "atom:tagline", "itunes:summary"), "html"
        ),
        rights=document.texts(children, _RIGHTS, "html"),
        links=document.alternates(children),
        icons=_icons(children, document),
        authors=document.people(children.get("atom:author", [])) if format == "atom" else [],
        dates=[_text(children[name][0]) for name in (*_DATES, "lastbuilddate") if name in children],
        next_page=document.links(children, "next"),
        moved_to=_first_text(children, "itunes:new-feed-url"),
        language=_first_text(children, "language")
        or _first_text(children, "dc:language")
        or root.get(XML_LANG),
        ttl=_first_text(children, "ttl"),
        skip_hours=[_text(hour) for hours in children.get("skiphours", ()) for hour in hours],
        skip_days=[_text(day) for days in children.get("skipdays", ()) for day in days],
    )


def read_entry(item: Element, document: Document) -> RawEntry:
    return _basic_entry(item, document) or _any_entry(item, document)


def _channel(root: Element) -> Element:
    names = Names({split_tag(root.tag)[0]}, "")
    channels = [child for child in root if child.tag.lower().endswith("channel")]
    if channels:
        return next((channel for channel in channels if names[channel.tag] == "channel"), channels[0])
    if any(names[child.tag] == "item" for child in root) and split_tag(root.tag)[0] != RDF:
        return root
    is_rss = split_tag(root.tag)[1] == "rss"
    raise ParseError("it is RSS with no channel in it" if is_rss else "it is RDF data, not a feed")


def _icons(children: Children, document: Document) -> list[Link]:
    """Square icons come before logos, which are often banners."""
    links = [e for e in children.get("atom:link", ()) if _relation(e).endswith("icon")]
    names = ("atom:icon", "webfeeds:icon", "itunes:image", "image", "atom:logo", "media:thumbnail")
    elements = [*(e for name in names for e in children.get(name, ())), *links]
    return [(_image_url(element), document.base(element)) for element in elements]


def _image_url(image: Element) -> str:
    attribute = image.get("href") or image.get("url") or image.get(f"{{{RDF}}}resource")
    return image.findtext("{*}url") or attribute or image.text or ""


def _basic_entry(item: Element, document: Document) -> RawEntry | None:
    """The crawl's fast path, for an item with only RSS's basic elements, each given once. Otherwise None."""
    names = document.names
    texts: dict[str, str] = {}
    categories, media = [], []
    for child in item:
        name = names[child.tag]
        if name in _BASIC and name not in texts and not len(child):
            texts[name] = child.text or ""
        elif name == "category":
            categories.append(child.text or "")
        elif name == "media:thumbnail" and len(child.attrib) == 1 and (image := child.get("url", "").strip()):
            media.append(Media(image, medium="image"))
        else:
            return None
    get = texts.get
    address, guid = get("link", ""), get("guid", "").strip()
    if not address.startswith("http") or not guid or document.has_bases:
        return None
    return RawEntry(
        guid,
        titles=((get("title", ""), "unknown", None),),
        links=((address, None),),
        permalink=guid if guid != address and guid.startswith("http") and _has_permalink(item) else None,
        categories=categories,
        media=media,
        bodies=((get("description", ""), "html", None),),
        dates=(get("pubdate", ""),),
        original=get("reader:original", "").strip(),
        shared_at=get("reader:sharedat"),
        remark=get("net:remark"),
    )


def _any_entry(item: Element, document: Document) -> RawEntry:
    children = document.children(item)
    _lift_media(children, document)
    guid = _first_text(children, "guid")
    entry_id = guid or _first_text(children, "atom:id") or item.get(_RDF_ABOUT)
    return RawEntry(
        entry_id,
        titles=document.texts(children, _TITLES, "unknown"),
        links=document.alternates(children),
        permalink=None if guid and not _is_permalink(children["guid"][0]) else entry_id,
        player=children["media:player"][0].get("url") if "media:player" in children else None,
        via=document.links(children, "via") if "atom:link" in children else (),
        related=document.links(children, "related") if "atom:link" in children else (),
        feed_urls=_feed_urls(children) if "source" in children or "atom:source" in children else (),
        categories=[
            each.get("label") or each.get("term") or each.text or ""
            for each in children.get("category") or children.get("atom:category", [])
        ],
        bodies=document.texts(children, _BODIES, "html"),
        dates=[_text(children[name][0]) for name in _DATES if name in children],
        updated=_first_text(children, "atom:updated") if entry_id else None,
        rights=() if children.keys().isdisjoint(_RIGHTS) else document.texts(children, _RIGHTS, "html"),
        authors=_authors(children, document),
        media=_media(children, document),
        duration=_first_text(children, "itunes:duration"),
        alert=_read_alert(children, document) if document.may_have_alerts else (),
        documents=_xml_links(children, document) if document.may_have_alerts else (),
        language=_first_text(children, "dc:language") or item.get(XML_LANG),
        original=_first_text(children, "reader:original"),
        shared_at=_first_text(children, "reader:sharedat"),
        remark=_first_text(children, "net:remark"),
    )


def _feed_urls(children: Children) -> list[str]:
    links = (link for source in children.get("atom:source", ()) for link in source.iterfind("{*}link"))
    urls = [link.get("href") for link in links if _relation(link) == "self"]
    return list(filter(None, [*urls, *(source.get("url") for source in children.get("source", ()))]))


def _xml_links(children: Children, document: Document) -> list[Link]:
    typed = [(e, e.get("type", "")) for e in children.get("atom:link", ())]
    return [
        (e.get("href", ""), document.base(e)) for e, kind in typed if "xml" in kind and "html" not in kind
    ]


def _has_permalink(item: Element) -> bool:
    return any(map(_is_permalink, item.iterfind("{*}guid")))


def _is_permalink(guid: Element) -> bool:
    return (guid.get("isPermaLink") or guid.get("ispermalink") or "").strip().lower() != "false"


def _lift_media(children: Children, document: Document) -> None:
    """Add nested Media RSS elements to `children`. They mean the same on an item, a group or a file."""
    for holder in ("media:group", "media:content"):
        for parent in tuple(children.get(holder, ())):
            inside = document.children(parent)
            if holder == "media:content" and "description" in children:
                # It names one of a post's files, such as the author's portrait, rather than the post.
                inside.pop("media:title", None)
            for name, elements in inside.items():
                if name.startswith("media:"):
                    children.setdefault(name, []).extend(elements)


def _authors(children: Children, document: Document) -> list[str]:
    for name in _AUTHORS:
        people = document.people(children[name]) if name in children else []
        # RSS's own element is often an email address and no more.
        if byline(people) if name == "author" and people else any(people):
            return people
    sources = [document.children(source) for source in children.get("atom:source", ())]
    return document.people(sources[0].get("atom:author", [])) if sources else []


def _media(children: Children, document: Document) -> list[Media]:
    attached = [(e.get("url"), e) for e in children.get("enclosure", ())]
    attached += [(e.get("href"), e) for e in children.get("atom:link", ()) if _relation(e) == "enclosure"]
    found = [Media(url, e.get("type"), base=document.base(e), attached=True) for url, e in attached if url]
    for name in ("media:content", "media:thumbnail", "itunes:image", "image"):
        for element in children.get(name, ()):
            url = element.get("url") or element.get("href") or element.findtext("{*}url") or element.text
            medium = element.get("medium") if name == "media:content" else "image"
            size = element.get("width"), element.get("height")
            base = document.base(element)
            if url and url.strip():
                found.append(Media(url, element.get("type"), medium, element.get("duration"), *size, base))
                found[-1].is_default = "true" in (element.get("isDefault"), element.get("isdefault"))
    return sorted(found, key=lambda media: not media.is_default) if len(found) > 1 else found


def _read_alert(entry: Children, document: Document) -> list[dict[str, str]]:
    """The CAP fields of each `info` block, merged with the alert's fields outside the blocks.

    They may be on the entry itself or in an alert that it embeds.
    """
    holders = [entry]
    for content in entry.get("atom:content", ())[:1]:
        if len(content):
            holders.append(document.children(content))
    holders += [document.children(holder["cap:alert"][0]) for holder in holders if "cap:alert" in holder]
    outside: dict[str, str] = {}
    for holder in holders:
        outside = _cap_fields(holder, document) | outside
    infos = [info for holder in holders for info in holder.get("cap:info", ())][:_MAX_INFO_BLOCKS]
    blocks = [outside | _cap_fields(document.children(info), document) for info in infos] or [outside]
    return [block for block in blocks if block]


def _cap_fields(holder: Children, document: Document) -> dict[str, str]:
    if "cap:" not in "".join(holder):
        return {}
    found = {field: text for field in _CAP_FIELDS if (text := _first_text(holder, f"cap:{field}"))}
    # The US, Norwegian and Czech weather services give the event's end as a parameter.
    for parameter in holder.get("cap:parameter", ()):
        for name, value in pairwise(map(_text, parameter)):
            if name.lower() == "eventendingtime" and value:
                found["ends"] = value
    places = [holder, *map(document.children, holder.get("cap:area", ()))]
    areas = [_text(area) for place in places for area in place.get("cap:areadesc", ())]
    if any(areas):
        found["areadesc"] = "; ".join(dict.fromkeys(filter(None, areas)))
    shapes = (
        each for place in places for name in ("cap:polygon", "cap:circle") for each in place.get(name, ())
    )
    if outline := " ".join(map(_text, shapes)).strip():
        found["shapes"] = outline
    return found


def _relation(atom_link: Element) -> str:
    return atom_link.get("rel", "").strip().lower().rpartition("/")[2]


def _first_text(children: Children, name: str) -> str | None:
    for element in children.get(name, ()):
        if text := _text(element):
            return text
    return None


def _text(element: Element) -> str:
    return ("".join(map(str, element.itertext())) if len(element) else element.text or "").strip()


def _inner_html(element: Element) -> str:
    """An element's content as HTML.

    It serialises a copy, since lxml would declare again every namespace in force around the original.
    """
    html = etree.tostring(copy(element), encoding="unicode", with_tail=False)
    # Drop the element's own tags, since "<title>" would hide the content, and any XHTML prefix.
    inside = html.partition(">")[2].rpartition("<")[0]
    if prefix := element[0].prefix:
        inside = inside.replace(f"<{prefix}:", "<").replace(f"</{prefix}:", "</")
    return f"<p>{inside}"
