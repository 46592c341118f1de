"""What quotas count, and what lets a roster be written in short transactions."""

import json
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    for table in ("servers", "shared_feeds", "web_feeds", "users"):
        op.add_column(table, sa.Column("stored_bytes", NUMBER, nullable=False, server_default="0"))
    for table in ("servers", "users"):
        op.add_column(table, sa.Column("trimmed_at", sa.BigInteger))
        op.create_index(f"ix_{table}_stored_bytes", table, ["stored_bytes"])
    op.add_column("servers", sa.Column("roster_size", NUMBER, nullable=False, server_default="0"))
    op.add_column("web_items", sa.Column("size", NUMBER, nullable=False, server_default="0"))
    op.add_column("people", sa.Column("public_json", TEXT, nullable=False, server_default="{}"))
    op.add_column("people", sa.Column("published", sa.Boolean, nullable=False, server_default=sa.true()))
    op.add_column("people", sa.Column("unsettled", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_index("ix_people_unsettled", "people", ["unsettled"])

    texts = ("url", "title", "excerpt", "image_url", "copy_url", "guid")
    share = " + ".join(f"coalesce(length({name}), 0)" for name in texts)
    op.execute("UPDATE web_items SET size = length(CAST(card AS TEXT)) + 200")
    for table, column, value, rows in (
        ("servers", "roster_size", "1", "people WHERE server_id"),
        ("shared_feeds", "stored_bytes", f"2 * ({share}) + 300", "shares WHERE feed_id"),
        ("servers", "stored_bytes", "shared_feeds.stored_bytes", "shared_feeds WHERE server_id"),
        ("web_feeds", "stored_bytes", "size", "web_items WHERE feed_id"),
    ):
        op.execute(
            f"UPDATE {table} SET {column} = (SELECT coalesce(sum({value}), 0) FROM {rows} = {table}.id)"
        )
    for id, name in op.get_bind().execute(sa.text("SELECT id, name FROM servers")).all():
        _write_public_json(op.get_bind(), id, name)


def _write_public_json(connection: sa.Connection, server_id: int, server: str) -> None:
    def rows(sql: str) -> Any:
        return connection.execute(sa.text(sql), {"server": server_id}).all()

    feeds = defaultdict(list)
    for person_id, *values in rows(
        "SELECT person_id, basename, title, description, xml_url, html_url FROM shared_feeds"
        " WHERE server_id = :server ORDER BY position"
    ):
        feeds[person_id].append(_present(("basename", "title", "description", "xml", "html"), values))
    names, changes = ("server", "handle", "displayName", "bio", "website", "links", "avatarUrl", "feeds"), []
    for id, *profile, links, avatar_url in rows(
        "SELECT id, handle, display_name, bio, website, CAST(links AS TEXT), avatar_url FROM people"
        " WHERE server_id = :server"
    ):
        person = _present(names, [server, *profile, json.loads(links), avatar_url, feeds[id]])
        changes.append({"id": id, "json": json.dumps(person, ensure_ascii=False, separators=(",", ":"))})
    if changes:
        connection.execute(sa.text("UPDATE people SET public_json = :json WHERE id = :id"), changes)


def _present(names: tuple[str, ...], values: list[Any]) -> dict[str, Any]:
    return {name: value for name, value in zip(names, values, strict=True) if value is not None}
