"""`IN` with one parameter for the whole list, so that one statement serves every length."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import ARRAY, JSON, BigInteger, BindParameter, ColumnElement, Text, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.expression import FunctionElement

_TEXTS, _NUMBERS = (JSON().with_variant(ARRAY[Any](item), "postgresql") for item in (Text, BigInteger))


def among(column: Any, values: Collection[int] | Collection[str]) -> ColumnElement[bool]:
    return _in_list(column, None, value=list(values))


def among_parameter(column: Any, name: str) -> ColumnElement[bool]:
    """For a statement that is built once, and given a list under this name each time."""
    return _in_list(column, name)


def in_json_list(value: Any, column: Any) -> ColumnElement[bool]:
    """For a column that holds a list, as JSONB on PostgreSQL."""
    return _InJsonList(value, column).as_comparison(1, 2)


def looked_up_by(column: Any, value: Any) -> ColumnElement[bool]:
    """A join's `column = value`, for which PostgreSQL cannot hash the column's whole table."""
    return _InListOfOne(column, value).as_comparison(1, 2)


class _InListOfOne(FunctionElement[bool]):
    inherit_cache = True


class _InJsonList(FunctionElement[bool]):
    inherit_cache = True


class _InList(FunctionElement[bool]):
    inherit_cache = True


def _in_list(column: Any, name: str | None, **value: Any) -> ColumnElement[bool]:
    list_type = _TEXTS if isinstance(column.type, Text) else _NUMBERS
    values: BindParameter[Any] = bindparam(name, type_=list_type, **value)
    return _InList(column, values).as_comparison(1, 2)


@compiles(_InList, "sqlite")
@compiles(_InJsonList, "sqlite")
def _on_sqlite(element: FunctionElement[bool], compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_InList, "postgresql")
def _on_postgresql(element: _InList, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} = ANY({values})"


@compiles(_InJsonList, "postgresql")
def _in_jsonb(element: _InJsonList, compiler: SQLCompiler, **options: Any) -> str:
    value, column = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} @> to_jsonb({value})"


@compiles(_InListOfOne)
def _in_list_of_one(element: _InListOfOne, compiler: SQLCompiler, **options: Any) -> str:
    column, value = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} = {value}" if compiler.dialect.name == "sqlite" else f"{column} = ANY(ARRAY[{value}])"
