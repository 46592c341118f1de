"""What the console shows: daily totals, the rules as typed, and whom an audit entry is about."""

import re
from urllib.parse import urlsplit

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

ABOUT_THE_DIRECTORY = ("hid", "unhid", "blocked", "unblocked", "dismissed a report on")


def upgrade() -> None:
    op.create_table(
        "daily_totals",
        sa.Column("day", sa.BigInteger, autoincrement=False, nullable=False),
        sa.Column("counted_at", sa.BigInteger, nullable=False),
        *(sa.Column(name, NUMBER, nullable=False) for name in ("servers", "people", "shares")),
        sa.PrimaryKeyConstraint("day", name="pk_daily_totals"),
    )
    op.add_column("hub_state", sa.Column("rules_text", TEXT))
    op.add_column("users", sa.Column("last_import", sa.JSON))
    op.add_column("audit_log", sa.Column("label", TEXT))
    op.add_column("audit_log", sa.Column("reversed_host", TEXT))
    op.create_index("ix_audit_log_reversed_host", "audit_log", ["reversed_host"])
    _describe_entries(op.get_bind())


def _describe_entries(connection: sa.Connection) -> None:
    entries = "SELECT id, action, target, domain, reason FROM audit_log ORDER BY id"
    changes, titles = [], dict[str, str]()
    for id, action, target, domain, reason in connection.execute(sa.text(entries)).all():
        if not domain and action not in ABOUT_THE_DIRECTORY:
            continue
        label, host = None, target.rpartition("@")[2]
        if re.fullmatch("[0-9a-f]{16}", target):
            if reason:  # which held the headline
                titles[target], reason = reason, None
            label, host = _article(connection, target)
            label = titles.get(target) or label
        reversed_host = host and "".join(f"{part}." for part in reversed(host.split(".")))
        changes.append({"id": id, "label": label, "host": reversed_host, "reason": reason})
    if changes:
        update = "UPDATE audit_log SET label = :label, reversed_host = :host, reason = :reason WHERE id = :id"
        connection.execute(sa.text(update), changes)


def _article(connection: sa.Connection, key: str) -> tuple[str | None, str | None]:
    """Its headline and publisher. One that was hidden before anyone shared it has only its address."""
    shared = sa.text("SELECT title, publisher FROM articles WHERE key = :key")
    if row := connection.execute(shared, {"key": key}).first():
        return row.title, row.publisher
    hidden = sa.text("SELECT label FROM restrictions WHERE target = :key AND label LIKE 'http%'")
    url = connection.scalar(hidden, {"key": key})
    return url, url and (urlsplit(url).hostname or "").removeprefix("www.")
