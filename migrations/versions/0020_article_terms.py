"""Articles' search terms get a table of their own, so that a new count does not index them again."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INDEX = "article_terms_fulltext"


def upgrade() -> None:
    op.create_table(
        "article_terms",
        sa.Column("id", NUMBER, autoincrement=False),
        sa.Column("terms", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_article_terms"),
        sa.ForeignKeyConstraint(["id"], ["articles.id"], name="fk_article_terms_id", ondelete="CASCADE"),
    )
    op.execute("INSERT INTO article_terms (id, terms) SELECT id, terms FROM articles ORDER BY id")
    if op.get_bind().dialect.name == "postgresql":
        words = "array_to_tsvector(string_to_array(terms, ' '))"
        op.execute(f"CREATE INDEX {INDEX} ON article_terms USING gin ({words})")
    else:
        _move_fts5_index()
    op.execute("ALTER TABLE articles DROP COLUMN terms")


def _move_fts5_index() -> None:
    for event in ("insert", "delete", "update"):
        op.execute(f"DROP TRIGGER articles_fulltext_{event}")
    op.execute("DROP TABLE articles_fulltext_words")
    op.execute("DROP TABLE articles_fulltext")
    op.execute(
        f"CREATE VIRTUAL TABLE {INDEX} USING fts5(terms, content=article_terms, content_rowid=id,"
        " tokenize=ascii, detail=none, columnsize=0, prefix='1 2')"
    )
    op.execute(f"INSERT INTO {INDEX} ({INDEX}) VALUES ('rebuild')")
    op.execute(f"CREATE VIRTUAL TABLE {INDEX}_words USING fts5vocab({INDEX}, instance)")
    add = f"INSERT INTO {INDEX} (rowid, terms) VALUES (new.id, new.terms);"
    remove = f"INSERT INTO {INDEX} ({INDEX}, rowid, terms) VALUES ('delete', old.id, old.terms);"
    op.execute(f"CREATE TRIGGER {INDEX}_insert AFTER INSERT ON article_terms BEGIN {add} END")
    op.execute(f"CREATE TRIGGER {INDEX}_delete AFTER DELETE ON article_terms BEGIN {remove} END")
    op.execute(
        f"CREATE TRIGGER {INDEX}_update AFTER UPDATE OF terms ON article_terms"
        f" WHEN old.terms <> new.terms BEGIN {remove} {add} END"
    )
