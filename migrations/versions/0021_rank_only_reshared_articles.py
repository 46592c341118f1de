"""Indexes by popularity leave out articles with one sharer, which the indexes by time already order."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.drop_index("ix_articles_publisher_visible_people_count_last_shared_at", "articles")
    _index("articles", "most_shared_from", "publisher people_count last_shared_at", "max_score > 1")
    op.drop_index("ix_article_topics_topic_weight_last_shared_at_sharing_domains", "article_topics")
    _index("article_topics", "best", "topic weight last_shared_at sharing_domains", "weight > 1")
    op.drop_index("ix_article_topics_best_in", "article_topics")
    _index("article_topics", "best_in", "topic language weight last_shared_at", "weight > 1")


def _index(table: str, name: str, columns: str, condition: str) -> None:
    where = sa.text(condition)
    op.create_index(f"ix_{table}_{name}", table, columns.split(), sqlite_where=where, postgresql_where=where)
