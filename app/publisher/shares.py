"""Turns a source's entries into shares, leaving out anything private."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from app.parsing import cards
from app.parsing.alerts import labelled_title
from app.parsing.model import RawEntry
from app.parsing.text import line
from app.parsing.values import link
from app.protocol.article_key import key_of, normalise
from app.protocol.urls import host_of, publisher_of, registrable_domain, serialise, web_url
from app.publisher.addresses import (
    clean_address,
    contains_secret,
    mentions_private_feed,
    secrets_in,
    why_private,
    without_addresses,
)
from app.publisher.config import MAX_TOPIC, Source
from app.publisher.kinds import KINDS, MINIFLUX, body_as_remark

MAX_CATEGORIES = 5

_MAX_STORED_TAGS = 20  # more than are published, since the config may hide some
# Tags that say what a person means to do with an article, not what it is about. Matched against `tag_key`.
_HOUSEKEEPING = re.compile(
    r"(?:to|tobe|2)(?:read|do|watch|listen|buy|sort|check|review|try|print|share)|tbr"
    r"|(?:read|watch|listen)(?:later|itlater|next)|(?:un)?(?:read|sorted|tagged|categori[sz]ed|filed)"
    r"|(?:reading|watch)list|later|inbox|done|archived?|starred|favou?rites?|favs?|saved|bookmarks?"
    r"|shared?|public|private(?:notes?)?|personal|secret|hidden|import(?:ed)?\d*"
    r"|alire|zulesen|(?:spater)?lesen|(?:por|para)leer|daleggere|paraler"
)
_MARKED_AS_HOUSEKEEPING = re.compile(r"[!_@]|\.(?!net$)|(?:via|from|for|status):", re.I)


class Share(NamedTuple):
    """The part of a source's item that is published."""

    key: str
    url: str
    title: str
    excerpt: str | None = None
    image_url: str | None = None
    categories: tuple[str, ...] = ()
    shared_at: int | None = None  # Unix time; the item's own date until `update_history` sets it
    category_id: int | None = None  # Miniflux's id for its first category
    remark: str | None = None


class LeftOut(NamedTuple):
    """An item that is not published, and why. Both fields are safe to show."""

    title: str
    why: str


class ShareMaker:
    """Makes shares from one source's entries, without leaking a private feed's credentials."""

    def __init__(self, source: Source) -> None:
        self._kind, self._url, parts = KINDS[source.kind], source.url, urlsplit(source.url)
        self._source, public = source, serialise(source.url) or ""
        self.base = urljoin(public, ".")  # for relative links, which must not inherit the query
        self._secrets = secrets_in(source.url)
        self.site_url: str | None = None  # the feed's own link, which differs if a service hosts the feed
        self.home: str | None = None  # the program's own address
        if self._kind.path:
            path = parts.path.rpartition(self._kind.path)[0] if self._kind.path in parts.path else parts.path
            self.home = urljoin(public, f"{path.rstrip('/')}/")

    def make(self, entry: RawEntry, category_id: int | None = None) -> Share | LeftOut | None:
        """The entry's share, or why it is left out; None for a note or a post that names no article."""
        kind, is_link_post = self._kind, self._source.kind == "feed" and self._is_link_post(entry)
        entry = kind.extract_article(entry)
        if kind.body_is_note or is_link_post:
            entry = body_as_remark(entry)
        secrets = self._secrets.union(*map(secrets_in, entry.feed_urls))
        page = web_url(entry.original) if entry.original else cards.first_link(entry.links, self.base)
        page = page or link(entry.permalink)
        if page is None and kind.has_notes:
            return None
        files = filter(None, (link(media.url, self.base) for media in entry.media if media.attached))
        if page is None:
            why: str | None = "it has no address"
        elif any(f"{normalise(page)}?".startswith(f"{normalise(file)}?") for file in files):
            why = "it has no address but its enclosure’s"
        else:
            why = self._why_private(page, entry)
        if why:
            return LeftOut(safe_title(cards.first_line(entry.titles, 200) or "Untitled", secrets), why)

        assert page
        entry.original = url = clean_address(page)
        card = cards.make_card(entry, cards.FeedContext(self.base, page, None))
        assert card  # an address is enough to make one
        image, date = card.image_url, card.shared_at or card.published_at
        if image and (self._why_private(image, entry) or (kind.proxied and kind.proxied.search(image))):
            image = None
        names = (line(name, MAX_TOPIC) for name in entry.categories) if kind.own_tags else ()
        tags = tuple(dict.fromkeys(filter(None, names)))[:_MAX_STORED_TAGS]
        at = int(date.timestamp()) if date else None
        title = labelled_title(card)
        share = Share(key_of(url), url, title, card.excerpt, image, tags, at, category_id, card.remark)
        return without_secrets(without_private_notes(self._source, share), secrets)

    def _is_link_post(self, entry: RawEntry) -> bool:
        """Whether an entry comments on a page elsewhere. A starred feed's entries hold the article itself."""
        sites = {_site_of(self.base), _site_of(self.site_url or self.base)}
        if external := cards.first_link(entry.external, self.base):
            return self._source.notes or _site_of(external) not in sites
        own = (link(entry.permalink), cards.first_link(entry.related, self.base))
        leaves = _site_of(cards.first_link(entry.links, self.base)) not in sites
        return self._source.notes or (leaves and not sites.isdisjoint(map(_site_of, own)))

    def _why_private(self, url: str, entry: RawEntry) -> str | None:
        if self.home and _schemeless(f"{url}/").startswith(_schemeless(self.home)):
            return f"its address is one of {self._kind.label}’s own pages"
        return why_private(url, (*entry.feed_urls, self._url))


