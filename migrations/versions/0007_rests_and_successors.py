"""Hosts rest after a 429. A web feed notes where redirects led it, its successor and its site's icon."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INSTANT = sa.BigInteger()


def upgrade() -> None:
    op.create_table(
        "host_rests", sa.Column("host", TEXT, primary_key=True), sa.Column("until", INSTANT, nullable=False)
    )
    for name in ("site_icon", "successor", "led_to"):
        op.add_column("web_feeds", sa.Column(name, TEXT))
    for name in ("icon_sought_at", "led_to_due_at", "downloaded_at"):
        op.add_column("web_feeds", sa.Column(name, INSTANT))
    op.add_column("web_feeds", sa.Column("item_count", NUMBER, nullable=False, server_default="0"))
    for table, name in (("web_feeds", "trying_successor"), ("follows", "site_wide")):
        op.add_column(table, sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("ix_web_feeds_led_to", "web_feeds", ["led_to"])
    # Each feed is parsed anew at its next read, for what earlier parsing passed over, such as a new address.
    op.execute("UPDATE web_feeds SET digest = NULL")
