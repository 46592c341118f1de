"""Copying a SQLite hub into an empty PostgreSQL database."""

from sqlalchemy import Connection, Table, func, inspect, select, text, update

from app.db.base import Base
from app.db.database import Database
from app.db.schema import migrate
from app.errors import HubError
from app.models.directory import Server
from app.models.feeds import WebFeed
from app.models.state import HubState

# A hub that was started but never used has rows in these alone.
_NEVER_EMPTY = {"hub_state", "documents", "reason_presets"}


def copy_to_postgres(source: Database, target: Database) -> None:
    """Copy a snapshot of the source in one transaction, so that a failure leaves the target empty."""
    known_tables = {*Base.metadata.tables, "alembic_version"}
    if unknown_tables := set(inspect(target.engine).get_table_names()) - known_tables:
        raise _not_empty(f"a table named {min(unknown_tables)}")
    migrate(target)
    tables = Base.metadata.sorted_tables  # parents first
    # A write transaction on the source too, which holds off programs that know nothing of the usage lock.
    with source.write() as reading, target.write() as writing:
        old, new = reading.connection(), writing.connection()
        generation = new.execute(select(HubState.generation)).scalar_one()
        for table in tables:
            if table.name in _NEVER_EMPTY:
                new.execute(table.delete())
            elif new.execute(select(table).limit(1)).first():
                raise _not_empty(f"rows in {table.name}")
        for table in tables:
            _copy_rows(old, new, table)
            _sync_sequence(old, new, table)
        for leased in (Server, WebFeed):
            new.execute(update(leased).where(leased.holder.is_not(None)).values(holder=None))
        # Invalidate anything that a site already running on the target has cached.
        new.execute(update(HubState).values(generation=HubState.generation + generation + 1))
        new.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in tables)}")


def _not_empty(finding: str) -> HubError:
    return HubError(f"The PostgreSQL database is not empty: it has {finding}. Nothing was copied.")


def _copy_rows(old: Connection, new: Connection, table: Table) -> None:
    """Copy a table with COPY, which reads SQLite's raw values: numeric times, JSON text, 0 and 1 booleans."""
    import psycopg

    columns = ", ".join(f'"{column.name}"' for column in table.columns)
    driver = new.connection.driver_connection
    assert driver
    try:
        with driver.cursor() as cursor, cursor.copy(f"COPY {table.name} ({columns}) FROM STDIN") as copy:
            for row in old.exec_driver_sql(f"SELECT {columns} FROM {table.name}"):
                copy.write_row(tuple(row))
    except psycopg.Error as error:
        cause = error.diag.message_primary or error
        raise HubError(
            f"PostgreSQL refused the rows of {table.name}: {cause}. Nothing was copied."
        ) from error


def _sync_sequence(old: Connection, new: Connection, table: Table) -> None:
    """Set the table's sequence to the highest id ever issued, which may be a deleted row's."""
    if (column := table.autoincrement_column) is None:
        return
    last_issued = old.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
    if highest := last_issued or old.scalar(select(func.max(column))):
        new.execute(select(func.setval(func.pg_get_serial_sequence(table.name, column.name), highest)))
