"""Bringing a feed's stored items up to date with its document."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from hashlib import sha256
from typing import Any

from sqlalchemy import delete, insert, or_, select, update
from sqlalchemy.orm import Session

from app.models.reading import WebItem
from app.parsing.card_json import card_to_json
from app.parsing.model import Card
from app.protocol.fields import JsonObject

_BYTES_PER_ROW = 200


def store_items(
    session: Session, feed_id: int, cards: list[Card], host: str, keep_leavers: bool, now: datetime
) -> None:
    fresh = {_hash(card.id, card.url): (card, card_to_json(card)) for card in cards}
    keys = {card.article_key for card in cards if card.article_key}
    relevant = or_(WebItem.position.is_not(None), WebItem.identity.in_(fresh), WebItem.story.in_(keys))
    rows = session.execute(select(WebItem.__table__).where(WebItem.feed_id == feed_id, relevant))
    stored = {row.identity: row for row in rows}

    # An item whose link or id was edited is still the item that readers have already seen.
    absent = {
        likeness: row
        for row in stored.values()
        if row.identity not in fresh
        for likeness in _likenesses(row.card)
    }
    matches = {}
    for identity, (_, shape) in fresh.items():
        alike = (absent[likeness].identity for likeness in _likenesses(shape) if likeness in absent)
        was = identity if identity in stored else next((other for other in alike if other in stored), None)
        matches[identity] = stored.pop(was) if was else None

    landing_pages = _landing_pages(
        [shape for _, shape in fresh.values()] + [row.card for row in stored.values()]
    )
    added, changed = [], []
    for position, (identity, (card, shape)) in enumerate(fresh.items()):
        row = matches[identity]
        first_seen_at = row.first_seen_at if row else now
        values = {
            "identity": identity,
            "story": _story(shape, landing_pages) or f"{feed_id}:{identity}",
            "position": position,
            "card": shape,
            "size": len(json.dumps(shape)) + _BYTES_PER_ROW,
            "read_from": host,
            "sort_at": min(card.shared_at or card.published_at or first_seen_at, first_seen_at),
            "expires_at": card.alert.expires if card.alert else None,
            "left_at": None,
        }
        if row is None:
            added.append(values | {"feed_id": feed_id, "first_seen_at": now})
        elif differences := {name: value for name, value in values.items() if getattr(row, name) != value}:
            changed.append(differences | {"id": row.id})

    if left := [row.id for row in stored.values() if row.position is not None]:
        leave = update(WebItem).values(position=None, left_at=now) if keep_leavers else delete(WebItem)
        session.connection().execute(leave.where(WebItem.id.in_(left)))
    if changed:
        session.execute(update(WebItem), changed)
    if added:
        # Last first, so that among items of one date the document's first has the highest id.
        session.connection().execute(insert(WebItem), added[::-1])


def _likenesses(card: JsonObject) -> Iterator[tuple[Any, ...]]:
    yield "id and title", card["id"], card["title"]
    if key := card.get("articleKey"):
        yield "id and article", card["id"], key
        yield "all but the id", key, _substance(card), card.get("publishedAt")


def _substance(card: JsonObject) -> str:
    return _hash(card["title"], card.get("enclosure", {}).get("url"), repr(card.get("alert")))


def _landing_pages(cards: list[JsonObject]) -> set[str]:
    """Keys that several different items link to, as when every episode links to the show's home page."""
    substances = defaultdict(set)
    for card in cards:
        if key := card.get("articleKey"):
            substances[key].add(_substance(card))
    return {key for key, found in substances.items() if len(found) > 1}


def _story(card: JsonObject, landing_pages: set[str]) -> str | None:
    key = card.get("articleKey")
    return f"{key}:{_substance(card)}" if key in landing_pages else key


def _hash(*parts: str | None) -> str:
    return sha256("\n".join(part or "" for part in parts).encode()).hexdigest()[:24]
