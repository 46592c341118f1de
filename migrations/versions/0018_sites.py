"""Who shares from which site. Text whose search terms now differ is queued to be indexed again."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "person_sites",
        sa.Column("person_id", NUMBER, primary_key=True),
        sa.Column("site", TEXT, primary_key=True, index=True),
        sa.Column("share_count", NUMBER, nullable=False),
        sa.Column("latest_article_id", NUMBER, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "sites",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("name", TEXT, nullable=False, unique=True),
        sa.Column("people_count", NUMBER, nullable=False),
        sa.Column("people", sa.JSON(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table("dirty_sites", sa.Column("name", TEXT, primary_key=True))

    _queue("dirty_people", "person_id", "SELECT id AS found FROM people WHERE visible")
    # Any one topic makes the lists of topics be built again.
    _queue("dirty_topics", "key", "SELECT key AS found FROM topics WHERE language = '' LIMIT 1")
    # An article with no language is indexed again, and a server with no validators is read again.
    op.execute(f"UPDATE articles SET language = NULL WHERE {_is_affected('title', 'excerpt')}")
    _queue("dirty_articles", "article_id", "SELECT id AS found FROM articles WHERE language IS NULL")
    affected = _is_affected("title", "description", "operator")
    op.execute(f"UPDATE servers SET validators = '{{}}' WHERE state = 'listed' AND ({affected})")
    # A web feed's items are indexed only when they change.
    for name, term in (("C#", "csharp"), ("F#", "fsharp"), ("C++", "cplusplus"), (".NET", "dotnet")):
        op.execute(
            f"UPDATE web_items SET terms = terms || ' {term}' WHERE CAST(card AS TEXT) LIKE '%{name}%'"
        )


def _queue(table: str, column: str, rows: str) -> None:
    op.execute(
        f"INSERT INTO {table} ({column}) SELECT found FROM ({rows}) AS wanted"
        f" WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE {table}.{column} = found)"
    )


def _is_affected(*columns: str) -> str:
    marks = ("#", "++", ".NET", *"äöüåøÄÖÜÅØ")
    return " OR ".join(f"replace({column}, '{mark}', '') <> {column}" for column in columns for mark in marks)
