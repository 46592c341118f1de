"""A row of `subscriptions` for every followed feed, with `person_follows` for whole people.

Until now a feed that a followed person added later had no row, and was listed as 10**12 plus the feed's id.
"""

from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0015"
down_revision = "0014"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
LIST = sa.JSON().with_variant(JSONB(), "postgresql")
LATER_FEEDS, MAX_SUBSCRIPTIONS = 10**12, 2000

COPIED = (
    "id, user_id, feed_id, server, handle, basename, url, title, folder, muted, was_http, site_wide,"
    " histories, created_at, backlog_through, seen_through"
)
FEEDS = "servers s JOIN people p ON p.server_id = s.id JOIN shared_feeds f ON f.person_id = p.id"
WHOLE = "w.server IS NOT NULL AND w.basename IS NULL"
LINK = f"""UPDATE subscriptions SET shared_feed_id = (
    SELECT f.id FROM {FEEDS} WHERE p.visible AND s.name = subscriptions.server
        AND p.handle = subscriptions.handle AND f.basename = subscriptions.basename
) WHERE server IS NOT NULL"""
NEWEST = """UPDATE subscriptions SET newest_at = x.at, newest_id = x.last FROM (
    SELECT feed_id AS feed, max({at}) AS at, max(id) AS last FROM {table} GROUP BY feed_id
) AS x WHERE x.feed = {feed} AND server IS {server}"""
# Those of a person who is hidden for now were given ids too, while they were shown.
LATER = f"""SELECT w.id AS follow, w.user_id, f.id, f.basename, f.xml_url FROM {FEEDS}
    JOIN follows w ON w.server = s.name AND w.handle = p.handle AND {WHOLE}
    WHERE s.state = 'listed' AND p.published AND NOT EXISTS (
        SELECT 1 FROM follows o WHERE o.user_id = w.user_id AND o.server = w.server AND o.handle = w.handle
            AND o.basename = f.basename
    ) ORDER BY p.visible DESC, f.id"""
INHERIT = """INSERT INTO subscriptions (
        legacy_id, basename, url, user_id, server, handle, folder, muted,
        created_at, backlog_through, seen_through
    ) SELECT CAST(:legacy_id AS BIGINT), CAST(:basename AS TEXT), CAST(:url AS TEXT),
        user_id, server, handle, folder, muted, created_at, backlog_through, seen_through
    FROM follows WHERE id = :follow"""


def upgrade() -> None:
    person_follows = _create_tables()
    connection = op.get_bind()
    op.execute(
        f"INSERT INTO subscriptions (legacy_id, {COPIED}) SELECT listed_as, {COPIED} FROM follows w"
        f" WHERE NOT excluded AND NOT ({WHOLE})"
    )
    _continue_ids(connection)
    _add_later_feeds(connection)
    _follow_people(connection, person_follows)
    op.execute(LINK)
    op.execute(NEWEST.format(table="shares", at="shared_at", feed="shared_feed_id", server="NOT NULL"))
    op.execute(NEWEST.format(table="web_items", at="sort_at", feed="feed_id", server="NULL"))
    op.drop_table("follows")
    op.drop_table("readers")

    op.add_column("hub_state", sa.Column("spare_follows", NUMBER))
    op.drop_index("ix_shares_article_id_shared_at_person_id", "shares")
    _index("shares", "article_id", "shared_at", "person_id", "feed_id")


def _index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def _owner(**options: Any) -> sa.Column[int]:
    return sa.Column(
        "user_id", NUMBER, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False, **options
    )


