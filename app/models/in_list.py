"""`IN` with one parameter for the whole list, so that one statement serves every length."""

from typing import Any

from sqlalchemy import ARRAY, JSON, BigInteger, ColumnElement, Text, bindparam
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.expression import FunctionElement


class _InList(FunctionElement[bool]):
    inherit_cache = True


def in_list(column: Any, name: str | None = None, **value: Any) -> ColumnElement[bool]:
    """The list is the parameter of that name, or else is given here as `value`."""
    array = ARRAY[Any](Text if isinstance(column.type, Text) else BigInteger)
    values = bindparam(name, type_=JSON().with_variant(array, "postgresql"), **value)
    return _InList(column, values).as_comparison(1, 2)


@compiles(_InList, "sqlite")
def _on_sqlite(element: _InList, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({values}))"


@compiles(_InList, "postgresql")
def _on_postgresql(element: _InList, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} = ANY({values})"
