"""Pagination by page number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy import Select, func
from sqlalchemy.orm import Session

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Page(Generic[T]):
    items: Sequence[T]
    number: int
    size: int
    total: int

    @property
    def last(self) -> int:
        return last_page(self.total, self.size)

    def with_items(self, items: Sequence[U]) -> "Page[U]":
        """The same page with its items replaced."""
        return Page(items, self.number, self.size, self.total)


def last_page(total: int, size: int) -> int:
    return max(1, -(-total // size))


def page_bounds(asked: int, size: int, total: int) -> tuple[int, int]:
    """The number of the nearest page that exists, and its offset."""
    number = min(max(asked, 1), last_page(total, size))
    return number, (number - 1) * size


def paged(session: Session, rows: Select[T], page: int, size: int = 50) -> Page[T]:
    """One page of a query's results."""
    count = rows.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
    total = session.scalar(count) or 0
    number, offset = page_bounds(page, size, total)
    return Page(session.scalars(rows.offset(offset).limit(size)).all(), number, size, total)


def page_of(items: Sequence[T], page: int, size: int) -> Page[T]:
    """One page of a list that is already in memory."""
    number, offset = page_bounds(page, size, len(items))
    return Page(items[offset : offset + size], number, size, len(items))
