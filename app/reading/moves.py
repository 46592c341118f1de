"""Moving a web feed's followers to another address.

The old address may have been a secret, and anyone can redirect to any feed. So nothing that was read there
becomes part of the new feed. Its items are kept as a history, which only those who moved with it can see.
"""

import secrets
from bisect import bisect_right
from datetime import datetime
from itertools import accumulate

from sqlalchemy import bindparam, delete, func, select, update
from sqlalchemy.orm import Session

from app.directory.subscribers import sync_accounts
from app.fetch.schedule import LONGEST_INTERVAL
from app.models.in_list import among
from app.models.reading import Subscription, WebFeed, WebItem, update_newest
from app.parsing.card_json import card_from_json
from app.reading.copies import FeedState, find_copy, is_followed
from app.reading.items import match_cards

MAX_HISTORIES = 20  # for one subscription


def find_destination(session: Session, old: WebFeed, url: str, borrowed: bool, now: datetime) -> WebFeed:
    new = session.scalar(select(WebFeed).where(WebFeed.url == url))
    if borrowed and (further := find_copy(session, url, now)) not in (None, old):
        new = further  # the new address has itself moved recently
    if new is None:
        new = WebFeed(url=url, created_at=now)
        session.add(new)
        session.flush()
    return new


def move_items(session: Session, old: WebFeed, new: WebFeed, now: datetime) -> int:
    """Returns the key of the history that they make."""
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
    """`is_merge` says that the new feed's items do not continue the old one's ids."""
    connection = session.connection()
    if is_merge:
        _carry_marks(session, old.id, new.id, history)
    gained = [history] if _prune_history(session, new.id, history) else []
    follows = select(Subscription.user_id, Subscription.id, Subscription.histories)
    moving = connection.execute(follows.where(Subscription.feed_id == old.id)).all()
    there = {row.user_id: row for row in connection.execute(follows.where(Subscription.feed_id == new.id))}
    changes = []
    for row in moving:
        kept = there.get(row.user_id, row)  # an account that follows both keeps the one that is there
        keys = list(dict.fromkeys([*kept.histories, *row.histories, *gained]))
        changes.append({"id": kept.id, "histories": keys[-MAX_HISTORIES:]})
    if changes:
        session.execute(update(Subscription), changes)
    connection.execute(
        delete(Subscription).where(Subscription.feed_id == old.id, among(Subscription.user_id, there))
    )
    session.execute(update(Subscription).filter_by(feed_id=old.id).values(feed_id=new.id))
    update_newest(session, Subscription.feed_id == new.id)
    if merged := [row.user_id for row in moving if row.user_id in there]:
        sync_accounts(session, merged)


def leave_forwarding(session: Session, old: WebFeed, new: WebFeed, now: datetime) -> None:
    session.execute(update(WebFeed).where(WebFeed.moved_to == old.url).values(moved_to=new.url))
    old.state, old.about, old.read_url, old.pace, old.in_directory = FeedState.UNREAD, {}, None, {}, False
    old.etag = old.last_modified = old.digest = old.error = old.error_code = old.successor = None
    old.stored_bytes = old.item_count = old.failures = 0
    old.moved_to, old.read_at, old.next_read_at = new.url, now, now + LONGEST_INTERVAL


def _prune_history(session: Session, feed_id: int, history: int) -> bool:
    """Drop alerts, and items that would make a second card of one of the feed's own. Are any left?"""
    connection = session.connection()
    items = select(WebItem.id, WebItem.card, WebItem.story, WebItem.variant).where(WebItem.feed_id == feed_id)
    old, own = (
        connection.execute(items.where(WebItem.history == key).order_by(WebItem.id.desc())).all()
        for key in (history, None)
    )
    matches = match_cards(*([card_from_json(row.card) for row in rows] for rows in (old, own)))
    dropped = {old[index].id for number, index in matches.items() if old[index][2:] != own[number][2:]}
    dropped |= {row.id for row in old if "alert" in row.card}
    connection.execute(delete(WebItem).where(among(WebItem.id, dropped)))
    return len(dropped) < len(old)


def _carry_marks(session: Session, old_id: int, new_id: int, history: int) -> None:
    """The feed that is already there has the same stories under other ids. What was new stays new."""
    connection, items = (
        session.connection(),
        select(WebItem.story, WebItem.id).where(WebItem.feed_id == new_id),
    )
    old, new = (
        dict(connection.execute(items.where(WebItem.history == key)).all()) for key in (history, None)
    )
    both = sorted((old[story], new[story]) for story in old.keys() & new.keys())
    marks_there = [0, *accumulate((id for _, id in both), max)] if both else [max(new.values(), default=0)]
    follows = select(Subscription.id, Subscription.backlog_through, Subscription.seen_through)
    changes = []
    for id, *marks in connection.execute(
        follows.where(Subscription.feed_id == old_id, Subscription.server.is_(None))
    ):
        mark = marks_there[bisect_right(both, max(marks), key=lambda ids: ids[0])]
        changes.append({"id": id, "backlog_through": max(mark, *marks), "seen_through": 0})
    if changes:
        session.execute(update(Subscription), changes)
