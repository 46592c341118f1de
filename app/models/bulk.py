"""Inserting many rows at once, from tuples.

SQLAlchemy builds and checks a dict for every row, which slows a first crawl (see docs/performance.md).
This converts values with the columns' own types, a column at a time, and hands them straight to the driver.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import JSON, Connection

from app.models.base import Base

# The driver keeps each statement that it has prepared, and long ones are large. So they come in few sizes.
_ROWS_PER_STATEMENT = (512, 128, 32, 8, 1)


def insert_rows(
    connection: Connection,
    model: type[Base],
    names: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    returning: str | None = None,
) -> list[Any]:
    """Many rows per statement, since FTS5 flushes its index after each. Defaults are not filled in."""
    placeholder = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    one = f"({', '.join([placeholder] * len(names))})"
    columns = ", ".join(f'"{name}"' for name in names)
    returned: list[Any] = []
    for some in _statements(_converted(connection, model, names, rows)):
        sql = f"INSERT INTO {model.__tablename__} ({columns}) VALUES {', '.join([one] * len(some))}"
        values = tuple(chain.from_iterable(some))
        result = connection.exec_driver_sql(f"{sql} RETURNING {returning}" if returning else sql, values)
        returned += result.all() if returning else ()
    return returned


def _statements(rows: list[tuple[Any, ...]]) -> Iterator[list[tuple[Any, ...]]]:
    start = 0
    for size in _ROWS_PER_STATEMENT:
        while len(rows) - start >= size:
            yield rows[start : start + size]
            start += size


def _converted(
    connection: Connection, model: type[Base], names: Sequence[str], rows: Sequence[tuple[Any, ...]]
) -> list[tuple[Any, ...]]:
    if not rows:
        return []
    dialect, columns = connection.dialect, list[Iterable[Any]]()
    for name, values in zip(names, zip(*rows, strict=True), strict=True):
        kind = model.__table__.c[name].type
        # The standard library builds an encoder for every value. msgspec takes only well-formed text.
        if isinstance(kind, JSON):
            columns.append(map(bytes.decode, map(msgspec.json.encode, values)))
        else:
            convert = kind.dialect_impl(dialect).bind_processor(dialect)
            columns.append(map(convert, values) if convert else values)
    return list(zip(*columns, strict=True))
