"""Follows name what they follow, and keep a mark of what has been seen. Shares keep their whole card."""

import json
import re
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from alembic import op
from alembic.operations import BatchOperations

revision = "0004"
down_revision = "0003"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INSTANT = sa.BigInteger()

_IN_A_FOLDER = re.compile(r"(https://[^/]+)/shares/([a-z0-9-]+)/(?:.*/)?([^/.?]*)[^/]*")

_OPTIONAL_MARKS = re.compile(
    "[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]"
)
_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0003134f]+)"
)


def upgrade() -> None:
    _change_tables()
    _convert_items()
    _name_shared_feeds()
    _follow_whole_people()
    _set_marks()
    op.drop_table("visits")
    # Read anew at the next crawl, for the parts of their cards that were not kept.
    op.execute("UPDATE shared_feeds SET etag = NULL, last_modified = NULL, digest = NULL")


def _run(sql: str, values: Any = None) -> Any:
    return op.get_bind().execute(sa.text(sql), values)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def _owner(**options: Any) -> sa.Column[int]:
    return sa.Column(
        "user_id", NUMBER, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False, **options
    )


@contextmanager
def _altering(table: str) -> Iterator[BatchOperations]:
    """SQLite makes the table anew, and would forget the highest id that it has given."""
    is_sqlite, named = op.get_bind().dialect.name == "sqlite", {"name": table}
    highest = (
        _run("SELECT seq FROM sqlite_sequence WHERE name = :name", named).scalar() if is_sqlite else None
    )
    with op.batch_alter_table(table, table_kwargs={"sqlite_autoincrement": True}) as batch:
        yield batch
    if highest:
        _run("DELETE FROM sqlite_sequence WHERE name = :name", named)
        _run("INSERT INTO sqlite_sequence VALUES (:name, :seq)", named | {"seq": highest})


