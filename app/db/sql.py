"""SQL helpers for both SQLite and PostgreSQL: list membership, due times, and bulk inserts and reads.

docs/performance.md says what the bulk helpers gain.
"""

from collections import namedtuple
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import chain
from typing import Any

import msgspec
from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    BindParameter,
    ColumnElement,
    Connection,
    Dialect,
    Executable,
    Select,
    Text,
    bindparam,
    func,
    or_,
    select,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import InstrumentedAttribute
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.expression import FunctionElement
from sqlalchemy.types import TypeEngine

from app.db.base import Base

_TEXT_LIST, _NUMBER_LIST = (
    JSON().with_variant(ARRAY[Any](item), "postgresql") for item in (Text, BigInteger)
)
_CLOCK_SKEW = timedelta(hours=1)  # allowed between machines
# Only a few sizes, because the driver caches every prepared statement and long ones are large.
_ROWS_PER_STATEMENT = (512, 128, 32, 8, 1)


def among(column: Any, values: Collection[int] | Collection[str]) -> ColumnElement[bool]:
    """`column IN values`, with the list as one parameter, so that one statement serves every length."""
    return _in_list(column, None, value=list(values))


def among_parameter(column: Any, name: str) -> ColumnElement[bool]:
    """Like `among`, for a prebuilt statement that gets its list in the parameter `name`."""
    return _in_list(column, name)


def in_json_list(value: Any, column: Any) -> ColumnElement[bool]:
    """Whether `value` is in a column that holds a JSON list (JSONB on PostgreSQL)."""
    return _InJsonList(value, column).as_comparison(1, 2)


def looked_up_by(column: Any, value: Any) -> ColumnElement[bool]:
    """A join condition `column = value`, written so that PostgreSQL cannot hash the column's whole table."""
    return _InListOfOne(column, value).as_comparison(1, 2)


def due_condition(
    column: InstrumentedAttribute[datetime] | InstrumentedAttribute[datetime | None],
    now: datetime,
    longest: timedelta,
) -> ColumnElement[bool]:
    """The SQL condition that a due time has arrived.

    `longest` is the longest valid wait. A time beyond it was set by a clock that was ahead, and counts as
    due.
    """
    return or_(column <= now, column > now + longest + _CLOCK_SKEW)


def is_due_time(moment: datetime, now: datetime, longest: timedelta) -> bool:
    """The same test as `due_condition`, in Python."""
    return not now < moment <= now + longest + _CLOCK_SKEW


def first_rows(connection: Connection, count: int, *queries: Select[*tuple[Any, ...]]) -> list[Any]:
    """Up to `count` rows, with distinct first columns. A query runs only if the earlier gave too few."""
    found: dict[Any, Any] = {}
    for query in queries:
        if len(found) < count:
            found |= {row[0]: row for row in connection.execute(query.limit(count)).all()}
    return list(found.values())[:count]


def insert_rows(
    connection: Connection,
    model: type[Base],
    names: Sequence[str],
    rows: Sequence[tuple[Any, ...]],
    returning: str | None = None,
) -> list[Any]:
    """Bulk insert from tuples, avoiding SQLAlchemy's dict per row. Python-side defaults are not applied.

    Each statement holds many rows, because FTS5 flushes its index after every statement.
    """
    columns = ", ".join(f'"{name}"' for name in names)
    returned: list[Any] = []
    for source, values in _row_sources(
        connection.dialect, [model.__table__.c[name].type for name in names], rows
    ):
        sql = f"INSERT INTO {model.__tablename__} ({columns}) {source}"
        result = connection.exec_driver_sql(f"{sql} RETURNING {returning}" if returning else sql, values)
        returned += result.all() if returning else ()
    return returned


def fetch_rows(
    connection: Connection, query: Select[*tuple[Any, ...]], values: Mapping[str, Any]
) -> Sequence[Any]:
    """Fetch the rows of a prebuilt query, in no guaranteed order.

    SQLite's driver releases the GIL for every row, which costs a context switch when other threads are busy.
    So on SQLite the rows are fetched as one JSON array.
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


class _InListOfOne(FunctionElement[bool]):
    inherit_cache = True


class _InJsonList(FunctionElement[bool]):
    inherit_cache = True


class _InList(FunctionElement[bool]):
    inherit_cache = True


def _in_list(column: Any, name: str | None, **value: Any) -> ColumnElement[bool]:
    list_type = _TEXT_LIST if isinstance(column.type, Text) else _NUMBER_LIST
    values: BindParameter[Any] = bindparam(name, type_=list_type, **value)
    return _InList(column, values).as_comparison(1, 2)


@compiles(_InList, "sqlite")
@compiles(_InJsonList, "sqlite")
def _in_list_on_sqlite(element: FunctionElement[bool], compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_InList, "postgresql")
def _in_list_on_postgresql(element: _InList, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} = ANY({values})"


@compiles(_InJsonList, "postgresql")
def _in_json_list_on_postgresql(element: _InJsonList, compiler: SQLCompiler, **options: Any) -> str:
    value, column = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} @> to_jsonb({value})"


@compiles(_InListOfOne)
def _in_list_of_one(element: _InListOfOne, compiler: SQLCompiler, **options: Any) -> str:
    column, value = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} = {value}" if compiler.dialect.name == "sqlite" else f"{column} = ANY(ARRAY[{value}])"


def _row_sources(
    dialect: Dialect, types: list[TypeEngine[Any]], rows: Sequence[tuple[Any, ...]]
) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The part of each INSERT that gives its rows, with the parameters."""
    if not rows:
        return
    bound, start = _bind_values(dialect, types, rows), 0
    if dialect.name == "postgresql":  # its driver is slow to take many parameters
        fields = ", ".join(f"(value ->> {n})::{kind.compile(dialect)}" for n, kind in enumerate(types))
        yield f"SELECT {fields} FROM jsonb_array_elements(%s::jsonb)", (msgspec.json.encode(bound).decode(),)
        return
    for size in _ROWS_PER_STATEMENT:
        while len(batch := bound[start : start + size]) == size:
            placeholders = ", ".join([f"({', '.join('?' * len(types))})"] * size)
            yield f"VALUES {placeholders}", tuple(chain.from_iterable(batch))
            start += size


def _bind_values(
    dialect: Dialect, types: list[TypeEngine[Any]], rows: Sequence[tuple[Any, ...]]
) -> list[tuple[Any, ...]]:
    columns = list[Iterable[Any]]()
    for kind, values in zip(types, zip(*rows, strict=True), strict=True):
        # The standard library builds an encoder for every value. msgspec takes only well-formed text.
        if isinstance(kind, JSON):
            columns.append(map(bytes.decode, map(msgspec.json.encode, values)))
        else:
            convert = kind.dialect_impl(dialect).bind_processor(dialect)
            columns.append(map(convert, values) if convert else values)
    return list(zip(*columns, strict=True))


@lru_cache(maxsize=500)
def _as_json_array(query: Select[*tuple[Any, ...]]) -> tuple[Executable, Any]:
    columns = query.subquery().c
    row_type = namedtuple("Row", columns.keys(), rename=True)  # type: ignore[misc]
    return select(func.json_group_array(func.json_array(*columns))), row_type
