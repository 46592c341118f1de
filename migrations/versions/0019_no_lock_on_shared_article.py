"""PostgreSQL no longer checks a share's article, since each check wrote to the article's page."""

from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.drop_constraint("fk_shares_article_id", "shares")
