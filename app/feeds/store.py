"""Stored web feeds: their rows and leases, their items, and moves to another address.

Each address has one row, and a lease lets one reader at a time refresh it.

When a feed moves, nothing read at the old address becomes part of the new feed: the old address may have been
a secret, and anyone can redirect to any feed. The old items are kept as a "history", which only the followers
who moved with it can see.
"""

import json
import secrets
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from enum import StrEnum
from itertools import accumulate
from typing import Any, Literal

from sqlalchemy import Row, bindparam, delete, exists, func, insert, or_, select, update
from sqlalchemy.orm import Session

from app.db.sql import among, is_due_time
from app.directory.search_terms import index_terms
from app.directory.subscription_sync import sync_accounts
from app.feeds.addresses import may_be_shared
from app.feeds.official import served_by
from app.fetch.fetcher import MAX_REDIRECTS
from app.fetch.schedule import LONGEST_INTERVAL, LONGEST_WAIT, FeedSchedule, first_allowed
from app.hub import Hub
from app.models.feeds import NO_VARIANT, WebFeed, WebItem
from app.models.timeline import Subscription, update_newest
from app.parsing.alerts import is_real, last_expiry
from app.parsing.dedupe import digest, is_bulletin, is_later, is_same_item, normalised_url, variant_of
from app.parsing.model import MAX_STORED_BYTES, Card, Feed, card_from_json, card_to_json

_LEASE = timedelta(minutes=3)
_FIRST_RETRY_DELAY = timedelta(minutes=1)
_BYTES_PER_ROW = 200
_MAX_CANDIDATES = 3  # stored cards that a card is compared with, per match key
_MAX_HISTORIES = 20  # per subscription

# A feed's stories and variants, each with the date of the new item that took it, or "stored".
_Variants = dict[tuple[str, str], datetime | Literal["stored"] | None]


class FeedState(StrEnum):
    UNREAD = "unread"  # never fetched
    OK = "ok"
    FAILING = "failing"
    GONE = "gone"


def find_feed(session: Session, url: str, now: datetime) -> WebFeed | None:
    """The row for an address, following recent moves. A web page's row is returned as it is."""
    feed = session.scalar(select(WebFeed).where(WebFeed.url == url))
    for _ in range(MAX_REDIRECTS):
        if feed is None or feed.moved_to is None or feed.page or is_due(feed, now):
            break
        feed = session.scalar(select(WebFeed).where(WebFeed.url == feed.moved_to)) or feed
    return feed


def ensure_feed(session: Session, url: str, now: datetime) -> WebFeed:
    feed = find_feed(session, url, now)
    if feed is None:
        feed = WebFeed(url=url, created_at=now, next_read_at=now)
        session.add(feed)
        session.flush()
    return feed


def is_due(feed: WebFeed, now: datetime) -> bool:
    """Whether the feed should be read. Even an overdue one is not, during its skipHours and skipDays."""
    overdue = feed.next_read_at is not None and is_due_time(feed.next_read_at, now, LONGEST_WAIT)
    return overdue and first_allowed(FeedSchedule(**feed.schedule), now) == now


def is_followed(session: Session, feed: WebFeed) -> bool:
    return bool(session.scalar(select(exists().where(Subscription.feed_id == feed.id))))


def is_held(feed: WebFeed, now: datetime) -> bool:
    return feed.holder is not None and feed.held_until is not None and feed.held_until >= now


def claim(feed: WebFeed, holder: int, now: datetime) -> bool:
    """Take the lease if the feed is due and free, and return whether it was. Call in a write transaction."""
    if not is_due(feed, now) or is_held(feed, now):
        return False
    feed.holder, feed.held_until = holder, now + _LEASE
    feed.led_to = feed.led_to_due_at = None
    return True


def retry_time(feed: WebFeed | Row[Any]) -> datetime | None:
    """When a follower may first retry a failing feed ahead of its back-off; None if never."""
    if feed.state != FeedState.FAILING or feed.backing_off or feed.read_at is None:
        return None
    return feed.read_at + (
        _FIRST_RETRY_DELAY if feed.failures == 1 else FeedSchedule(**feed.schedule).interval
    )


