"""Working through a queue of things to add up again."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy import Select
from sqlalchemy.orm import Session

from app.hub import Hub
from app.models.state import mark_changed

T = TypeVar("T")


def drain(hub: Hub, any_waiting: Callable[[Session], bool], settle_some: Callable[[Session], None]) -> None:
    """In short transactions, so that other writers get their turn. The last one outdates cached pages."""
    with hub.db.read() as session:
        waiting = any_waiting(session)
    while waiting:
        with hub.db.write() as session:
            settle_some(session)
            if not (waiting := any_waiting(session)):
                mark_changed(session)


def next_batch(session: Session, keys_and_sizes: Select[T, int], most: int) -> list[T]:
    """The first keys, until their sizes add up to `most`, so that memory does not grow with the network."""
    keys, total = [], 0
    with session.connection().execute(keys_and_sizes) as rows:
        for key, size in rows:
            keys.append(key)
            if (total := total + size) >= most:
                break
    return keys
