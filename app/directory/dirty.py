"""Queues of the articles, people, topics and sites to recompute, and helpers that drain them in batches.

A queue entry commits with the change that caused it, so none is lost. A person who is shown, hidden or
removed may have very many articles, so `Person.dirty` is set instead and their articles are queued later.
"""

import math
import time
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from sqlalchemy import Select, delete, exists, func, insert, or_, select, update
from sqlalchemy.orm import Session

from app.db.base import EPOCH, Base
from app.db.sql import among
from app.directory.departed_shares import delete_shares
from app.hub import Hub
from app.models.directory import DirtyArticle, Person, Share, SharedFeed
from app.models.state import mark_changed
from app.models.topics import DirtyPerson, DirtySite, DirtyTopic

SHARES_PER_WRITE = 4000
# Column values that force a shared feed to be fetched and parsed in full again.
FORCE_REFETCH = {
    "etag": None,
    "last_modified": None,
    "digest": None,
    "read_at": EPOCH,
}

_PEOPLE_PER_WRITE, _BYTES_PER_WRITE = 200, 10_000_000
_BYTES_PER_FEED = 2000  # the nominal size of an empty feed

T = TypeVar("T")


def mark_articles_dirty(session: Session, article_ids: Select[int]) -> None:
    queued = exists().where(DirtyArticle.article_id == article_ids.selected_columns[0])
    session.execute(insert(DirtyArticle).from_select(["article_id"], article_ids.where(~queued).distinct()))


def mark_people_dirty(session: Session, person_ids: Collection[int]) -> None:
    _enqueue(session, DirtyPerson, DirtyPerson.person_id, person_ids)


def mark_topics_dirty(session: Session, keys: Collection[str]) -> None:
    _enqueue(session, DirtyTopic, DirtyTopic.key, keys)


def mark_sites_dirty(session: Session, names: Collection[str]) -> None:
    _enqueue(session, DirtySite, DirtySite.name, names)


def any_dirty_articles(session: Session, after: int = 0) -> bool:
    return bool(
        session.scalar(select(exists().where(DirtyArticle.article_id > after) | exists().where(Person.dirty)))
    )


def any_dirty_interests(session: Session) -> bool:
    queues = DirtyPerson.person_id, DirtyTopic.key, DirtySite.name
    return bool(session.scalar(select(or_(*(exists(select(queue)) for queue in queues)))))


def any_dirty(session: Session) -> bool:
    return any_dirty_articles(session) or any_dirty_interests(session)


def queue_people_articles(session: Session) -> bool:
    """Queue the articles of a batch of `Person.dirty` people, and delete any who were removed.

    Returns False if nobody was waiting.
    """
    connection = session.connection()
    staying, leaving = _next_people(session)
    if staying:
        mark_articles_dirty(session, select(Share.article_id).where(among(Share.person_id, staying)))
        connection.execute(update(Person).where(among(Person.id, staying)).values(dirty=False))
    if leaving:
        share_ids = select(Share.id).where(among(Share.person_id, leaving))
        shares = connection.scalars(share_ids.limit(SHARES_PER_WRITE)).all()
        mark_articles_dirty(session, select(Share.article_id).where(among(Share.id, shares)))
        delete_shares(session, among(Share.id, shares))
        if len(shares) < SHARES_PER_WRITE:
            connection.execute(delete(Person).where(among(Person.id, leaving)))
        else:  # they may be published again before their remaining shares are deleted
            connection.execute(
                update(SharedFeed).where(among(SharedFeed.person_id, leaving)).values(FORCE_REFETCH)
            )
    return bool(staying or leaving)


def drain(
    hub: Hub,
    any_waiting: Callable[[Session], bool],
    recompute_batch: Callable[[Session], None],
    seconds: float = math.inf,
) -> None:
    """Run `recompute_batch` until the queue is empty or the time is up, then invalidate cached pages.

    A transaction ends early for any other writer that waits.
    """
    stop_at = time.monotonic() + seconds
    with hub.db.read() as session:
        goes_on = any_waiting(session)
    while goes_on:
        with hub.db.write() as session:
            for _ in range(hub.db.batches_per_write):
                recompute_batch(session)
                if not (goes_on := any_waiting(session) and time.monotonic() < stop_at):
                    mark_changed(session)
                if not goes_on or hub.db.write_lock.is_wanted:
                    break


def next_batch(session: Session, keys_and_sizes: Select[T, int], max_size: int) -> list[T]:
    """Take keys until their sizes add up to `max_size`, so that memory does not grow with the network."""
    keys, total = [], 0
    with session.connection().execute(keys_and_sizes) as rows:
        for key, size in rows:
            keys.append(key)
            if (total := total + size) >= max_size:
                break
    return keys


def _enqueue(
    session: Session, model: type[Base], column: Any, values: Collection[int] | Collection[str]
) -> None:
    if values:
        connection = session.connection()
        queued = set(connection.scalars(select(column).where(among(column, values))))
        if rows := [{column.name: value} for value in {*values} - queued]:
            connection.execute(insert(model), rows)


def _next_people(session: Session) -> tuple[list[int], list[int]]:
    """The next batch of `Person.dirty` ids, as (published, removed)."""
    feeds = select(func.sum(SharedFeed.stored_bytes + _BYTES_PER_FEED)).where(
        SharedFeed.person_id == Person.id
    )
    waiting = select(Person.id, Person.published, feeds.scalar_subquery()).where(Person.dirty)
    staying, leaving, total = list[int](), list[int](), 0
    for id, published, size in session.execute(waiting.limit(_PEOPLE_PER_WRITE)).all():
        (staying if published else leaving).append(id)
        total += int(size or 0)
        if total >= _BYTES_PER_WRITE:
            break
    return staying, leaving
