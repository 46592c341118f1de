"""Profiles and shares made on the hub, remarks and articles' own pages. Some columns get plainer names."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INSTANT = sa.BigInteger()


def upgrade() -> None:
    _rename()
    _create_tables()
    for table, column in (
        ("servers", "local"),
        ("articles", "disputed"),
        ("credentials", "can_share"),
        ("oauth_grants", "can_share"),
        ("oauth_access_tokens", "can_share"),
    ):
        op.add_column(table, sa.Column(column, sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_index("ix_servers_local", "servers", ["local"])
    op.add_column("shares", sa.Column("remark", TEXT))

    # A feed's next download is parsed even if it is unchanged, since it may already hold remarks.
    op.execute("UPDATE shared_feeds SET digest = '' WHERE digest IS NOT NULL")
    # Articles that can be ranked are queued, to find which are disputed.
    op.execute(
        "INSERT INTO dirty_articles (article_id) SELECT id FROM articles WHERE max_score > 1"
        " AND NOT EXISTS (SELECT 1 FROM dirty_articles WHERE article_id = articles.id)"
    )


def _rename() -> None:
    for name in ("articles", "people", "topics"):
        op.rename_table(f"unsettled_{name}", f"dirty_{name}")
    op.drop_index("ix_people_unsettled", "people")
    for table, old, new in (
        ("people", "unsettled", "dirty"),
        ("articles", "reach", "max_score"),
        ("web_feeds", "pace", "schedule"),
        ("web_feeds", "resting", "backing_off"),
    ):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    op.create_index("ix_people_dirty", "people", ["dirty"])


def _create_tables() -> None:
    op.create_table(
        "local_profiles",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column(
            "user_id", NUMBER, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False, unique=True
        ),
        sa.Column("handle", TEXT, unique=True),
        sa.Column("display_name", TEXT, nullable=False),
        sa.Column("bio", TEXT),
        sa.Column("website", TEXT),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("state_since", INSTANT, nullable=False),
        sa.Column("reason", TEXT),
        sa.Column("was_approved", sa.Boolean(), nullable=False),
        sa.Column("revision", NUMBER, nullable=False),
        sa.Column("dirty", sa.Boolean(), nullable=False, index=True),
        sa.Index("ix_local_profiles_state_state_since", "state", "state_since"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "local_shares",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column(
            "profile_id", NUMBER, sa.ForeignKey("local_profiles.id", ondelete="CASCADE"), nullable=False
        ),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("excerpt", TEXT),
        sa.Column("image_url", TEXT),
        sa.Column("provisional", sa.Boolean(), nullable=False),
        sa.Column("remark", TEXT),
        sa.Column("topics", sa.JSON(), nullable=False),
        sa.Column("shared_at", INSTANT, nullable=False),
        sa.UniqueConstraint("key", "profile_id"),
        sa.Index("ix_local_shares_profile_id_id", "profile_id", "id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "reserved_handles",
        sa.Column("digest", TEXT, primary_key=True),
        sa.Column("user_id", NUMBER, sa.ForeignKey("users.id", ondelete="SET NULL"), index=True),
    )
    op.create_table(
        "article_pages",
        sa.Column("key", TEXT, primary_key=True),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("tried", sa.JSON(), nullable=False),
        sa.Column("due_at", INSTANT, index=True),
        sa.Column("attempts", NUMBER, nullable=False),
        sa.Column("title", TEXT),
        sa.Column("excerpt", TEXT),
        sa.Column("image_url", TEXT),
        sa.Column("is_open_graph", sa.Boolean(), nullable=False),
    )
