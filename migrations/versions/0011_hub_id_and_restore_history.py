"""What a restore needs in order to tell what has been withdrawn since a backup."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("hub_state", sa.Column("hub_id", TEXT))
    op.add_column("hub_state", sa.Column("restore_history", sa.JSON))
    op.execute(sa.text("UPDATE hub_state SET hub_id = :id").bindparams(id=secrets.token_hex(16)))
