"""Early crawls and retired servers; and the profiles of servers that have left are erased."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for name in ("crawl_requested", "retired"):
        op.add_column("servers", sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute(
        "UPDATE servers SET title = name, sort_title = name, description = NULL, operator = NULL,"
        " website = NULL, links = '[]', avatar_url = NULL, terms = '', error = NULL WHERE state = 'delisted'"
    )