def _create_tables() -> sa.Table:
    op.create_table(
        "subscriptions",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("legacy_id", NUMBER),
        _owner(),
        sa.Column("feed_id", NUMBER, sa.ForeignKey("web_feeds.id")),
        *(sa.Column(name, TEXT) for name in ("server", "handle", "basename")),
        sa.Column("shared_feed_id", NUMBER, sa.ForeignKey("shared_feeds.id", ondelete="SET NULL")),
        *(sa.Column(name, TEXT) for name in ("url", "title")),
        sa.Column("folder", sa.JSON, nullable=False),
        *map(_flag, ("muted", "was_http", "site_wide")),
        sa.Column("histories", LIST, nullable=False, server_default="[]"),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("backlog_through", NUMBER, nullable=False, server_default="0"),
        sa.Column("seen_through", NUMBER, nullable=False, server_default="0"),
        sa.Column("newest_at", sa.BigInteger),
        sa.Column("newest_id", NUMBER),
        sa.UniqueConstraint("user_id", "feed_id"),
        sa.UniqueConstraint("user_id", "server", "handle", "basename"),
        sqlite_autoincrement=True,
    )
    _index("subscriptions", "feed_id")
    _index("subscriptions", "shared_feed_id")
    _index("subscriptions", "user_id", "id")
    _index("subscriptions", "user_id", "newest_at")
    unread = sa.text("newest_id > backlog_through AND newest_id > seen_through")
    op.create_index(
        "ix_subscriptions_unread", "subscriptions", ["user_id"], sqlite_where=unread, postgresql_where=unread
    )
    _index("subscriptions", "user_id", "shared_feed_id")
    named = sa.text("server IS NOT NULL")
    op.create_index(
        "ix_subscriptions_named",
        "subscriptions",
        ["server", "handle", "basename"],
        sqlite_where=named,
        postgresql_where=named,
    )
    op.create_table(
        "departed_shares",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("share_id", NUMBER, nullable=False, index=True),
        sa.Column("digest", NUMBER, nullable=False, index=True),
        sa.Column("left_at", sa.BigInteger, index=True),
    )
    person_follows = op.create_table(
        "person_follows",
        _owner(primary_key=True),
        *(sa.Column(name, TEXT, primary_key=True) for name in ("server", "handle")),
        sa.Column("excluded", LIST, nullable=False),
        sa.Column("folder", sa.JSON, nullable=False),
        _flag("muted"),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("backlog_through", NUMBER, nullable=False),
    )
    _index("person_follows", "server", "handle")
    return person_follows


def _continue_ids(connection: sa.Connection) -> None:
    """From the highest id ever given, which may be a deleted row's."""
    if connection.dialect.name == "sqlite":
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'subscriptions'")
        op.execute(
            "INSERT INTO sqlite_sequence SELECT 'subscriptions', seq"
            " FROM sqlite_sequence WHERE name = 'follows'"
        )
    else:
        op.execute(
            "SELECT setval(pg_get_serial_sequence('subscriptions', 'id'),"
            " nextval(pg_get_serial_sequence('follows', 'id')), false)"
        )


def _add_later_feeds(connection: sa.Connection) -> None:
    counts = sa.text("SELECT user_id, count(*) FROM subscriptions GROUP BY user_id")
    used, rows = Counter[int](dict(connection.execute(counts).all())), []
    for follow, user_id, feed_id, basename, url in connection.execute(sa.text(LATER)).all():
        if used[user_id] < MAX_SUBSCRIPTIONS:
            used[user_id] += 1
            rows.append(
                {"follow": follow, "legacy_id": LATER_FEEDS + feed_id, "basename": basename, "url": url}
            )
    if rows:
        connection.execute(sa.text(INHERIT), rows)


def _follow_people(connection: sa.Connection, person_follows: sa.Table) -> None:
    """A follow with no feed in the account's list could be neither seen nor removed.

    It is dropped if the person is shown, since the account has unfollowed all that they have. If they are
    away, they may come back with feeds that it did follow, so it gets a line that stands for the person.
    """
    excluded, urls = defaultdict(list), {}
    exclusions = sa.text(
        "SELECT user_id, server, handle, basename, url FROM follows WHERE excluded ORDER BY id"
    )
    for user_id, server, handle, basename, url in connection.execute(exclusions):
        excluded[user_id, server, handle].append(basename)
        urls[server, handle] = url.rpartition("/")[0] + "/" if url and "/shares/" in url else None
    wholes = sa.text(f"""SELECT w.*, EXISTS (
            SELECT 1 FROM subscriptions o
            WHERE o.user_id = w.user_id AND o.server = w.server AND o.handle = w.handle
        ) AS is_listed, EXISTS (
            SELECT 1 FROM servers s JOIN people p ON p.server_id = s.id
            WHERE s.name = w.server AND p.handle = w.handle AND p.visible
        ) AS is_shown FROM follows w WHERE {WHOLE}""").columns(folder=sa.JSON, muted=sa.Boolean)
    rows = []
    for row in connection.execute(wholes).all():
        if not row.is_listed:
            if row.is_shown:
                continue
            url = urls.get((row.server, row.handle)) or f"https://{row.server}/shares/{row.handle}/"
            connection.execute(
                sa.text(INHERIT), {"follow": row.id, "legacy_id": None, "basename": "", "url": url}
            )
        kept = ("user_id", "server", "handle", "folder", "muted", "created_at")
        rows.append(
            {name: getattr(row, name) for name in kept}
            | {"excluded": excluded[row.user_id, row.server, row.handle]}
            | {"backlog_through": max(row.backlog_through, row.seen_through)}
        )
    if rows:
        connection.execute(person_follows.insert(), rows)
