"""Queries that are made again and again: built once, with their rows fetched in one step.

SQLite's driver lets go of the interpreter for every row, and a busy process is slow to give it back. So
the database joins the rows into one JSON value.
"""

from collections import namedtuple
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from sqlalchemy import Dialect, Select, Text, TextualSelect, cast, func, select
from sqlalchemy.orm import Session

_Conversions = list[tuple[int, Callable[[Any], Any]]]


class Prepared:
    """Call it with a session and its bound parameters. Rows are named tuples, in the query's order."""

    def __init__(
        self, query: Select[*tuple[Any, ...]] | TextualSelect, row: type[tuple[Any, ...]] | None = None
    ) -> None:
        self._rows = query.subquery()
        row = row or namedtuple("Row", self._rows.c.keys(), rename=True)
        self._make_row = partial(tuple.__new__, row)
        self._by_dialect: dict[str, tuple[Select[Any], _Conversions]] = {}

    def __call__(self, session: Session, **values: Any) -> list[Any]:
        connection = session.connection()
        name = connection.dialect.name
        if name not in self._by_dialect:
            self._by_dialect[name] = self._prepare(connection.dialect)
        statement, conversions = self._by_dialect[name]
        rows = msgspec.json.decode(connection.scalar(statement, values) or "[]")
        for place, convert in conversions:
            for row in rows:
                row[place] = convert(row[place])
        return list(map(self._make_row, rows))

    def _prepare(self, dialect: Dialect) -> tuple[Select[Any], _Conversions]:
        columns = list(self._rows.c)
        if dialect.name == "sqlite":
            joined: Any = func.json_group_array(func.json_array(*columns))
        else:
            joined = cast(func.json_agg(func.json_build_array(*columns)), Text)
        converters = (column.type.dialect_impl(dialect).result_processor(dialect, None) for column in columns)
        return select(joined), [(place, convert) for place, convert in enumerate(converters) if convert]
