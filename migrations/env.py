"""Alembic's entry point. The hub hands it a connection; the `alembic` command uses the settings."""

from alembic import context
from sqlalchemy import Connection

import app.models  # noqa: F401 (it fills the metadata)
from app.db.base import Base
from app.db.database import make_engine
from app.db.schema import comparison_filters
from app.settings import load_settings


def run(connection: Connection) -> None:
    context.configure(
        connection=connection,
        target_metadata=Base.metadata,
        render_as_batch=True,
        **comparison_filters(connection),
    )
    with context.begin_transaction():
        context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with make_engine(load_settings().database).connect() as own:
        run(own)