def allow_retry(hub: Hub, feed_id: int) -> None:
    """Make a failing feed due at once, if its `retry_time` has come."""

    def can_retry(feed: WebFeed | None) -> bool:
        return bool(feed and (at := retry_time(feed)) and at <= hub.now() and not is_due(feed, hub.now()))

    with hub.db.read() as session:
        if not can_retry(session.get(WebFeed, feed_id)):
            return
    with hub.db.write() as session:
        if (feed := session.get(WebFeed, feed_id)) and can_retry(feed):
            feed.next_read_at = hub.now()


def store_items(
    session: Session, web_feed: WebFeed, feed: Feed, url: str, now: datetime, history: int | None = None
) -> int:
    """Store a document that was read at `url`, and return how many of its items fit.

    An item of the given history that is in the document keeps its id, and becomes the feed's own.
    """
    connection, feed_id, keep_departed = session.connection(), web_feed.id, is_followed(session, web_feed)
    candidates = WebItem.feed_id == feed_id, or_(WebItem.history.is_(None), WebItem.history == history)
    rows = connection.execute(select(WebItem.__table__).where(*candidates).order_by(WebItem.id.desc())).all()
    shares_url = next(filter(may_be_shared, (url, web_feed.url)), None)
    source = {"read_from": served_by(url), "shares_url": shares_url, "history": None}
    stored = [card_from_json(row.card) for row in rows]
    fresh = _newest_that_fit(
        [(card, _columns(card)) for card in feed.cards if not card.alert or is_real(card.alert)], now
    )
    # An item that left the feed and returns with a later date has been issued again.
    matches = {
        number: index
        for number, index in _match_cards(stored, [card for card, _ in fresh]).items()
        if rows[index].history or not (rows[index].left_at and is_later(stored[index], fresh[number][0]))
    }
    arrivals = [card for number, (card, _) in enumerate(fresh) if number not in matches]
    pages = Counter(card.article_key for card in (*stored, *arrivals))
    variants: _Variants = {(row.story, row.variant): "stored" for row in rows}

    added, changed = [], []
    for position, (card, columns) in enumerate(fresh):
        values = columns | source | {"position": position, "left_at": None}
        if position not in matches:
            place = {
                "first_seen_at": now,
                "sort_at": _sort_date(card, now),
                **_story_columns(card, pages, variants),
            }
            added.append(values | place | {"feed_id": feed_id})
            continue
        row, before = rows[matches[position]], stored[matches[position]]
        # The old address must not decide which story an item joins, or how it sorts.
        if row.history and before.article_key != card.article_key:
            values |= _story_columns(card, pages, variants)
        if row.history and _sort_date(before, now) != _sort_date(card, now):
            values["sort_at"] = _sort_date(card, row.first_seen_at)
        if differences := _differences(row, values):
            changed.append(differences | {"id": row.id})

    # An alert that has left its feed is withdrawn, unless the feed was truncated.
    departed = [
        number for number in set(range(len(rows))) - set(matches.values()) if rows[number].left_at is None
    ]
    if feed.truncated and url == web_feed.read_url:
        listed = {card.id for card in feed.cards}  # so these were cancelled or replaced, and not cut off
        departed = [number for number in departed if not stored[number].alert or stored[number].id in listed]
    kept = {rows[number].id for number in departed if keep_departed and not stored[number].alert}
    gone = {rows[number].id for number in departed} - kept
    connection.execute(update(WebItem).where(among(WebItem.id, kept)).values(position=None, left_at=now))
    connection.execute(delete(WebItem).where(among(WebItem.id, gone)))
    if changed:
        session.execute(update(WebItem), changed)
    if added:
        # Reversed, so that among items with the same date the document's first has the highest id.
        connection.execute(insert(WebItem), added[::-1])
    if added or changed:
        update_newest(session, Subscription.feed_id == feed_id)
    return len(fresh)


