"""Host back-off and the weekly unconditional read for the crawl too, and a due time for icons."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
INSTANT = sa.BigInteger()
ICON_INTERVAL = 30 * 86_400_000


def upgrade() -> None:
    op.create_table(
        "host_backoffs",
        sa.Column("host", TEXT, primary_key=True),
        sa.Column("until", INSTANT, nullable=False),
    )
    op.execute("INSERT INTO host_backoffs (host, until) SELECT host, until FROM host_rests")
    op.drop_table("host_rests")
    # Left empty, so that the next crawl downloads whatever a host's frozen validators have been hiding.
    op.add_column("servers", sa.Column("downloaded_at", INSTANT))
    op.add_column("shared_feeds", sa.Column("downloaded_at", INSTANT))

    op.execute("ALTER TABLE web_feeds RENAME COLUMN icon_sought_at TO icon_due_at")
    op.execute(f"UPDATE web_feeds SET icon_due_at = icon_due_at + {ICON_INTERVAL}")
    op.create_index("ix_web_feeds_icon_due_at", "web_feeds", ["icon_due_at"])
