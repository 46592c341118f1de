"""Stands in for a later release, by adding a migration to a copy of today's."""

import shutil

from app.db import schema

_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9998", "{latest}"

def upgrade():
    with op.batch_alter_table("users", recreate="{recreate}") as users:
        users.add_column(sa.Column("motto", sa.Text))
    {last_step}
"""


def add_migration(monkeypatch, folder, on_sqlite=True, last_step=""):
    """On SQLite it remakes a parent table, the kind of change that could take the children with it."""
    copy = shutil.copytree(schema.MIGRATIONS, folder / "migrations")
    text = _MIGRATION.format(
        latest=schema.known_revisions()[-1], recreate="always" if on_sqlite else "auto", last_step=last_step
    )
    (copy / "versions" / "9998_mottoes.py").write_text(text)
    monkeypatch.setattr(schema, "MIGRATIONS", copy)
