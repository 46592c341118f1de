"""Fetching a shared feed and parsing it into shares. No database access."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from app.directory.topics import item_topics
from app.directory.trends.articles import ArticleText
from app.directory.trends.score import WINDOWS
from app.fetch.errors import FetchError
from app.fetch.fetcher import FEED_TYPES, MAX_FEED_BYTES, Fetcher
from app.fetch.policy import same_host_only
from app.fetch.response import FetchResponse, Validators
from app.formatting import counted
from app.parsing.alerts import labelled_title
from app.parsing.dedupe import variant_of
from app.parsing.feed import parse_feed
from app.parsing.model import MAX_ITEMS, MAX_STORED_BYTES, Card, Feed, ParseError, card_to_json
from app.protocol.article_key import untracked
from app.protocol.json_types import to_json

LONGEST_WINDOW = max(WINDOWS.values())
KEEP_SHARES_ADVICE = (
    f"keep each share for {LONGEST_WINDOW.days} days, since one that leaves the feed leaves the rankings"
)


class Item(NamedTuple):
    """One share in a feed. The fields are named after the columns of `Share`."""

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
    remark: str | None = None

    @property
    def article_text(self) -> ArticleText:
        return ArticleText(self.url, self.title, self.excerpt, self.image_url)

    @property
    def text(self) -> tuple[str | None, ...]:
        """Every field but `shared_at`."""
        return self[1:]

    @property
    def length(self) -> int:
        return len("".join(filter(None, self.text)).encode())

    @property
    def stored_bytes(self) -> int:
        """Estimated size on disk: the article repeats the text, and both rows and each topic are indexed."""
        return 2 * self.length + 300 + (self.topics.count("\n") * 200 + 200 if self.topics else 0)


@dataclass(frozen=True)
class ParsedFeed:
    """The result of reading a shared feed."""

    validators: Validators
    items: dict[str, Item] | None = None  # by articleKey; None leaves the last good items as they are
    error: str | None = None
    warning: str | None = None
    undated: Collection[str] = ()  # the keys of items that were timestamped by the hub's clock
    stored_bytes: int = 0
    language: str | None = None
    ends_early: bool = False  # the file is truncated, and not by the hub's size limit


def fetch_shared_feed(fetcher: Fetcher, url: str, known: Validators) -> FetchResponse | FetchError:
    """Fetch a feed conditionally. A failure is returned, not raised."""
    try:
        return fetcher.get(
            url, MAX_FEED_BYTES, accept=FEED_TYPES, known=known, check_redirect=same_host_only(url)
        )
    except FetchError as error:
        return FetchError(str(error))  # without the traceback, and the buffers that it holds


def read_shared_feed(response: FetchResponse | FetchError, known: Validators, now: datetime) -> ParsedFeed:
    """Parse a fetch's result. A missing feed counts as empty; other failures keep the stored shares."""
    if isinstance(response, FetchError):
        return ParsedFeed(known, error=str(response))
    if response.is_unchanged(known):
        return ParsedFeed(response.validators(known))
    if response.missing:
        return ParsedFeed(
            Validators(), items={}, error=f"{response.error_message}, so the feed counts as empty"
        )
    if not response.ok:
        return ParsedFeed(known, error=response.error_message)
    try:
        feed = parse_feed(response.body, response.url, response.content_type, cut=response.cut)
    except ParseError as error:
        return ParsedFeed(known, error=str(error))
    if feed.truncated and not feed.cards:
        return ParsedFeed(known, error="the file ends before its first item is complete")
    items, undated = _items(feed, now)
    sizes = {key: item.stored_bytes for key, item in items.items()}
    over_limit = _oldest_beyond_limit(items) if sum(sizes.values()) > MAX_STORED_BYTES else []
    for key in over_limit:
        del items[key], sizes[key]
    warning = _warning(feed, response.cut, len(over_limit))
    return ParsedFeed(
        response.validators(known),
        items,
        None,
        warning,
        undated,
        sum(sizes.values()),
        feed.language,
        ends_early=feed.truncated and not response.cut,
    )


def early_drop_warning(
    before: int, removed: Collection[datetime], items: Mapping[str, Item], now: datetime
) -> str | None:
    """Warn of recent shares that newer ones pushed off the end of a feed, which held `before` items.

    A share that its owner withdrew leaves a gap or a shorter feed instead.
    """
    if not removed or len(items) < before:
        return None
    oldest = min(item.shared_at for item in items.values())
    if dropped := sum(now - LONGEST_WINDOW < at <= oldest for at in removed):
        days = LONGEST_WINDOW.days
        return f"it dropped {counted(dropped, 'share')} under {days} days old; {KEEP_SHARES_ADVICE}"
    return None


def _items(feed: Feed, now: datetime) -> tuple[dict[str, Item], set[str]]:
    """A feed's items by articleKey, and the keys of the undated ones. Duplicates get the earliest time."""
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
                labelled_title(card),
                card.excerpt,
                card.image_url,
                card.url,
                guid,
                *_details_and_variant(card, feed),
                item_topics(card.categories) if card.categories else None,
                card.remark,
            )
    return items, items.keys() - dated


def _details_and_variant(card: Card, feed: Feed) -> tuple[str | None, str | None]:
    """A share's `details` and `variant`."""
    language = card.language if card.language != feed.language else None
    if not (card.author or card.enclosure or card.alert or language or card.rights):  # the usual case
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
    """The keys of the oldest items that take a feed past `MAX_STORED_BYTES`.

    Short relative URLs can resolve to long ones, so the items can be larger than the file.
    """
    newest_first = sorted(items, key=lambda key: items[key].shared_at, reverse=True)
    totals = accumulate(items[key].length for key in newest_first)
    return [key for key, total in zip(newest_first, totals, strict=True) if total > MAX_STORED_BYTES]


def _warning(feed: Feed, cut: bool, over_limit: int) -> str | None:
    warnings = []
    if over_limit:
        warnings.append(f"old items dropped for taking it past {MAX_STORED_BYTES >> 20} MB: {over_limit:,}")
    if keyless := sum(card.article_key is None for card in feed.cards):
        warnings.append(f"items skipped for having no http(s) reader:original or link: {keyless:,}")
    if feed.surplus:
        warnings.append(f"items dropped for being past the first {MAX_ITEMS:,}: {feed.surplus:,}")
    if feed.truncated:
        cause = f"the file is larger than {MAX_FEED_BYTES >> 20} MB" if cut else "the file ends early"
        warnings.append(f"{cause}, so only its first complete items were read")
    return "; ".join(warnings) or None
