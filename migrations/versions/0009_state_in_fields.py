"""Fields for state that was read out of a warning's words, a due time in 1970, or a made-up digest."""

import re
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
ROSTER, STAGING = "shares.json", "staging "
NAMES_A_PERSON = re.compile(r'shares\.json: users(?:\.([a-z0-9-]+)|\["([a-z0-9-]+)"\])')

servers = sa.table(
    "servers",
    sa.column("id", sa.BigInteger),
    sa.column("validators", sa.JSON),
    sa.column("warnings", sa.JSON),
    sa.column("staging_token", TEXT),
)


def upgrade() -> None:
    op.add_column(
        "shared_feeds", sa.Column("ends_early", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.execute("UPDATE shared_feeds SET ends_early = TRUE WHERE warning LIKE '%the file ends early%'")

    op.add_column("servers", sa.Column("crawl_priority", TEXT))
    op.create_index("ix_servers_crawl_priority", "servers", ["crawl_priority"])
    op.execute(
        "UPDATE servers SET crawl_priority = CASE next_crawl_at WHEN 0 THEN 'waiting' ELSE 'claimed' END,"
        " next_crawl_at = coalesce(last_crawl_at, state_since) WHERE next_crawl_at IN (0, 1)"
    )

    op.add_column("servers", sa.Column("staging_token", TEXT))
    connection = op.get_bind()
    for id in connection.scalars(sa.select(servers.c.id)).all():
        this = servers.c.id == id
        row = connection.execute(sa.select(servers).where(this)).one()
        warnings = {name: list(map(_with_handle, texts)) for name, texts in row.warnings.items()}
        connection.execute(servers.update().where(this).values(warnings=warnings, **_staging(row.validators)))


def _with_handle(text: str) -> dict[str, str | None]:
    match = NAMES_A_PERSON.match(text)
    return {"text": text, "handle": (match[1] or match[2]) if match else None}


def _staging(validators: dict[str, Any]) -> dict[str, Any]:
    digest = validators.get(ROSTER, [None])[-1] or ""
    if not digest.startswith(STAGING):
        return {}
    others = {name: each for name, each in validators.items() if name != ROSTER}
    return {"validators": others, "staging_token": digest.removeprefix(STAGING)}
