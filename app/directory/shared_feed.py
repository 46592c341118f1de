"""From a shared feed's address to the shares that it holds. It touches no table."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from app.directory.topics import item_topics
from app.directory.trends.articles import Wording
from app.directory.trends.score import WINDOWS
from app.fetch.errors import FetchError
from app.fetch.fetcher import FEED_TYPES, MAX_FEED_BYTES, Fetcher
from app.fetch.policy import staying_on
from app.fetch.response import FetchResponse, Validators
from app.formatting import counted
from app.parsing.dedupe import variant_of
from app.parsing.feed import parse_feed
from app.parsing.model import MAX_ITEMS, MAX_STORED_BYTES, Card, Feed, ParseError, card_to_json
from app.protocol.article_key import untracked
from app.protocol.json_types import to_json

RANKED_FOR = max(WINDOWS.values())
KEEP_SHARES = (
    f"keep each share for {RANKED_FOR.days} days, since one that leaves the feed leaves the rankings"
)


class Item(NamedTuple):
    """Its fields are named for a share's columns."""

    shared_at: datetime
    url: str
    title: str
    excerpt: str | None
    image_url: str | None
    copy_url: str | None
    guid: str | None
    details: str | None
    variant: str | None
    topics: str | None = None

    @property
    def wording(self) -> Wording:
        return Wording(self.url, self.title, self.excerpt, self.image_url)

    @property
    def text(self) -> tuple[str | None, ...]:
        """All but its time."""
        return self[1:]

    @property
    def length(self) -> int:
        return len("".join(filter(None, self.text)).encode())

    @property
    def stored_bytes(self) -> int:
        """Its article repeats the text, both rows are indexed, and so is each topic."""
        return 2 * self.length + 300 + (self.topics.count("\n") * 200 + 200 if self.topics else 0)


@dataclass(frozen=True)
class ParsedFeed:
    validators: Validators
    items: dict[str, Item] | None = None  # by articleKey; None leaves the last good items as they are
    error: str | None = None
    warning: str | None = None
    undated: Collection[str] = ()  # the keys of items whose time is only the hub's own clock
    stored_bytes: int = 0
    language: str | None = None
    ends_early: bool = False  # the file is truncated, and not by the hub's size limit


def fetch_shared_feed(fetcher: Fetcher, url: str, known: Validators) -> FetchResponse | FetchError:
    try:
        return fetcher.get(
            url, MAX_FEED_BYTES, accept=FEED_TYPES, known=known, check_redirect=staying_on(url)
        )
    except FetchError as error:
        return FetchError(str(error))  # without the traceback, and the buffers that it holds


def read_shared_feed(reply: FetchResponse | FetchError, known: Validators, now: datetime) -> ParsedFeed:
    if isinstance(reply, FetchError):
        return ParsedFeed(known, error=str(reply))
    if reply.repeats(known):
        return ParsedFeed(reply.validators(known))
    if reply.missing:
        return ParsedFeed(Validators(), items={}, error=f"{reply.complaint}, so the feed counts as empty")
    if not reply.ok:
        return ParsedFeed(known, error=reply.complaint)
    try:
        feed = parse_feed(reply.body, reply.url, reply.content_type, cut=reply.cut)
    except ParseError as error:
        return ParsedFeed(known, error=str(error))
    if feed.truncated and not feed.cards:
        return ParsedFeed(known, error="the file ends before its first item is complete")
    items, undated = _items(feed, now)
    sizes = {key: item.stored_bytes for key, item in items.items()}
    crowded_out = _oldest_beyond_limit(items) if sum(sizes.values()) > MAX_STORED_BYTES else []
    for key in crowded_out:
        del items[key], sizes[key]
    warning = _warning(feed, reply.cut, len(crowded_out))
    return ParsedFeed(
        reply.validators(known),
        items,
        None,
        warning,
        undated,
        sum(sizes.values()),
        feed.language,
        ends_early=feed.truncated and not reply.cut,
    )


def early_drop_warning(
    before: int, removed: Collection[datetime], items: Mapping[str, Item], now: datetime
) -> str | None:
    """Warn of recent shares that newer ones pushed off the end of a feed, which held `before` items.

    A share that was taken back leaves a gap or a shorter feed instead.
    """
    if not removed or len(items) < before:
        return None
    oldest = min(item.shared_at for item in items.values())
    if dropped := sum(now - RANKED_FOR < at <= oldest for at in removed):
        return f"it dropped {counted(dropped, 'share')} under {RANKED_FOR.days} days old; {KEEP_SHARES}"
    return None


def _items(feed: Feed, now: datetime) -> tuple[dict[str, Item], set[str]]:
    items: dict[str, Item] = {}
    dated = set()
    for card in feed.cards:
        if card.article_key is None or card.article_url is None:
            continue
        shared_at = min(card.shared_at or card.published_at or now, now)
        if shared_at < now:
            dated.add(card.article_key)
        if first := items.get(card.article_key):
            items[card.article_key] = first._replace(shared_at=min(first.shared_at, shared_at))
        else:
            url, guid = untracked(card.article_url), None if card.id == card.url else card.id
            items[card.article_key] = Item(
                shared_at,
                url,
                card.title,
                card.excerpt,
                card.image_url,
                card.url,
                guid,
                *_rest_of(card, feed),
                item_topics(card.categories) if card.categories else None,
            )
    return items, items.keys() - dated


def _rest_of(card: Card, feed: Feed) -> tuple[str | None, str | None]:
    """A share's `details` and `variant`."""
    language = card.language if card.language != feed.language else None
    if not (card.author or card.enclosure or card.alert or language or card.rights):  # as with most
        return None, None
    rest = Card(
        "",
        "",
        author=card.author,
        enclosure=card.enclosure,
        alert=card.alert,
        language=language,
        rights=card.rights,
    )
    details = {key: value for key, value in card_to_json(rest).items() if value}
    return to_json(details), variant_of(card) or None


def _oldest_beyond_limit(items: dict[str, Item]) -> list[str]:
    """Short relative addresses can resolve to long ones, so a feed may swell past its file's size."""
    newest_first = sorted(items, key=lambda key: items[key].shared_at, reverse=True)
    totals = accumulate(items[key].length for key in newest_first)
    return [key for key, total in zip(newest_first, totals, strict=True) if total > MAX_STORED_BYTES]


def _warning(feed: Feed, cut: bool, crowded_out: int) -> str | None:
    warnings = []
    if crowded_out:
        warnings.append(f"old items dropped for taking it past {MAX_STORED_BYTES >> 20} MB: {crowded_out:,}")
    if keyless := sum(card.article_key is None for card in feed.cards):
        warnings.append(f"items skipped for having no http(s) reader:original or link: {keyless:,}")
    if feed.surplus:
        warnings.append(f"items dropped for being past the first {MAX_ITEMS:,}: {feed.surplus:,}")
    if feed.truncated:
        cause = f"the file is larger than {MAX_FEED_BYTES >> 20} MB" if cut else "the file ends early"
        warnings.append(f"{cause}, so only its first complete items were read")
    return "; ".join(warnings) or None
