"""Bringing a feed's stored items up to date with its document."""

import json
import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any

from sqlalchemy import Row, delete, insert, or_, select, update
from sqlalchemy.orm import Session

from app.directory.terms import index_terms
from app.models.in_list import among
from app.models.reading import NO_VARIANT, Subscription, WebFeed, WebItem, update_newest
from app.parsing.alerts import is_real, last_expiry
from app.parsing.card_json import card_from_json, card_to_json
from app.parsing.model import MAX_STORED_BYTES, Card, Feed
from app.parsing.sameness import digest, is_bulletin, is_same_item, page_of, variant_of
from app.reading.addresses import may_be_shared
from app.reading.copies import is_followed
from app.reading.official import served_by

_BYTES_PER_ROW = 200
_MAX_CANDIDATES = 3  # stored cards that a card is compared with, per match key


def store_items(
    session: Session, copy: WebFeed, feed: Feed, url: str, now: datetime, history: int | None = None
) -> int:
    """Store a document that was read at `url`, and return how many of its items fit.

    An item of the given history that is in the document keeps its id, and becomes the feed's own.
    """
    connection, feed_id, keep_leavers = session.connection(), copy.id, is_followed(session, copy)
    candidates = WebItem.feed_id == feed_id, or_(WebItem.history.is_(None), WebItem.history == history)
    rows = connection.execute(select(WebItem.__table__).where(*candidates).order_by(WebItem.id.desc())).all()
    shares_url = next(filter(may_be_shared, (url, copy.url)), None)
    source = {"read_from": served_by(url), "shares_url": shares_url, "history": None}
    stored = [card_from_json(row.card) for row in rows]
    fresh = _newest_that_fit(
        [(card, _columns(card)) for card in feed.cards if not card.alert or is_real(card.alert)], now
    )
    matches = match_cards(stored, [card for card, _ in fresh])
    arrivals = [card for number, (card, _) in enumerate(fresh) if number not in matches]
    pages = Counter(card.article_key for card in (*stored, *arrivals))
    variants = {(row.story, row.variant) for row in rows}

    added, changed = [], []
    for position, (card, columns) in enumerate(fresh):
        values = columns | source | {"position": position, "left_at": None}
        if position not in matches:
            place = {"first_seen_at": now, "sort_at": _date(card, now), **_story(card, pages, variants)}
            added.append(values | place | {"feed_id": feed_id})
            continue
        row, before = rows[matches[position]], stored[matches[position]]
        # The old address must not decide which card an item joins, or where it stands.
        if row.history and before.article_key != card.article_key:
            values |= _story(card, pages, variants)
        if row.history and _date(before, now) != _date(card, now):
            values["sort_at"] = _date(card, row.first_seen_at)
        if differences := _differences(row, values):
            changed.append(differences | {"id": row.id})

    # An alert that has left its feed is withdrawn, unless the feed was truncated.
    departed = [
        number for number in set(range(len(rows))) - set(matches.values()) if rows[number].left_at is None
    ]
    if feed.truncated and url == copy.read_url:
        departed = [number for number in departed if not stored[number].alert]
    kept = {rows[number].id for number in departed if keep_leavers and not stored[number].alert}
    gone = {rows[number].id for number in departed} - kept
    connection.execute(update(WebItem).where(among(WebItem.id, kept)).values(position=None, left_at=now))
    connection.execute(delete(WebItem).where(among(WebItem.id, gone)))
    if changed:
        session.execute(update(WebItem), changed)
    if added:
        # Last first, so that among items of one date the document's first has the highest id.
        connection.execute(insert(WebItem), added[::-1])
    if added or changed:
        update_newest(session, Subscription.feed_id == feed_id)
    return len(fresh)


def match_cards(stored: Sequence[Card], fresh: Sequence[Card]) -> dict[int, int]:
    """Maps each fresh card's index to that of the stored card it matches. `stored` is newest first.

    Stricter keys are tried for every card before looser ones, so no edit takes an unchanged item's row.
    """
    matches: dict[int, int] = {}
    for match_key in (
        lambda card: (card.id, card.url, card.title, card.excerpt),
        lambda card: (card.id, card.url),
        lambda card: (card.title, card.excerpt, card.published_at),
        lambda card: card.id,
        page_of,
        lambda card: card.enclosure and card.enclosure.url.partition("?")[0],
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
    shape, terms = card_to_json(card), index_terms(card.title, card.excerpt, card.author)
    size = len(json.dumps(shape)) + len(terms) + _BYTES_PER_ROW
    return {"card": shape, "terms": terms, "size": size, "expires_at": card.alert and last_expiry(card.alert)}


def _newest_that_fit(
    fresh: list[tuple[Card, dict[str, Any]]], now: datetime
) -> list[tuple[Card, dict[str, Any]]]:
    """Older ones would be trimmed as soon as they were stored, and count as new at every read."""
    newest_first = sorted(range(len(fresh)), key=lambda number: _date(fresh[number][0], now), reverse=True)
    totals = accumulate(fresh[number][1]["size"] for number in newest_first)
    fitting = {
        number for number, total in zip(newest_first, totals, strict=True) if total <= MAX_STORED_BYTES
    }
    return [each for number, each in enumerate(fresh) if number in fitting]


def _date(card: Card, now: datetime) -> datetime:
    return min(card.shared_at or card.published_at or now, now)


def _story(card: Card, pages: Counter[str | None], variants: set[tuple[str, str]]) -> dict[str, str]:
    """An item stands for its page only if no other item of its feed links there, and it is no home page."""
    if card.article_key is None:
        return {"story": secrets.token_hex(10), "variant": NO_VARIANT}
    variant = variant_of(card)
    if not variant and (pages[card.article_key] > 1 or page_of(card).count("/") < 3 or is_bulletin(card)):
        variant = digest(card.title, card.excerpt)
    if (card.article_key, variant) in variants:  # a new item with the same text as an old one
        variant = digest(variant, card.id, card.published_at)
    return {"story": card.article_key, "variant": variant or NO_VARIANT}


def _differences(row: Row[Any], values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if getattr(row, name) != value}