def find_destination(session: Session, old: WebFeed, url: str, reused: bool, now: datetime) -> WebFeed:
    """The row that a feed moving to `url` joins, created if needed."""
    new = session.scalar(select(WebFeed).where(WebFeed.url == url))
    if reused and (further := find_feed(session, url, now)) not in (None, old):
        new = further  # the new address has itself moved recently
    if new is None:
        new = WebFeed(url=url, created_at=now)
        session.add(new)
        session.flush()
    return new


def move_items(session: Session, old: WebFeed, new: WebFeed, now: datetime) -> int:
    """Move the old feed's items to the new one as a history, and return that history's key."""
    history, items = 1 + secrets.randbits(52), WebItem.feed_id == old.id
    if not is_followed(session, old):
        session.connection().execute(delete(WebItem).where(items))
    session.connection().execute(
        update(WebItem)
        .where(items)
        .values(feed_id=new.id, position=None, history=func.coalesce(WebItem.history, history))
        .values(left_at=func.coalesce(WebItem.left_at, bindparam("now", now, WebItem.left_at.type)))
    )
    return history


def move_follows(session: Session, old: WebFeed, new: WebFeed, history: int, is_merge: bool) -> None:
    """Move the old feed's subscriptions. `is_merge` says that the new feed has its own item ids."""
    connection = session.connection()
    if is_merge:
        _translate_marks(session, old.id, new.id, history)
    gained = [history] if _prune_history(session, new.id, history) else []
    follows = select(Subscription.user_id, Subscription.id, Subscription.histories)
    moving = connection.execute(follows.where(Subscription.feed_id == old.id)).all()
    existing = {row.user_id: row for row in connection.execute(follows.where(Subscription.feed_id == new.id))}
    changes = []
    for row in moving:
        kept = existing.get(row.user_id, row)  # an account that follows both keeps the new feed's row
        keys = list(dict.fromkeys([*kept.histories, *row.histories, *gained]))
        changes.append({"id": kept.id, "histories": keys[-_MAX_HISTORIES:]})
    if changes:
        session.execute(update(Subscription), changes)
    connection.execute(
        delete(Subscription).where(Subscription.feed_id == old.id, among(Subscription.user_id, existing))
    )
    session.execute(update(Subscription).filter_by(feed_id=old.id).values(feed_id=new.id))
    update_newest(session, Subscription.feed_id == new.id)
    if merged := [row.user_id for row in moving if row.user_id in existing]:
        sync_accounts(session, merged)


def leave_forwarding(session: Session, old: WebFeed, new: WebFeed, now: datetime) -> None:
    """Reset the old feed's row to a pointer to the new address."""
    session.execute(update(WebFeed).where(WebFeed.moved_to == old.url).values(moved_to=new.url))
    old.state, old.about, old.read_url, old.schedule, old.in_directory = FeedState.UNREAD, {}, None, {}, False
    old.etag = old.last_modified = old.digest = old.error = old.error_code = old.successor = None
    old.stored_bytes = old.item_count = old.failures = 0
    old.moved_to, old.read_at, old.next_read_at = new.url, now, now + LONGEST_INTERVAL


def _match_cards(stored: Sequence[Card], fresh: Sequence[Card]) -> dict[int, int]:
    """Map each fresh card's index to that of the stored card it matches. `stored` is newest first.

    Stricter keys are tried for every card before looser ones, so no edit takes an unchanged item's row.
    """
    matches: dict[int, int] = {}
    for match_key in (
        lambda card: (card.id, card.url, card.title, card.excerpt),
        lambda card: (card.id, card.url),
        lambda card: (card.title, card.excerpt, card.published_at),
        lambda card: card.id,
        lambda card: (card.title, card.published_at),
        normalised_url,
    ):
        if len(matches) == len(fresh):
            break
        taken, by_key = set(matches.values()), defaultdict(list)
        for index, card in enumerate(stored):
            if index not in taken and (key := match_key(card)):
                by_key[key].append(index)
        for number, card in enumerate(fresh):
            candidates = [] if number in matches else by_key.get(match_key(card), [])
            for index in candidates[:_MAX_CANDIDATES]:
                if is_same_item(stored[index], card):
                    matches[number] = index
                    candidates.remove(index)
                    break
    return matches


