"""Keep what a feed held before it moved for those who followed it then, and mark copies of people's feeds.

Also the total that web feeds store.
"""

from collections import defaultdict
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0012"
down_revision = "0011"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
LIST = sa.JSON().with_variant(JSONB(), "postgresql")


def _table(name: str, **columns: Any) -> sa.TableClause:
    return sa.table(name, sa.column("id", NUMBER), *(sa.column(*each) for each in columns.items()))


feeds = _table(
    "web_feeds",
    **dict.fromkeys(("url", "read_url", "moved_to", "site_icon", "etag", "last_modified", "digest"), TEXT),
    **dict.fromkeys(("created_at", "read_at", "icon_sought_at", "item_count", "stored_bytes"), NUMBER),
    about=sa.JSON,
    in_directory=sa.Boolean,
)
items = _table(
    "web_items",
    **dict.fromkeys(("feed_id", "history", "first_seen_at", "left_at", "size"), NUMBER),
    read_from=TEXT,
    shares_url=TEXT,
)
follows = _table("follows", feed_id=NUMBER, created_at=NUMBER, histories=LIST)
servers = _table("servers", shares_url=TEXT, state=TEXT)
people = _table("people", server_id=NUMBER, handle=TEXT)


def upgrade() -> None:
    op.add_column(
        "web_feeds", sa.Column("in_directory", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.add_column("web_items", sa.Column("shares_url", TEXT))
    op.add_column("web_items", sa.Column("history", NUMBER))
    op.add_column("follows", sa.Column("histories", LIST, nullable=False, server_default="[]"))
    for name in ("web_feed_bytes", "subscription_bytes", "web_feed_allowance"):
        op.add_column("hub_state", sa.Column(name, NUMBER, nullable=False, server_default="0"))
    connection = op.get_bind()
    _set_histories_apart(connection)
    _mark_shares(connection)
    _forget_icons(connection)
    # Items, and more than the rows of feeds and follows are counted for.
    op.execute(
        "UPDATE hub_state SET web_feed_allowance = (SELECT count(*) * 12000 FROM follows)"
        " + (SELECT coalesce(sum(stored_bytes + length(cast(page AS TEXT)) + 10000), 0) FROM web_feeds)"
    )


def _set_histories_apart(connection: sa.Connection) -> None:
    """A move left no record. But an item or a follow that is older than its feed's row came by one."""
    old = feeds.alias()
    at_a_move = sa.select(old.c.moved_to, old.c.read_at).where(old.c.moved_to.is_not(None))
    suspects = (
        sa.select(items.c.id, items.c.feed_id, items.c.left_at, feeds.c.created_at)
        .join_from(items, feeds, feeds.c.id == items.c.feed_id)
        .where(
            items.c.left_at.is_not(None),
            (items.c.first_seen_at < feeds.c.created_at)
            | sa.tuple_(feeds.c.url, items.c.left_at).in_(at_a_move),
        )
    )
    by_feed = defaultdict(list)
    for item in connection.execute(suspects.order_by(items.c.left_at, items.c.id)):
        by_feed[item.feed_id, item.created_at].append(item)
    for (feed_id, created_at), found in by_feed.items():
        if any(item.left_at == created_at for item in found):  # later leavers were at the new address too
            found = [item for item in found if item.left_at <= created_at]
        moved = sa.select(follows.c.id, follows.c.created_at).where(
            follows.c.feed_id == feed_id, follows.c.created_at < created_at
        )
        followers, audiences = connection.execute(moved).all(), defaultdict(list)
        for item in found:  # someone who came between two moves gets nothing from before the first
            audiences[tuple(id for id, since in followers if since < item.left_at)].append(item.id)
        keys = defaultdict(list)
        for follow_ids, item_ids in audiences.items():
            connection.execute(items.update().where(items.c.id.in_(item_ids)).values(history=item_ids[0]))
            for id in follow_ids:
                keys[id].append(item_ids[0])
        for id, histories in keys.items():
            connection.execute(follows.update().where(follows.c.id == id).values(histories=histories))


def _mark_shares(connection: sa.Connection) -> None:
    states = dict(connection.execute(sa.select(servers.c.shares_url, servers.c.state)).all())
    listed = sa.select(servers.c.shares_url, people.c.handle).join_from(
        people, servers, servers.c.id == people.c.server_id
    )
    handles = set(map(tuple, connection.execute(listed)))
    read = sa.select(feeds.c.id, feeds.c.url, feeds.c.read_url).where(feeds.c.read_url.is_not(None))
    for id, url, read_url in connection.execute(read).all():
        host, theirs = read_url.split("/")[2], items.c.feed_id == id
        if address := next((each for each in (read_url, url) if "/shares/" in unquote(each)), None):
            marked = items.update().where(
                theirs, sa.or_(items.c.read_from == host, items.c.read_from.like(f"{host}/%"))
            )
            connection.execute(marked.values(shares_url=address))
        origin, _, path = unquote(read_url).partition("/shares/")
        has_left = (
            states.get(origin) in ("listed", "delisted") and (origin, path.split("/")[0]) not in handles
        )
        if has_left and url != read_url:
            connection.execute(items.delete().where(theirs, items.c.shares_url.is_not(None)))
            forgotten = dict.fromkeys(("etag", "last_modified", "digest", "site_icon"))
            connection.execute(
                feeds.update()
                .where(feeds.c.id == id)
                .values(in_directory=True, about={}, item_count=0, **forgotten)
            )
    # Shares that a redirect brought before it ended. Whose they were is not known.
    host = sa.literal("https://") + items.c.read_from
    elsewhere = sa.select(feeds.c.id).where(
        feeds.c.id == items.c.feed_id,
        ~feeds.c.url.startswith(host + "/"),
        ~feeds.c.read_url.startswith(host + "/"),
    )
    strays = (
        items.c.left_at.is_not(None),
        host.in_(sa.select(servers.c.shares_url)),
        elsewhere.correlate(items).exists(),
    )
    changed = set(connection.scalars(items.delete().where(*strays).returning(items.c.feed_id)))
    size = sa.select(sa.func.coalesce(sa.func.sum(items.c.size), 0)).where(items.c.feed_id == feeds.c.id)
    measure = feeds.update().values(stored_bytes=size.scalar_subquery())
    connection.execute(measure.where(feeds.c.in_directory))
    for id in changed:
        connection.execute(measure.where(feeds.c.id == id))


def _forget_icons(connection: sa.Connection) -> None:
    """An icon in a folder, or with a query, may show the secret address of its page. It is sought again."""
    borrowed = sa.select(feeds.c.id, feeds.c.site_icon, feeds.c.about).where(feeds.c.site_icon.is_not(None))
    for id, icon, about in connection.execute(borrowed).all():
        if icon.count("/") > 3 or "?" in icon:
            kept = {name: value for name, value in about.items() if (name, value) != ("iconUrl", icon)}
            connection.execute(
                feeds.update().where(feeds.c.id == id).values(site_icon=None, icon_sought_at=None, about=kept)
            )
