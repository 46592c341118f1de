"""An RSS item or Atom entry. One reader serves both, since feeds mix their vocabularies freely."""

from app.parsing.namespaces import RDF, XML_LANG
from app.parsing.raw import Link, Media, RawEntry
from app.parsing.values import byline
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
RIGHTS = ("copyright", "atom:rights", "atom:copyright", "dc:rights", "media:copyright")

_BASIC = frozenset(("title", "link", "guid", "pubdate", "description", "reader:original", "reader:sharedat"))
_ABOUT = f"{{{RDF}}}about"


def read_entry(item: Element, document: Document) -> RawEntry:
    return _basic_entry(item, document) or _any_entry(item, document)


def _basic_entry(item: Element, document: Document) -> RawEntry | None:
    """The crawl's inner loop: an item of RSS's basic elements, each given once. None for any other."""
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
        categories=categories,
        media=media,
        bodies=((get("description", ""), "html", None),),
        dates=(get("pubdate", ""),),
        original=get("reader:original", "").strip(),
        shared_at=get("reader:sharedat"),
    )


def _any_entry(item: Element, document: Document) -> RawEntry:
    children = document.children(item)
    _lift_media(children, document)
    guid = first_text(children, "guid")
    entry_id = guid or first_text(children, "atom:id") or item.get(_ABOUT)
    return RawEntry(
        entry_id,
        titles=document.texts(children, _TITLES, "unknown"),
        links=document.alternates(children),
        permalink=None if guid and not _is_permalink(children["guid"][0]) else entry_id,
        player=children["media:player"][0].get("url") if "media:player" in children else None,
        via=document.links(children, "via") if "atom:link" in children else (),
        feed_urls=_feed_urls(children) if "source" in children or "atom:source" in children else (),
        categories=[
            each.get("label") or each.get("term") or each.text or ""
            for each in children.get("category") or children.get("atom:category", [])
        ],
        bodies=document.texts(children, _BODIES, "html"),
        dates=[text_of(children[name][0]) for name in _DATES if name in children],
        updated=first_text(children, "atom:updated") if entry_id else None,
        rights=() if children.keys().isdisjoint(RIGHTS) else document.texts(children, RIGHTS, "html"),
        authors=_authors(children, document),
        media=_media(children, document),
        duration=first_text(children, "itunes:duration"),
        alert=read_alert(children, document) if document.may_have_alerts else (),
        documents=_documents(children, document) if document.may_have_alerts else (),
        language=first_text(children, "dc:language") or item.get(XML_LANG),
        original=first_text(children, "reader:original"),
        shared_at=first_text(children, "reader:sharedat"),
    )


def _feed_urls(children: Children) -> list[str]:
    links = (link for source in children.get("atom:source", ()) for link in source.iterfind("{*}link"))
    urls = [link.get("href") for link in links if relation(link) == "self"]
    return list(filter(None, [*urls, *(source.get("url") for source in children.get("source", ()))]))


def _documents(children: Children, document: Document) -> list[Link]:
    typed = [(e, e.get("type", "")) for e in children.get("atom:link", ())]
    return [
        (e.get("href", ""), document.base(e)) for e, kind in typed if "xml" in kind and "html" not in kind
    ]


def _is_permalink(guid: Element) -> bool:
    return (guid.get("isPermaLink") or guid.get("ispermalink") or "").strip().lower() != "false"


def _lift_media(children: Children, document: Document) -> None:
    """Media RSS puts an element on the item, on a group or on a file, to the same effect."""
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
                found[-1].is_default = "true" in (element.get("isDefault"), element.get("isdefault"))
    return sorted(found, key=lambda media: not media.is_default) if len(found) > 1 else found