def drop_private(shares: Iterable[Share]) -> list[Share]:
    """Check stored shares for privacy again, since an earlier release may have let something through."""
    return [without_secrets(share, ()) for share in shares if not why_private(share.url)]


def without_private_notes(source: Source, share: Share) -> Share:
    kind = KINDS[source.kind]
    if kind.body_is_note and share.excerpt:  # stored by a release that took notes for excerpts
        share = share._replace(excerpt=None)
    return (
        share._replace(remark=None) if share.remark and not (source.notes or kind.public_remarks) else share
    )


def public_tags(source: Source, names: Iterable[str]) -> tuple[str, ...]:
    """The tags of an item, or its Miniflux category, that the config allows to be published."""
    if source.kind == MINIFLUX:
        named = {name.casefold() for name in source.categories}
        return tuple(name for name in names if name.casefold() in named)
    only = None if source.tags is None else set(map(tag_key, source.tags))
    hidden = set(map(tag_key, source.hide_tags))

    def is_public(name: str) -> bool:
        keys = {tag_key(name), tag_key(re.split("[/:]", name)[0])}  # health/sleep is under health
        if _MARKED_AS_HOUSEKEEPING.match(name) or any(map(_HOUSEKEEPING.fullmatch, keys)):
            return False
        return keys.isdisjoint(hidden) and (only is None or tag_key(name) in only)

    return tuple(filter(is_public, names))


def tag_key(name: str) -> str:
    """A tag's form for comparison, the same for `Job hunt`, `#JobHunt` and `job-hunt`."""
    return re.sub(r"^#|[\s_.!\-\u0300-\u036f]", "", unicodedata.normalize("NFKD", name.casefold()))


def safe_title(title: str, secrets: Iterable[str] = ()) -> str:
    """A title without addresses or secrets, for the log. Programs title an untitled item with its address."""
    words = without_addresses(title).split()
    return " ".join("…" if contains_secret(word, secrets) else word for word in words)


def without_secrets(share: Share, secrets: Iterable[str]) -> Share:
    """Drop any field that holds a secret. Private feeds print their own address in their items."""
    prefixes = [secret[:8] for secret in secrets]  # an excerpt can end in the middle of one

    def is_safe(text: str | None) -> bool:
        return not (text and (contains_secret(text, prefixes) or mentions_private_feed(text)))

    return share._replace(
        title=share.title if is_safe(share.title) else publisher_of(share.url),
        excerpt=share.excerpt if is_safe(share.excerpt) else None,
        remark=share.remark if is_safe(share.remark) else None,
        image_url=share.image_url if is_safe(share.image_url) else None,
        categories=tuple(filter(is_safe, share.categories)),
    )


def _site_of(url: str | None) -> str | None:
    return url and registrable_domain(host_of(url))


def _schemeless(url: str) -> str:
    return url.partition("://")[2]