def _columns(card: Card) -> dict[str, Any]:
    data, terms = card_to_json(card), index_terms(card.title, card.excerpt, card.author)
    size = len(json.dumps(data)) + len(terms) + _BYTES_PER_ROW
    return {"card": data, "terms": terms, "size": size, "expires_at": card.alert and last_expiry(card.alert)}


def _newest_that_fit(
    fresh: list[tuple[Card, dict[str, Any]]], now: datetime
) -> list[tuple[Card, dict[str, Any]]]:
    """The newest cards within the feed's quota. Older ones would be trimmed, then be new at every read."""
    newest_first = sorted(
        range(len(fresh)), key=lambda number: _sort_date(fresh[number][0], now), reverse=True
    )
    totals = accumulate(fresh[number][1]["size"] for number in newest_first)
    fitting = {
        number for number, total in zip(newest_first, totals, strict=True) if total <= MAX_STORED_BYTES
    }
    return [each for number, each in enumerate(fresh) if number in fitting]


def _sort_date(card: Card, now: datetime) -> datetime:
    return min(card.shared_at or card.published_at or now, now)


def _story_columns(card: Card, pages: Counter[str | None], variants: _Variants) -> dict[str, str]:
    """The `story` and `variant` of a new item.

    It gets no variant, and so stands for its page, only if no other item of its feed links there and the page
    is not a home page.
    """
    if card.article_key is None:
        return {"story": secrets.token_hex(10), "variant": NO_VARIANT}
    variant = variant_of(card)
    if not variant and (
        pages[card.article_key] > 1 or normalised_url(card).count("/") < 3 or is_bulletin(card)
    ):
        variant = digest(card.title, card.excerpt, card.published_at)
    # The same text as a stored item, or as a new one of another date, must not hide behind it.
    if variants.setdefault((card.article_key, variant), card.published_at) != card.published_at:
        variant = digest(variant, card.id, card.published_at)
    return {"story": card.article_key, "variant": variant or NO_VARIANT}


def _differences(row: Row[Any], values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if getattr(row, name) != value}


def _prune_history(session: Session, feed_id: int, history: int) -> bool:
    """Drop alerts, and items that would duplicate one of the feed's own cards. Returns whether any remain."""
    connection = session.connection()
    items = select(WebItem.id, WebItem.card, WebItem.story, WebItem.variant).where(WebItem.feed_id == feed_id)
    old, own = (
        connection.execute(items.where(WebItem.history == key).order_by(WebItem.id.desc())).all()
        for key in (history, None)
    )
    matches = _match_cards(*([card_from_json(row.card) for row in rows] for rows in (old, own)))
    dropped = {old[index].id for number, index in matches.items() if old[index][2:] != own[number][2:]}
    dropped |= {row.id for row in old if "alert" in row.card}
    connection.execute(delete(WebItem).where(among(WebItem.id, dropped)))
    return len(dropped) < len(old)


def _translate_marks(session: Session, old_id: int, new_id: int, history: int) -> None:
    """Translate followers' read marks to the new feed's ids for the same stories. What was new stays new."""
    connection = session.connection()
    items = select(WebItem.story, WebItem.id).where(WebItem.feed_id == new_id)
    old, new = (
        dict(connection.execute(items.where(WebItem.history == key)).all()) for key in (history, None)
    )
    both = sorted((old[story], new[story]) for story in old.keys() & new.keys())
    new_marks = [0, *accumulate((id for _, id in both), max)] if both else [max(new.values(), default=0)]
    follows = select(Subscription.id, Subscription.backlog_through, Subscription.seen_through)
    changes = []
    for id, *marks in connection.execute(
        follows.where(Subscription.feed_id == old_id, Subscription.server.is_(None))
    ):
        mark = new_marks[bisect_right(both, max(marks), key=lambda ids: ids[0])]
        changes.append({"id": id, "backlog_through": max(mark, *marks), "seen_through": 0})
    if changes:
        session.execute(update(Subscription), changes)
