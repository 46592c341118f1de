"""An RSS item or Atom entry. One reader serves both, since feeds mix their vocabularies freely."""

from app.parsing.namespaces import RDF
from app.parsing.raw import Media, RawEntry
from app.parsing.xml_alert import read_alert
from app.parsing.xml_document import Children, Document, Element, first_text, relation, text_of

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

# An item with no other elements than these, as most are, skips the search for the rest.
_BASIC = frozenset(
    ("title", "link", "guid", "pubdate", "description", "category", "reader:original", "reader:sharedat")
)
_ABOUT = f"{{{RDF}}}about"


def read_entry(item: Element, document: Document) -> RawEntry:
    children = document.children(item)
    basic = _BASIC.issuperset(children)
    if not basic:
        _lift_media(children, document)
    entry = RawEntry(
        titles=document.texts(children, ("title",) if basic else _TITLES, "unknown"),
        links=document.alternates(children),
        bodies=document.texts(children, ("description",) if basic else _BODIES, "html"),
        original=first_text(children, "reader:original"),
        shared_at=first_text(children, "reader:sharedat"),
    )
    for name in ("pubdate",) if basic else _DATES:
        if name in children:
            entry.dates.append(text_of(children[name][0]))
    if guid := first_text(children, "guid"):
        entry.id = guid
        if "://" in guid and _is_permalink(children["guid"][0]):
            entry.permalink = guid
    else:
        entry.id = entry.permalink = first_text(children, "atom:id") or item.get(_ABOUT)
    if not basic:
        entry.authors = _authors(children, document)
        entry.media = _media(children, document)
        entry.duration = first_text(children, "itunes:duration")
        entry.alert = read_alert(children, document)
    return entry


def _is_permalink(guid: Element) -> bool:
    return (guid.get("isPermaLink") or guid.get("ispermalink") or "").strip().lower() != "false"


def _lift_media(children: Children, document: Document) -> None:
    """Media RSS puts an element on the item, on a group or on a file, to the same effect."""
    for holder in ("media:group", "media:content"):
        for parent in tuple(children.get(holder, ())):
            for name, elements in document.children(parent).items():
                if name.startswith("media:"):
                    children.setdefault(name, []).extend(elements)


def _authors(children: Children, document: Document) -> list[str]:
    for name in _AUTHORS:
        if name in children and any(people := document.people(children[name])):
            return people
    sources = [document.children(source) for source in children.get("atom:source", ())]
    return document.people(sources[0].get("atom:author", [])) if sources else []


def _media(children: Children, document: Document) -> list[Media]:
    attached = [(e.get("url"), e) for e in children.get("enclosure", ())]
    attached += [(e.get("href"), e) for e in children.get("atom:link", ()) if relation(e) == "enclosure"]
    found = [Media(url, e.get("type"), base=document.base(e), attached=True) for url, e in attached if url]
    for name in ("media:content", "media:thumbnail", "itunes:image", "image"):
        for element in children.get(name, ()):
            url = element.get("url") or element.get("href") or element.findtext("{*}url") or element.text
            medium = element.get("medium") if name == "media:content" else "image"
            size = element.get("width"), element.get("height")
            base = document.base(element)
            if url and url.strip():
                found.append(Media(url, element.get("type"), medium, element.get("duration"), *size, base))
    return found
