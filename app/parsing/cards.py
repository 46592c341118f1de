"""Turns a raw feed of any format into a feed of cards: titles, excerpts, images, enclosures and alerts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from app.parsing.alerts import Cancellations, make_alert, severity_rank
from app.parsing.dates import parse_date
from app.parsing.dedupe import DistinctCards
from app.parsing.images import declared_image, https_image, inline_image, is_image
from app.parsing.model import (
    MAX_EXCERPT,
    MAX_HEADLINE,
    MAX_ITEMS,
    MAX_REMARK,
    MAX_RIGHTS,
    Card,
    Enclosure,
    Feed,
    Link,
    Media,
    RawEntry,
    RawFeed,
    Text,
)
from app.parsing.text import as_html, clip, plain_text, xml_safe
from app.parsing.values import byline, language_tag, link, media_type, seconds, whole_number
from app.protocol.article_key import key_of
from app.protocol.fields import clean
from app.protocol.urls import publisher_of, web_url

_MAX_FALLBACK_TITLE = 100
_LONG_TEXT = MAX_EXCERPT * 3 // 4
_SENTENCE = re.compile(r".{19,}?(?:(?<![A-Z.])(?<![A-Z][a-z])[.!?][\"”’]?(?= [^a-z])|[。！？])")

# Footers that publishing software appends to a summary: a phrase in each, and its first words.
_FOOTERS = {
    " appeared first on ": "The post ",
    " first appeared on ": "The post ",
    " erschien zuerst auf ": "Der Beitrag ",
    " est apparu en premier sur ": "L'article ",
    " se publicó primero en ": "La entrada ",
    " apareceu primeiro em ": "O post ",
    " proviene da ": "L'articolo ",
    " [link] [comments]": "submitted by ",
    " Comments URL: ": "Article URL: ",
}
_MAX_FOOTER_TAIL = 100  # what follows the phrase
_READ_MORE = re.compile(
    r"(?:Continue [Rr]eading|Read [Mm]ore|Read (?:the )?(?:rest|full \w+)"
    r"|Weiterlesen|Lire la suite|Leer más)(?:[ .…»›→>\])]*+| .*[»›→])$"
)
_SENTENCE_ENDS = '.!?…])”"'
_ELLIPSIS = re.compile(r" ?[\[(](?:…|\.\.\.)[\])]$| …$")
_SHORTCODE = re.compile(r"\[/?(?:caption|gallery|embed|video|audio|vc_\w++|et_pb_\w++)(?: [^\[\]]*+)?\]")
# A body that is only a link, in any language; and common link labels, without spaces and punctuation.
_ONLY_A_LINK = re.compile(r"\s*+(?:<p>\s*+)?<a\s[^<>]*+>[^<>]{0,30}+</a>\s*+(?:</p>\s*+)?")
_LABEL = re.compile(r"(?:\d*+(?:comments?|kommentare|commentaires|comentarios)\d*+|discuss|(?:perma)?link)?")

_CAP_FILE = re.compile(r"\.(?:cap|xml)(?:[?#]|$)", re.I)
_PLAYABLE = ("audio", "video")
_PLAYABLE_FILE = re.compile(r"\.(?:mp[34]|m4[av]|og[agv]|opus|webm)(?:[?#]|$)", re.I)
_HIDING_TAG = re.compile("<(?:!--|script|SCRIPT|textarea)")
_IMAGE_TAG = re.compile("<(?:img|video|picture|IMG|Img)")

_BLANK_LINES = re.compile(r"\n(?> *+\n){2,}+")
_WORD = re.compile(r"\w+")

_MAX_DESCRIPTION = 500
# Repeats and empty items do not count towards MAX_ITEMS, but they take time.
_MAX_ENTRIES_TRIED = 5 * MAX_ITEMS
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@dataclass(frozen=True, slots=True)
class FeedContext:
    """The feed's values that its cards use as defaults."""

    url: str
    site_url: str | None
    author: str | None
    language: str | None = None


