"""A raw entry, from any format, becomes a card."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from app.parsing.alerts import make_alert, severity_rank
from app.parsing.dates import parse_date
from app.parsing.excerpts import excerpt_of, headline_from
from app.parsing.html_text import as_html, plain_text
from app.parsing.images import declared_image, inline_image, is_image
from app.parsing.links import link
from app.parsing.model import MAX_HEADLINE, MAX_RIGHTS, Card, Enclosure
from app.parsing.raw import Link, Media, RawEntry, Text
from app.parsing.text import clip
from app.parsing.values import byline, language_tag, media_type, seconds
from app.protocol.article_key import key_of
from app.protocol.urls import publisher_of, web_url

_CAP_FILE = re.compile(r"\.(?:cap|xml)(?:[?#]|$)", re.I)
_PLAYABLE = ("audio", "video")
_PLAYABLE_FILE = re.compile(r"\.(?:mp[34]|m4[av]|og[agv]|opus|webm)(?:[?#]|$)", re.I)
_HIDING_TAG = re.compile("<(?:!--|script|SCRIPT|textarea)")
_IMAGE_TAG = re.compile("<(?:img|video|picture|IMG|Img)")


@dataclass(frozen=True, slots=True)
class Source:
    """What a card takes from its feed."""

    url: str
    site_url: str | None
    author: str | None
    language: str | None = None


def make_card(entry: RawEntry, source: Source) -> Card | None:
    """The card, with the publisher's id or an empty one; None for an entry with nothing in it."""
    url = first_link(entry.links, source.url) or link(entry.permalink) or link(entry.player, source.url)
    title = first_line(entry.titles, MAX_HEADLINE) or ""
    card = Card(entry.id or "", title, url, excerpt_of(entry.bodies, title))
    for date in entry.dates:
        if moment := parse_date(date):
            card.published_at = moment
            break
    card.author = (byline(entry.authors) if entry.authors else None) or source.author
    card.language = (entry.language and language_tag(entry.language)) or source.language
    card.rights = first_line(entry.rights, MAX_RIGHTS) if entry.rights else None
    is_large = False
    if entry.media:
        card.image_url, is_large = declared_image(entry.media, source.url)
        card.enclosure = _enclosure(entry, source.url)
    if not is_large:
        card.image_url = _article_image(entry.bodies, url, source) or card.image_url
    if entry.alert:
        _add_alert(card, entry, source)
    # Taken exactly as written, with no mending, so that its key is the one its own server gives it.
    card.article_url = web_url(entry.original) if entry.original else card.url
    if card.article_url:
        card.article_key = key_of(card.article_url)
    card.shared_at = parse_date(entry.shared_at)
    card.categories = tuple(entry.categories)
    card.title = card.title or _stand_in_title(card)
    if card.excerpt == card.title:
        card.excerpt = None
    # Somewhere for a listener to go. It is not the episode's own page, so the card gets no key from it.
    if card.enclosure and not card.url and any(map(_is_playable, entry.media)):
        card.url = source.site_url
    return card if card.title else None


def first_link(links: Sequence[Link], feed_url: str) -> str | None:
    for text, base in links:
        if url := link(text, base or feed_url):
            return url
    return None


def first_line(texts: Sequence[Text], limit: int) -> str | None:
    for value, markup, _ in texts:
        if text := plain_text(value, markup, limit):
            return text
    return None


def _stand_in_title(card: Card) -> str:
    if card.excerpt:
        return headline_from(card.excerpt)
    if card.alert and card.alert.event:
        return card.alert.event
    address = card.article_url or card.url or (card.enclosure and card.enclosure.url)
    if address:
        return clip(address.partition("//")[2].removeprefix("www.").rstrip("/"), MAX_HEADLINE)
    return "Untitled" if card.image_url or card.published_at or card.id else ""


def _article_image(bodies: Sequence[Text], url: str | None, source: Source) -> str | None:
    for value, markup, base in bodies:
        html = value if "<" in value else as_html(value, markup) or ""
        if (first := _IMAGE_TAG.search(html)) and as_html(html, markup):
            # What comes before it matters only if that may hide it.
            start = 0 if _HIDING_TAG.search(html, 0, first.start()) else first.start()
            if image := inline_image(html[start:], base or _page(url, source), source.url):
                return image
    return None


def _page(url: str | None, source: Source) -> str:
    """What an article's relative addresses are relative to: its own page, unless it links elsewhere."""
    home = source.site_url or source.url
    return url if url and publisher_of(url) in (publisher_of(home), publisher_of(source.url)) else home


def _enclosure(entry: RawEntry, feed_url: str) -> Enclosure | None:
    files = [media for media in entry.media if _is_playable(media)]
    files += [media for media in entry.media if media.attached and not is_image(media)]
    for file in files:
        if url := link(file.url, file.base or feed_url):
            lengths = map(seconds, (entry.duration, *(media.duration for media in files)))
            return Enclosure(url, media_type(file.type), next(filter(None, lengths), None))
    return None


def _is_playable(media: Media) -> bool:
    kind = (media.type or media.medium or "").strip().lower()
    return kind.startswith(_PLAYABLE) if kind else _PLAYABLE_FILE.search(media.url) is not None


def _add_alert(card: Card, entry: RawEntry, source: Source) -> None:
    """An alert's own words fill whatever its entry leaves out."""
    # Equally severe blocks are translations, of which the first is the publisher's own choice.
    blocks = sorted(entry.alert, key=lambda block: -severity_rank(block.get("severity")))
    fields, card.alert = blocks[0], make_alert(blocks)
    card.title = card.title or plain_text(fields.get("headline", ""), "unknown", MAX_HEADLINE)
    card.excerpt = card.excerpt or excerpt_of([(fields.get("description", ""), "unknown", None)], card.title)
    card.published_at = card.published_at or parse_date(fields.get("sent"))
    offered = [
        link(text, base or source.url) for text, base in entry.links if (text, base) not in entry.documents
    ]
    offered += [None if entry.links else card.url, link(fields.get("web"))]
    card.url = next((url for url in offered if url and not _CAP_FILE.search(url)), card.url or offered[-1])
