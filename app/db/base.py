"""The declarative base, and column types that behave alike on SQLite and PostgreSQL."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    Dialect,
    Index,
    Integer,
    MetaData,
    Text,
    TextClause,
    TypeDecorator,
    and_,
)
from sqlalchemy.orm import DeclarativeBase, mapped_column

from app.protocol.fields import Link

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)


class Instant(TypeDecorator[datetime]):
    """An aware datetime stored as Unix milliseconds, which is the protocol's precision and needs no zone."""

    impl = BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> int | None:
        return None if value is None else (value - EPOCH) // MILLISECOND

    def process_result_value(self, value: int | None, dialect: Dialect) -> datetime | None:
        return None if value is None else EPOCH + value * MILLISECOND


# With the C collation both databases sort by code point, whatever the server's locale.
String = Text().with_variant(Text(collation="C"), "postgresql")
# SQLite autoincrements only a column of type INTEGER, which is 64 bits wide there.
Number = BigInteger().with_variant(Integer(), "sqlite")

Id = Annotated[int, mapped_column(primary_key=True)]

# For tables whose ids are remembered elsewhere: a deleted row's id must never come to mean another row.
NEVER_REUSE_IDS = {"sqlite_autoincrement": True}


def begins_with(column: Any, prefix: str) -> ColumnElement[bool]:
    """A prefix match as a range, which can use an index. PostgreSQL refuses BETWEEN with a collation."""
    return and_(column >= prefix, column <= prefix + "\U0010ffff")


def partial_index(name: str, where: TextClause, *columns: str) -> Index:
    """Queries must use the condition's exact text to match the index."""
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: String,
        int: Number,
        datetime: Instant,
        list[str]: JSON,
        list[int]: JSON,
        list[Link]: JSON,
        dict[str, int]: JSON,
        dict[str, Any]: JSON,
    }