def assemble(raw: RawFeed, url: str) -> Feed:
    """A feed of at most MAX_ITEMS distinct cards. `url` is the address it was read from."""
    site_url = first_link(raw.links, url)
    icons = (https_image(icon, base or url, url) for icon, base in raw.icons)
    hours = (whole_number(hour) for hour in raw.skip_hours)
    days = (day.strip()[:3].lower() for day in raw.skip_days)
    feed = Feed(
        format=raw.format,
        title=first_line(raw.titles, MAX_HEADLINE) or publisher_of(url)[:MAX_HEADLINE],
        site_url=site_url,
        icon_url=next(filter(None, icons), None),
        description=first_line(raw.descriptions, _MAX_DESCRIPTION),
        language=language_tag(raw.language),
        rights=first_line(raw.rights, MAX_RIGHTS),
        ttl_minutes=whole_number(raw.ttl) or None,
        # RSS 0.91 counted the hours from 1 to 24.
        skip_hours=frozenset(hour % 24 for hour in hours if hour is not None and hour <= 24),
        skip_days=frozenset(_DAYS.index(day) for day in days if day in _DAYS),
        moved_to=link(raw.moved_to),
        expired=raw.expired,
    )
    context = FeedContext(url, site_url, byline(raw.authors) if raw.authors else None, feed.language)
    cards, cancellations = DistinctCards(), Cancellations()
    feed.surplus = raw.entry_count
    backwards = raw.entry_count > MAX_ITEMS and _runs_oldest_first(raw)
    for entry in map(raw.read, raw.items[:: -1 if backwards else 1][:_MAX_ENTRIES_TRIED]):
        feed.surplus -= 1
        card = make_card(entry, context)
        if entry.alert:
            cancellations.add(card, entry.alert[0])
        if card:
            cards.add(card, entry.updated)
            if len(cards.cards) == MAX_ITEMS:
                break
    cancellations.apply()
    feed.cards = cards.finish()[:: -1 if backwards else 1]
    return feed


def make_card(entry: RawEntry, context: FeedContext) -> Card | None:
    """An entry's card, or None if the entry is empty. Its id is "" when the publisher gives none."""
    url = first_link(entry.links, context.url) or link(entry.permalink) or link(entry.player, context.url)
    title = first_line(entry.titles, MAX_HEADLINE) or ""
    card = Card(entry.id or "", title, url, _excerpt(entry.bodies, title))
    for date in entry.dates:
        if moment := parse_date(date):
            card.published_at = moment
            break
    card.author = (byline(entry.authors) if entry.authors else None) or context.author
    card.language = (entry.language and language_tag(entry.language)) or context.language
    card.rights = first_line(entry.rights, MAX_RIGHTS) if entry.rights else None
    is_large = False
    if entry.media:
        card.image_url, is_large = declared_image(entry.media, context.url)
        card.enclosure = _enclosure(entry, context.url)
    if not is_large:
        card.image_url = _article_image(entry.bodies, url, context) or card.image_url
    if entry.alert:
        _add_alert(card, entry, context)
    # Taken exactly as written, with no repair, so that its key is the one its own server gives it.
    card.article_url = web_url(entry.original) if entry.original else card.url
    if card.article_url:
        card.article_key = key_of(card.article_url)
    card.shared_at = parse_date(entry.shared_at)
    card.categories = tuple(entry.categories)
    if entry.remark:
        card.remark = tidy_remark(entry.remark)[:MAX_REMARK].rstrip() or None
        if card.remark and card.excerpt and _opens_with(card.excerpt, card.remark):
            card.excerpt = None  # a server may repeat it there, for readers that know no remarks
    card.title = card.title or _fallback_title(card)
    if card.excerpt == card.title:
        card.excerpt = None
    # Somewhere for a listener to go. It is not the episode's own page, so the card gets no key from it.
    if card.enclosure and not card.url and any(map(_is_playable, entry.media)):
        card.url = context.site_url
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


def address_as_title(url: str) -> str:
    """The title of an item that has nothing but its address."""
    return clip(url.partition("//")[2].removeprefix("www.").rstrip("/"), MAX_HEADLINE)


def tidy_remark(text: str) -> str:
    """A remark as it was typed, less control characters and runs of blank lines."""
    return _BLANK_LINES.sub("\n\n", xml_safe(clean("\n".join(text.replace("\t", " ").splitlines())))).strip()


def _opens_with(excerpt: str, remark: str) -> bool:
    """Whether an excerpt begins with the remark's words, or is a clipped part of them."""
    ours, theirs = (f"{' '.join(_WORD.findall(each))} " for each in (excerpt, remark))
    if theirs.isspace():
        return excerpt.startswith(remark)
    return ours.startswith(theirs) or (excerpt.endswith("…") and theirs.startswith(ours.rstrip()))


def _excerpt(bodies: Sequence[Text], title: str) -> str | None:
    """The opening of the first summary or article that says more than the title."""
    for value, markup, _ in bodies:
        if "[" in value and "[/" in value:
            value = _SHORTCODE.sub(" ", value)
        # A footer is read whole, since clipping could leave half of it.
        has_footer = "</a>.</p>" in value[-20:] or ("]" in value and "[comments]</a>" in value[-60:])
        text = plain_text(value, markup, MAX_EXCERPT * (3 if has_footer else 1))
        if not has_footer and len(title) < _LONG_TEXT < len(text) and text.endswith("…"):
            return text  # an article's opening, as most are
        text = _without_footer(text)
        is_empty = title and len(text) < len(title) + 40 and _adds_nothing(text, value, title)
        if text.strip(" .…,:;|[]-") and not is_empty:
            return clip(text, MAX_EXCERPT)
    return None


