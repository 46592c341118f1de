"""Articles that were stored before languages were detected are queued for the publish step."""

from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.execute(
        "INSERT INTO unsettled_articles (article_id) SELECT id FROM articles WHERE language IS NULL"
        " AND NOT EXISTS (SELECT 1 FROM unsettled_articles WHERE article_id = articles.id)"
    )
