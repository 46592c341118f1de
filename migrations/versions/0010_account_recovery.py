"""Who issued a reset link, a grant's recent refreshes, and registered clients that do not expire."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.BigInteger()
DAY = 86_400_000


def upgrade() -> None:
    op.add_column("credentials", sa.Column("issued_by", NUMBER))
    # An account has one link at most, so the log's last entry is about that one.
    op.execute(
        """UPDATE credentials SET issued_by = (
            SELECT issuer.id FROM audit_log
            JOIN users AS issuer ON issuer.name = audit_log.actor
            JOIN users AS holder ON holder.name = audit_log.target
            WHERE holder.id = credentials.user_id AND audit_log.action = 'issued a reset link for'
            ORDER BY audit_log.id DESC LIMIT 1
        ) WHERE kind = 'reset'"""
    )

    op.add_column("oauth_grants", sa.Column("recent_refreshes", sa.JSON))

    op.add_column("oauth_clients", sa.Column("used_at", TIME))
    op.add_column(
        "oauth_clients", sa.Column("was_connected", sa.Boolean, nullable=False, server_default=sa.false())
    )
    # A client expired a day after it registered, or 180 days after its last refresh.
    op.execute(f"UPDATE oauth_clients SET used_at = expires_at - {DAY}")
    op.execute(
        f"UPDATE oauth_clients SET was_connected = TRUE, used_at = expires_at - {180 * DAY}"
        f" WHERE used_at > {int(time.time() * 1000)}"
    )
    with op.batch_alter_table("oauth_clients") as clients:
        clients.alter_column("used_at", existing_type=TIME, nullable=False)
        clients.alter_column("expires_at", existing_type=TIME, nullable=True)
    op.execute("UPDATE oauth_clients SET expires_at = NULL WHERE fresh_until IS NULL")