def _adds_nothing(text: str, source: str, title: str) -> bool:
    """Whether the text only repeats the title, or is only a link's label."""
    words, headline = ("".join(filter(str.isalnum, each.casefold())) for each in (text, title))
    if not words:  # emoji, perhaps
        return text == title
    is_clipped_headline = text.endswith(("…", "...")) and headline.startswith(words)
    return is_clipped_headline or bool(
        _LABEL.fullmatch(words.removeprefix(headline)) or _ONLY_A_LINK.fullmatch(source)
    )


def _without_footer(text: str) -> str:
    """Remove a footer or "read more" label, since the card has its own link."""
    for phrase, first_words in _FOOTERS.items():
        if (end := text.find(phrase, -_MAX_FOOTER_TAIL - len(phrase))) >= 0:
            start = text.replace("’", "'").rfind(first_words, 0, end)
            text = text[:start].rstrip() if start >= 0 else text
    more = _READ_MORE.search(text)
    # After a sentence it is a link's label; inside one, the author's own words.
    if more and (before := text[: more.start()].rstrip(" [("))[-1:] in _SENTENCE_ENDS:
        text = before
    return _ELLIPSIS.sub("…", text) if text.endswith(("]", ")", "…")) else text


def _title_from_excerpt(excerpt: str) -> str:
    """A title for a post that has none: all of a short one, else its first sentence or its opening."""
    if len(excerpt) > _MAX_FALLBACK_TITLE and (sentence := _SENTENCE.match(excerpt, 0, _MAX_FALLBACK_TITLE)):
        return sentence[0]
    return clip(excerpt, _MAX_FALLBACK_TITLE)


def _fallback_title(card: Card) -> str:
    if card.excerpt:
        return _title_from_excerpt(card.excerpt)
    if card.alert and card.alert.event:
        return card.alert.event
    address = card.article_url or card.url or (card.enclosure and card.enclosure.url)
    if address:
        return address_as_title(address)
    return "Untitled" if card.image_url or card.published_at or card.id else ""


def _article_image(bodies: Sequence[Text], url: str | None, context: FeedContext) -> str | None:
    for value, markup, base in bodies:
        html = value if "<" in value else as_html(value, markup) or ""
        if (first := _IMAGE_TAG.search(html)) and as_html(html, markup):
            # What comes before it matters only if that may hide it.
            start = 0 if _HIDING_TAG.search(html, 0, first.start()) else first.start()
            if image := inline_image(html[start:], base or _base_url(url, context), context.url):
                return image
    return None


def _base_url(url: str | None, context: FeedContext) -> str:
    """The base for an article's relative addresses: its own page, or the site's if it links elsewhere."""
    home = context.site_url or context.url
    return url if url and publisher_of(url) in (publisher_of(home), publisher_of(context.url)) else home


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


def _add_alert(card: Card, entry: RawEntry, context: FeedContext) -> None:
    """Set the card's alert, and fill what the entry leaves out from the alert's own fields."""
    # Equally severe blocks are translations, of which the first is the publisher's own choice.
    blocks = sorted(entry.alert, key=lambda block: -severity_rank(block.get("severity")))
    fields, card.alert = blocks[0], make_alert(blocks)
    card.title = card.title or plain_text(fields.get("headline", ""), "unknown", MAX_HEADLINE)
    card.excerpt = card.excerpt or _excerpt([(fields.get("description", ""), "unknown", None)], card.title)
    card.published_at = card.published_at or parse_date(fields.get("sent"))
    offered = [
        link(text, base or context.url) for text, base in entry.links if (text, base) not in entry.documents
    ]
    offered += [None if entry.links else card.url, link(fields.get("web"))]
    card.url = next((url for url in offered if url and not _CAP_FILE.search(url)), card.url or offered[-1])


def _runs_oldest_first(raw: RawFeed) -> bool:
    """Whether the oldest entry comes first. Several are compared, since one may be pinned or misdated."""
    ends = (raw.read(raw.items[index]) for step in range(5) for index in (step, -1 - step))
    dates = [parse_date(entry.shared_at or next(iter(entry.dates), None)) for entry in ends]
    rises = [early < late for early, late in zip(dates[::2], dates[1::2], strict=True) if early and late]
    return sum(rises) > len(rises) / 2
