"""Where a server stood before a decision, and which feeds are named for a hidden topic."""

import json
import re
import unicodedata
from collections import defaultdict

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0013"
down_revision = "0012"

OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670\ufe00-\ufe0f]")
LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)
NAMED_FEEDS = (
    "SELECT f.id, f.server_id, p.handle, p.display_name, f.basename, f.topic"
    " FROM shared_feeds f JOIN people p ON p.id = f.person_id WHERE f.topic IS NOT NULL"
)
HIDE_FEED = (
    "UPDATE shared_feeds SET hidden = TRUE, title = :title, description = NULL, html_url = NULL"
    " WHERE id = :id"
)


def upgrade() -> None:
    json_type = sa.JSON().with_variant(JSONB(), "postgresql")
    op.add_column("servers", sa.Column("previous", json_type, nullable=False, server_default="{}"))
    # Until now only a listed server could be suspended.
    op.execute("""UPDATE servers SET previous = '{"state": "listed"}' WHERE state = 'suspended'""")

    op.add_column("shared_feeds", sa.Column("hidden", sa.Boolean, nullable=False, server_default=sa.false()))
    connection = op.get_bind()
    if topics := set(connection.scalars(sa.text("SELECT target FROM restrictions WHERE kind = 'topic'"))):
        hidden = defaultdict(set)
        for feed in connection.execute(sa.text(NAMED_FEEDS)).all():
            if _topic_key(feed.topic) in topics:
                connection.execute(
                    sa.text(HIDE_FEED), {"id": feed.id, "title": f"{feed.display_name} · shares"}
                )
                hidden[feed.server_id].add((feed.handle, feed.basename))
        for server_id, feeds in hidden.items():
            _drop_from_listing(connection, server_id, feeds)
        op.execute("UPDATE documents SET updated_at = updated_at + 1 WHERE name = 'people'")
        op.execute("UPDATE hub_state SET generation = generation + 1")


def _topic_key(name: str) -> str:
    bare = OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", name).casefold())
    folded = unicodedata.normalize("NFC", bare).translate(LETTERS)
    return re.sub(r"[\s/\\-]+", "-", unicodedata.normalize("NFC", folded).lower()).strip("-")[:120]


def _drop_from_listing(connection: sa.Connection, server_id: int, feeds: set[tuple[str, str]]) -> None:
    stored = connection.scalar(
        sa.text("SELECT people_json FROM listings WHERE server_id = :id"), {"id": server_id}
    )
    if not stored:
        return
    people = json.loads(f"[{stored}]")
    for person in people:
        person["feeds"] = [
            feed for feed in person["feeds"] if (person["handle"], feed["basename"]) not in feeds
        ]
    connection.execute(
        sa.text(
            "UPDATE listings SET people_json = :people, updated_at = updated_at + 1 WHERE server_id = :id"
        ),
        {"id": server_id, "people": json.dumps(people, ensure_ascii=False, separators=(",", ":"))[1:-1]},
    )
