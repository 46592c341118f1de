"""OAuth clients, grants and access tokens, and API tokens that only read. Existing ones keep their rights."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.BigInteger()


def upgrade() -> None:
    op.add_column(
        "credentials", sa.Column("read_only", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.create_table(
        "oauth_clients",
        sa.Column("id", TEXT, primary_key=True),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("redirect_uris", sa.JSON, nullable=False),
        sa.Column("secret_digest", TEXT),
        sa.Column("fresh_until", TIME),
        sa.Column("expires_at", TIME, nullable=False, index=True),
    )
    op.create_table(
        "oauth_grants",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("user_id", NUMBER, _owned_by("users"), nullable=False, index=True),
        sa.Column("client_id", TEXT, _owned_by("oauth_clients"), nullable=False, index=True),
        sa.Column("resource", TEXT, nullable=False),
        sa.Column("read_only", sa.Boolean, nullable=False),
        sa.Column("redirect_uri", TEXT, nullable=False),
        sa.Column("code_digest", TEXT, nullable=False, unique=True),
        sa.Column("code_challenge", TEXT, nullable=False),
        sa.Column("family_digest", TEXT, unique=True),
        sa.Column("refresh_digest", TEXT),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "oauth_access_tokens",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("grant_id", NUMBER, _owned_by("oauth_grants"), nullable=False, index=True),
        sa.Column("digest", TEXT, nullable=False, unique=True),
        sa.Column("read_only", sa.Boolean, nullable=False),
        sa.Column("expires_at", TIME, nullable=False),
        sqlite_autoincrement=True,
    )


def _owned_by(table: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", ondelete="CASCADE")