def _change_tables() -> None:
    op.add_column("shares", sa.Column("details", TEXT))
    op.add_column("shares", sa.Column("variant", TEXT))
    op.add_column("shared_feeds", sa.Column("language", TEXT))
    op.add_column("web_feeds", _flag("resting"))
    op.execute("UPDATE web_feeds SET resting = true WHERE failures > 0 AND last_status IN (429, 503)")
    with _altering("web_items") as items:
        items.drop_constraint("uq_web_items_feed_id_identity", type_="unique")
        items.drop_column("identity")
        items.add_column(sa.Column("variant", TEXT, nullable=False, server_default="-"))
        items.add_column(sa.Column("terms", TEXT))
    with _altering("follows") as follows:
        follows.alter_column("feed_id", existing_type=NUMBER, nullable=True)
        for name in ("server", "handle", "basename", "url"):
            follows.add_column(sa.Column(name, TEXT))
        follows.add_column(sa.Column("listed_as", NUMBER))
        for name in ("excluded", "muted", "was_http"):
            follows.add_column(_flag(name))
        for name in ("backlog_through", "seen_through"):
            follows.add_column(sa.Column(name, NUMBER, nullable=False, server_default="0"))
        named = ["user_id", "server", "handle", "basename"]
        follows.create_unique_constraint("uq_follows_user_id_server_handle_basename", named)
    op.create_table(
        "readers",
        _owner(primary_key=True),
        sa.Column("follows_revision", NUMBER, nullable=False),
        sa.Column("seen_revision", NUMBER, nullable=False),
        sa.Column("caught_up_at", INSTANT),
    )
    op.create_table(
        "seen_stories",
        _owner(primary_key=True),
        sa.Column("story", TEXT, primary_key=True),
        sa.Column("seen_at", INSTANT, nullable=False),
    )
    op.create_table(
        "private_feeds",
        sa.Column("id", NUMBER, primary_key=True),
        _owner(),
        sa.Column("folder", sa.JSON, nullable=False),
        sa.Column("secret", TEXT, nullable=False, unique=True),
        sa.Column("created_at", INSTANT, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_private_feeds_user_id", "private_feeds", ["user_id"])


def _convert_items() -> None:
    some = "SELECT id, story, CAST(card AS TEXT), expires_at, left_at FROM web_items WHERE id > :after"
    after = 0
    while rows := _run(f"{some} ORDER BY id LIMIT 2000", {"after": after}).all():
        changes = []
        for id, story, text, expires_at, left_at in rows:
            card, variant = json.loads(text), "-"
            if "articleKey" in card and ":" in story:  # the key, and what told it from others on its page
                story, _, variant = story.partition(":")
            if "alert" in card and left_at:  # it was withdrawn
                expires_at = min(expires_at or left_at, left_at)
            terms = _index_terms(card["title"], card.get("excerpt"), card.get("author"))
            changes.append(
                {"id": id, "story": story, "variant": variant, "terms": terms, "expires": expires_at}
            )
        _run(
            "UPDATE web_items SET story = :story, variant = :variant, terms = :terms, expires_at = :expires"
            " WHERE id = :id",
            changes,
        )
        after = rows[-1][0]


def _index_terms(*texts: str | None) -> str:
    """Search terms, as the hub made them at this revision."""
    text = " ".join(filter(None, texts)).replace("…", " ")
    bare = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", text).casefold())
    folded = re.sub(r"[^a-z0-9 ]", _folded, unicodedata.normalize("NFC", bare).translate(_LETTERS))
    if "'" in folded:
        folded = folded.replace("'", "") + " " + folded.replace("'", " ")
    words = _UNSPACED.sub(_pairs, folded).split()
    return " ".join(dict.fromkeys(word[:40] for word in words))[:3000].rstrip()


def _folded(character: re.Match[str]) -> str:
    if character[0] in "'’ʼ":
        return "'"
    return character[0] if unicodedata.category(character[0])[0] in "LNM" else " "


def _pairs(run: re.Match[str]) -> str:
    return f" {' '.join(run[0][start : start + 2] for start in range(len(run[0])))} "


def _name_shared_feeds() -> None:
    """A follow of a person's feed was one of a web feed with the same address, which was never read."""
    followed = "SELECT id, url, read_url FROM web_feeds WHERE id IN (SELECT feed_id FROM follows)"
    for feed_id, url, read_url in _run(f"{followed} AND url LIKE '%/shares/%'").all():
        if owner := _listed_owner(url) or _former_owner(url, was_read=read_url is not None):
            values = dict(zip(("server", "handle", "basename"), owner, strict=True)) | {
                "feed": feed_id,
                "url": url,
            }
            # Two addresses of one feed may be followed, and the second then keeps a name of its own.
            twins = (
                "SELECT user_id FROM follows WHERE (server, handle, basename) = (:server, :handle, :basename)"
            )
            change = "UPDATE follows SET feed_id = NULL, url = :url, server = :server, handle = :handle"
            _run(f"{change}, basename = :basename WHERE feed_id = :feed AND user_id NOT IN ({twins})", values)
            _run(f"{change}, basename = :url WHERE feed_id = :feed", values)
            _run("DELETE FROM web_items WHERE feed_id = :feed", values)
            _run("DELETE FROM web_feeds WHERE id = :feed", values)


def _listed_owner(url: str) -> Any:
    return _run(
        "SELECT s.name, p.handle, f.basename FROM shared_feeds f JOIN people p ON p.id = f.person_id"
        " JOIN servers s ON s.id = f.server_id WHERE f.xml_url = :url AND s.state = 'listed'",
        {"url": url},
    ).first()


def _former_owner(url: str, was_read: bool) -> tuple[str, str, str] | None:
    """Of a feed whose person or server has gone. One that has been read as a web feed since stays one."""
    if not (place := _IN_A_FOLDER.fullmatch(url)):
        return None
    origin, handle, basename = place.groups()
    once_listed = "state IN ('listed', 'delisted', 'suspended')"
    servers = f"SELECT name, state FROM servers WHERE shares_url = :origin AND {once_listed}"
    for name, state in _run(servers, {"origin": origin}).all():
        hidden = "SELECT 1 FROM restrictions WHERE kind = 'person' AND target = :person"
        if not was_read or state == "suspended" or _run(hidden, {"person": f"{handle}@{name}"}).first():
            return name, handle, basename
    return None


def _follow_whole_people() -> None:
    people = defaultdict(set)
    named = "SELECT user_id, server, handle, basename FROM follows WHERE server IS NOT NULL ORDER BY id"
    for user_id, server, handle, basename in _run(named).all():
        people[user_id, server, handle].add(basename)
    for (user_id, server, handle), followed in people.items():
        values = {"user": user_id, "server": server, "handle": handle}
        theirs = _run(
            "SELECT f.basename FROM servers s JOIN people p ON p.server_id = s.id"
            " JOIN shared_feeds f ON f.person_id = p.id WHERE s.name = :server AND p.handle = :handle",
            values,
        )
        if (basenames := set(theirs.scalars())) and basenames <= followed:
            # Their later feeds are filed with the first.
            _run(
                "INSERT INTO follows (user_id, server, handle, folder, created_at)"
                " SELECT user_id, server, handle, folder, created_at FROM follows"
                " WHERE user_id = :user AND server = :server AND handle = :handle ORDER BY id LIMIT 1",
                values,
            )


def _set_marks() -> None:
    """What was new at the last visit still is."""
    newest = [_run(f"SELECT max(id) FROM {table}").scalar() or 0 for table in ("shares", "web_items")]
    columns = (
        "user_id, CAST(previous_ids AS TEXT), CAST(latest_ids AS TEXT), coalesce(previous_at, latest_at)"
    )
    marks = {
        user_id: (json.loads(earlier) or json.loads(later), at)
        for user_id, earlier, later, at in _run(f"SELECT {columns} FROM visits")
    }
    for user_id in _run("SELECT DISTINCT user_id FROM follows").scalars().all():
        (share, item), at = marks.get(user_id, (newest, None))
        values = {"user": user_id, "share": share, "item": item, "at": at, "revision": secrets.randbits(60)}
        _run("UPDATE follows SET seen_through = :share WHERE user_id = :user AND feed_id IS NULL", values)
        _run("UPDATE follows SET seen_through = :item WHERE user_id = :user AND feed_id IS NOT NULL", values)
        _run("INSERT INTO readers VALUES (:user, :revision, :revision, :at)", values)
