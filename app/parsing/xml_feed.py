"""RSS, RSS 1.0 and Atom, from a well-formed document."""

from app.parsing.model import FeedFormat, ParseError
from app.parsing.namespaces import RDF, XML_LANG, Names, split_tag
from app.parsing.raw import Link, RawFeed
from app.parsing.xml_document import Children, Document, Element, first_text, relation, text_of
from app.parsing.xml_entry import RIGHTS, read_entry
from app.parsing.xml_tree import parse_tree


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
        rights=document.texts(children, RIGHTS, "html"),
        links=document.alternates(children),
        icons=_icons(children, document),
        authors=document.people(children.get("atom:author", [])) if format == "atom" else [],
        next_page=document.links(children, "next"),
        moved_to=first_text(children, "itunes:new-feed-url"),
        language=first_text(children, "language")
        or first_text(children, "dc:language")
        or root.get(XML_LANG),
        ttl=first_text(children, "ttl"),
        skip_hours=[text_of(hour) for hours in children.get("skiphours", ()) for hour in hours],
        skip_days=[text_of(day) for days in children.get("skipdays", ()) for day in days],
    )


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
    links = [e for e in children.get("atom:link", ()) if relation(e).endswith("icon")]
    names = ("atom:icon", "webfeeds:icon", "itunes:image", "image", "atom:logo", "media:thumbnail")
    elements = [*(e for name in names for e in children.get(name, ())), *links]
    return [(_address(element), document.base(element)) for element in elements]


def _address(image: Element) -> str:
    attribute = image.get("href") or image.get("url") or image.get(f"{{{RDF}}}resource")
    return image.findtext("{*}url") or attribute or image.text or ""
