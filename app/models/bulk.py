"""Writing and reading many rows in one step. docs/performance.md says what each gains."""

from collections import namedtuple
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import JSON, Connection, Executable, Select, func, select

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
    """From tuples, since SQLAlchemy builds and checks a dict for every row. Defaults are not filled in.

    Each statement holds many rows, because FTS5 flushes its index after each.
    """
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


def fetch_rows(
    connection: Connection, query: Select[*tuple[Any, ...]], values: Mapping[str, Any]
) -> Sequence[Any]:
    """The rows of a query that is built once, in no promised order.

    SQLite's driver releases the GIL for every row, and among busy threads each costs a context switch.
    So SQLite joins the rows into one JSON array.
    """
    dialect = connection.dialect
    if dialect.name != "sqlite":
        return connection.execute(query, values).all()
    statement, row_type = _as_json_array(query)
    rows = msgspec.json.decode(connection.scalar(statement, values))
    for index, column in enumerate(query.selected_columns):
        if convert := column.type.dialect_impl(dialect).result_processor(dialect, None):
            for row in rows:
                row[index] = convert(row[index])
    return list(map(row_type._make, rows))


@lru_cache(maxsize=500)
def _as_json_array(query: Select[*tuple[Any, ...]]) -> tuple[Executable, Any]:
    columns = query.subquery().c
    row_type = namedtuple("Row", columns.keys(), rename=True)  # type: ignore[misc]
    return select(func.json_group_array(func.json_array(*columns))), row_type
