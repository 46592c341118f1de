"""Topics, languages, and a ranking for each language. The next crawl fills them in."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0006"
down_revision = "0005"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
TIME = sa.BigInteger()
INTERESTS = sa.JSON().with_variant(JSONB(), "postgresql")  # whose default can be compared
TREND = "article_id, people_count, server_count, domain_count, last_shared_at, place"


def upgrade() -> None:
    op.add_column("people", sa.Column("interests", INTERESTS, nullable=False, server_default="{}"))
    op.add_column("shared_feeds", sa.Column("topic", TEXT))
    op.add_column("private_feeds", sa.Column("popular_in", TEXT))
    op.add_column("shares", sa.Column("topics", TEXT))
    op.add_column("articles", sa.Column("language", TEXT))
    op.add_column("articles", sa.Column("sharing_domains", NUMBER, nullable=False, server_default="0"))
    _index("articles", "language visible last_shared_at")
    _index("articles", "publisher visible last_shared_at")
    _index("articles", "publisher visible people_count last_shared_at")
    contends = sa.text("reach > 1")
    for name, first in (("ix_articles_most_shared", []), ("ix_articles_most_shared_in", ["language"])):
        columns = [*first, "people_count", "last_shared_at"]
        op.create_index(name, "articles", columns, sqlite_where=contends, postgresql_where=contends)
    _widen_trends()
    _add_interests()
    _have_everything_read_again()


def _widen_trends() -> None:
    rows = op.get_bind().execute(sa.text(f'SELECT {TREND}, "window" FROM trends')).mappings().all()
    op.drop_table("trends")
    counts = dict.fromkeys(("people_count", "server_count", "domain_count"), NUMBER)
    key = {"window": TEXT, "language": TEXT, "most_shared": sa.Boolean(), "place": NUMBER}
    trends = _table("trends", key, article_id=NUMBER, **counts, last_shared_at=TIME)
    _index("trends", "article_id")
    op.bulk_insert(trends, [{**row, "language": "", "most_shared": False} for row in rows])


def _add_interests() -> None:
    counts = dict.fromkeys(("people_count", "domain_count", "sharing_domains"), NUMBER)
    _table("topics", {"key": TEXT, "language": TEXT}, name=TEXT, **counts, people=sa.JSON(), updated_at=TIME)
    _index("topics", "language domain_count people_count")
    _table(
        "article_topics",
        {"article_id": NUMBER, "topic": TEXT},
        language=TEXT,
        weight=sa.Double(),
        last_shared_at=TIME,
        sharing_domains=NUMBER,
    )
    _index("article_topics", "topic weight last_shared_at sharing_domains")
    _index("article_topics", "topic last_shared_at sharing_domains")
    _index("article_topics", "topic language weight last_shared_at", "best_in")
    _index("article_topics", "topic language last_shared_at", "latest_in")
    key = {"topic": TEXT, "person_id": NUMBER}
    _table("person_topics", key, domain=TEXT, name=TEXT, article_count=NUMBER, languages=TEXT)
    _index("person_topics", "person_id")
    key = {"language": TEXT, "person_id": NUMBER}
    _table("person_languages", key, server_id=NUMBER, active_at=TIME, sort_name=TEXT)
    for columns in (
        "language active_at person_id",
        "language sort_name person_id",
        "language server_id",
        "person_id",
    ):
        _index("person_languages", columns)
    _table("unsettled_people", {"person_id": NUMBER})
    _table("unsettled_topics", {"key": TEXT})


def _have_everything_read_again() -> None:
    """A roster's mark, which no reply matches, has all its people and feeds written afresh."""
    op.execute("UPDATE shared_feeds SET etag = NULL, last_modified = NULL, digest = NULL")
    op.execute("UPDATE hub_state SET published_at = NULL")
    connection = op.get_bind()
    servers = sa.table("servers", sa.column("id"), sa.column("validators", sa.JSON))
    listed = sa.text("SELECT id, CAST(validators AS TEXT) FROM servers WHERE state = 'listed'")
    for id, stored in connection.execute(listed).all():
        validators = json.loads(stored) | {"shares.json": [None, None, "staging for topics"]}
        connection.execute(servers.update().where(servers.c.id == id).values(validators=validators))


def _table(table: str, key: dict[str, Any], **others: Any) -> sa.Table:
    columns = key | others
    article = sa.ForeignKeyConstraint(
        ["article_id"], ["articles.id"], name=f"fk_{table}_article_id", ondelete="CASCADE"
    )
    return op.create_table(
        table,
        *(sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in columns.items()),
        sa.PrimaryKeyConstraint(*key, name=f"pk_{table}"),
        *([article] if "article_id" in columns else []),
    )


def _index(table: str, columns: str, name: str | None = None) -> None:
    op.create_index(f"ix_{table}_{name or columns.replace(' ', '_')}", table, columns.split())
