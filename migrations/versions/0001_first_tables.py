"""The first tables."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
INSTANT = sa.BigInteger()

RULES = """<p>A server is listed when:</p>
<ul>
<li>real people use it, and chose to share what it publishes;</li>
<li>its profile says honestly who runs it;</li>
<li>it carries no spam, harassment or unlawful material;</li>
<li>nobody on it uses several handles to push an article.</li>
</ul>
<p>Moderators give a public reason whenever they reject or suspend a server.</p>"""

PRESETS = (
    "Nobody is sharing on this server yet. Please apply again once someone is.",
    "The profile does not say what the server is or who runs it.",
    "Most of what this server shares is advertising or spam.",
    "This server carries material that the listing rules do not allow.",
)


def upgrade() -> None:
    _create_directory()
    _create_moderation()
    _create_accounts()
    _create_reading()
    for table in ("servers", "people", "articles"):
        _index_terms(table)
    _add_first_rows()


def _create_directory() -> None:
    op.create_table(
        "servers",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("domain", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("state_since", INSTANT, nullable=False),
        sa.Column("reason", TEXT),
        sa.Column("revision", NUMBER, nullable=False),
        sa.Column("flag", TEXT),
        sa.Column("missing_since", INSTANT),
        sa.Column("flag_on_return", TEXT),
        sa.Column("shares_url", TEXT, nullable=False),
        sa.Column("requested_at", TEXT),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("sort_title", TEXT, nullable=False),
        sa.Column("description", TEXT),
        sa.Column("operator", TEXT),
        sa.Column("website", TEXT),
        sa.Column("links", sa.JSON, nullable=False),
        sa.Column("avatar_url", TEXT),
        sa.Column("terms", TEXT, nullable=False),
        sa.Column("people_count", NUMBER, nullable=False),
        sa.Column("validators", sa.JSON, nullable=False),
        sa.Column("warnings", sa.JSON, nullable=False),
        sa.Column("health", TEXT, nullable=False),
        sa.Column("dormant", sa.Boolean, nullable=False),
        sa.Column("last_good_at", INSTANT, nullable=False),
        sa.Column("last_crawl_at", INSTANT),
        sa.Column("error", TEXT),
        sa.Column("failures", NUMBER, nullable=False),
        sa.Column("next_crawl_at", INSTANT),
        sa.Column("not_before", INSTANT),
        sa.Column("round_began_at", INSTANT),
        sa.Column("holder", NUMBER),
        sa.Column("held_until", INSTANT),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_servers_domain", "servers", ["domain"])
    op.create_index("ix_servers_flag", "servers", ["flag"])
    op.create_index("ix_servers_holder", "servers", ["holder"])
    op.create_index("ix_servers_next_crawl_at", "servers", ["next_crawl_at"])
    op.create_index("ix_servers_shares_url", "servers", ["shares_url"])
    op.create_index("ix_servers_state_people_count", "servers", ["state", "people_count"])
    op.create_index("ix_servers_state_sort_title", "servers", ["state", "sort_title"])
    op.create_index("ix_servers_state_state_since", "servers", ["state", "state_since"])
    op.create_table(
        "people",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("server_id", NUMBER, sa.ForeignKey("servers.id", ondelete="CASCADE"), nullable=False),
        sa.Column("handle", TEXT, nullable=False),
        sa.Column("display_name", TEXT, nullable=False),
        sa.Column("sort_name", TEXT, nullable=False),
        sa.Column("bio", TEXT),
        sa.Column("website", TEXT),
        sa.Column("links", sa.JSON, nullable=False),
        sa.Column("avatar_url", TEXT),
        sa.Column("terms", TEXT, nullable=False),
        sa.Column("active_at", INSTANT, nullable=False),
        sa.Column("visible", sa.Boolean, nullable=False),
        sa.UniqueConstraint("server_id", "handle"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_people_server_id_visible_active_at_id", "people", ["server_id", "visible", "active_at", "id"]
    )
    op.create_index("ix_people_server_id_visible_id", "people", ["server_id", "visible", "id"])
    op.create_index(
        "ix_people_server_id_visible_sort_name_id", "people", ["server_id", "visible", "sort_name", "id"]
    )
    op.create_index("ix_people_visible_active_at_id", "people", ["visible", "active_at", "id"])
    op.create_index("ix_people_visible_id", "people", ["visible", "id"])
    op.create_index("ix_people_visible_sort_name_id", "people", ["visible", "sort_name", "id"])
    op.create_table(
        "shared_feeds",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("server_id", NUMBER, sa.ForeignKey("servers.id", ondelete="CASCADE"), nullable=False),
        sa.Column("person_id", NUMBER, sa.ForeignKey("people.id", ondelete="CASCADE"), nullable=False),
        sa.Column("position", NUMBER, nullable=False),
        sa.Column("basename", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("description", TEXT),
        sa.Column("xml_url", TEXT, nullable=False),
        sa.Column("html_url", TEXT),
        sa.Column("etag", TEXT),
        sa.Column("last_modified", TEXT),
        sa.Column("digest", TEXT),
        sa.Column("read_at", INSTANT, nullable=False),
        sa.Column("error", TEXT),
        sa.Column("warning", TEXT),
        sa.Column("troubled", sa.Boolean, nullable=False),
        sa.UniqueConstraint("person_id", "basename"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_shared_feeds_server_id_troubled", "shared_feeds", ["server_id", "troubled"])
    op.create_index("ix_shared_feeds_xml_url", "shared_feeds", ["xml_url"])
    op.create_table(
        "articles",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("publisher", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("excerpt", TEXT),
        sa.Column("image_url", TEXT),
        sa.Column("terms", TEXT, nullable=False),
        sa.Column("people_count", NUMBER, nullable=False),
        sa.Column("server_count", NUMBER, nullable=False),
        sa.Column("reach", sa.Double, nullable=False),
        sa.Column("last_shared_at", INSTANT, nullable=False),
        sa.Column("latest_sharers", sa.JSON, nullable=False),
        sa.Column("daily_shares", sa.JSON, nullable=False),
        sa.Column("visible", sa.Boolean, nullable=False),
        sa.UniqueConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_articles_contenders",
        "articles",
        ["reach", "last_shared_at"],
        sqlite_where=sa.text("reach > 1"),
        postgresql_where=sa.text("reach > 1"),
    )
    op.create_index("ix_articles_visible_last_shared_at", "articles", ["visible", "last_shared_at"])
    op.create_table(
        "unsettled_articles",
        sa.Column("article_id", NUMBER, primary_key=True, autoincrement=False),
    )
    op.create_table(
        "shares",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("feed_id", NUMBER, sa.ForeignKey("shared_feeds.id", ondelete="CASCADE"), nullable=False),
        sa.Column("person_id", NUMBER, nullable=False),
        sa.Column("article_id", NUMBER, sa.ForeignKey("articles.id"), nullable=False),
        sa.Column("shared_at", INSTANT, nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("excerpt", TEXT),
        sa.Column("image_url", TEXT),
        sa.Column("copy_url", TEXT),
        sa.Column("guid", TEXT),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_shares_article_id_shared_at_person_id", "shares", ["article_id", "shared_at", "person_id"]
    )
    op.create_index("ix_shares_feed_id_shared_at", "shares", ["feed_id", "shared_at"])
    op.create_index(
        "ix_shares_person_id_shared_at_article_id", "shares", ["person_id", "shared_at", "article_id"]
    )
    op.create_table(
        "trends",
        sa.Column("window", TEXT, primary_key=True),
        sa.Column("place", NUMBER, primary_key=True),
        sa.Column("article_id", NUMBER, sa.ForeignKey("articles.id", ondelete="CASCADE"), nullable=False),
        sa.Column("people_count", NUMBER, nullable=False),
        sa.Column("server_count", NUMBER, nullable=False),
        sa.Column("domain_count", NUMBER, nullable=False),
        sa.Column("last_shared_at", INSTANT, nullable=False),
    )
    op.create_index("ix_trends_article_id", "trends", ["article_id"])
    op.create_table(
        "listings",
        sa.Column("server_id", NUMBER, sa.ForeignKey("servers.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("updated_at", INSTANT, nullable=False),
        sa.Column("server_json", TEXT, nullable=False),
        sa.Column("people_json", TEXT, nullable=False),
    )
    op.create_table(
        "documents",
        sa.Column("name", TEXT, primary_key=True),
        sa.Column("updated_at", INSTANT, nullable=False),
        sa.Column("content", TEXT),
    )
    op.create_table(
        "crawl_runs",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("started_at", INSTANT, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("servers", NUMBER, nullable=False),
        sa.Column("servers_failed", NUMBER, nullable=False),
        sa.Column("feeds", NUMBER, nullable=False),
        sa.Column("feeds_changed", NUMBER, nullable=False),
        sa.Column("feeds_failed", NUMBER, nullable=False),
    )
    op.create_index("ix_crawl_runs_started_at", "crawl_runs", ["started_at"])


def _create_moderation() -> None:
    op.create_table(
        "audit_log",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("at", INSTANT, nullable=False),
        sa.Column("source", TEXT, nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("domain", TEXT),
        sa.Column("reason", TEXT),
        sa.Column("note", TEXT),
    )
    op.create_index("ix_audit_log_action_id", "audit_log", ["action", "id"])
    op.create_index("ix_audit_log_actor_id", "audit_log", ["actor", "id"])
    op.create_index("ix_audit_log_domain_id", "audit_log", ["domain", "id"])
    op.create_index("ix_audit_log_source_id", "audit_log", ["source", "id"])
    op.create_index("ix_audit_log_target_id", "audit_log", ["target", "id"])
    op.create_table(
        "restrictions",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("label", TEXT, nullable=False),
        sa.Column("note", TEXT),
        sa.Column("created_by", TEXT, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.UniqueConstraint("kind", "target"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "reports",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("label", TEXT, nullable=False),
        sa.Column("category", TEXT, nullable=False),
        sa.Column("details", TEXT),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("resolved_at", INSTANT),
        sa.Column("resolved_by", TEXT),
        sa.Column("resolution", TEXT),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_reports_kind_target", "reports", ["kind", "target"])
    op.create_index("ix_reports_resolved_at_id", "reports", ["resolved_at", "id"])
    op.create_table(
        "reason_presets",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("text", TEXT, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "notices",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("send_at", INSTANT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
    )
    op.create_index("ix_notices_send_at", "notices", ["send_at"])
    op.create_table(
        "hub_state",
        sa.Column("id", NUMBER, primary_key=True, autoincrement=False),
        sa.Column("generation", NUMBER, nullable=False),
        sa.Column("ranked_generation", NUMBER, nullable=False),
        sa.Column("published_at", INSTANT),
        sa.Column("ticked_at", INSTANT),
        sa.Column("tidied_at", INSTANT),
        sa.Column("outage_since", INSTANT),
        sa.Column("rules_html", TEXT, nullable=False),
    )


def _create_accounts() -> None:
    op.create_table(
        "users",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("password_hash", TEXT, nullable=False),
        sa.Column("moderator", sa.Boolean, nullable=False),
        sa.Column("disabled", sa.Boolean, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_users_moderator", "users", ["moderator"])
    op.create_table(
        "credentials",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("user_id", NUMBER, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("name", TEXT),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("expires_at", INSTANT),
        sa.UniqueConstraint("digest"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_credentials_user_id", "credentials", ["user_id"])


def _create_reading() -> None:
    op.create_table(
        "web_feeds",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("about", sa.JSON, nullable=False),
        sa.Column("read_url", TEXT),
        sa.Column("moved_to", TEXT),
        sa.Column("page", sa.JSON, nullable=False),
        sa.Column("etag", TEXT),
        sa.Column("last_modified", TEXT),
        sa.Column("digest", TEXT),
        sa.Column("pace", sa.JSON, nullable=False),
        sa.Column("error", TEXT),
        sa.Column("error_code", TEXT),
        sa.Column("last_status", NUMBER),
        sa.Column("failures", NUMBER, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.Column("read_at", INSTANT),
        sa.Column("next_read_at", INSTANT),
        sa.Column("holder", NUMBER),
        sa.Column("held_until", INSTANT),
        sa.UniqueConstraint("url"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_web_feeds_holder", "web_feeds", ["holder"])
    op.create_index("ix_web_feeds_next_read_at", "web_feeds", ["next_read_at"])
    op.create_table(
        "web_items",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("feed_id", NUMBER, sa.ForeignKey("web_feeds.id", ondelete="CASCADE"), nullable=False),
        sa.Column("identity", TEXT, nullable=False),
        sa.Column("story", TEXT, nullable=False),
        sa.Column("position", NUMBER),
        sa.Column("card", sa.JSON, nullable=False),
        sa.Column("read_from", TEXT, nullable=False),
        sa.Column("first_seen_at", INSTANT, nullable=False),
        sa.Column("sort_at", INSTANT, nullable=False),
        sa.Column("expires_at", INSTANT),
        sa.Column("left_at", INSTANT),
        sa.UniqueConstraint("feed_id", "identity"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_web_items_feed_id_position", "web_items", ["feed_id", "position"])
    op.create_index("ix_web_items_feed_id_sort_at_id", "web_items", ["feed_id", "sort_at", "id"])
    op.create_index("ix_web_items_left_at", "web_items", ["left_at"])
    op.create_index("ix_web_items_story", "web_items", ["story"])
    op.create_table(
        "follows",
        sa.Column("id", NUMBER, primary_key=True),
        sa.Column("user_id", NUMBER, sa.ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
        sa.Column("feed_id", NUMBER, sa.ForeignKey("web_feeds.id"), nullable=False),
        sa.Column("title", TEXT),
        sa.Column("folder", sa.JSON, nullable=False),
        sa.Column("created_at", INSTANT, nullable=False),
        sa.UniqueConstraint("user_id", "feed_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_follows_feed_id", "follows", ["feed_id"])
    op.create_table(
        "visits",
        sa.Column("user_id", NUMBER, sa.ForeignKey("users.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("latest_at", INSTANT, nullable=False),
        sa.Column("latest_ids", sa.JSON, nullable=False),
        sa.Column("previous_at", INSTANT),
        sa.Column("previous_ids", sa.JSON, nullable=False),
    )
    op.create_table(
        "robots_files",
        sa.Column("origin", TEXT, primary_key=True),
        sa.Column("text", TEXT),
        sa.Column("expires_at", INSTANT, nullable=False),
    )


def _index_terms(table: str) -> None:
    index = f"{table}_fulltext"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            f"CREATE INDEX {index} ON {table} USING gin (array_to_tsvector(string_to_array(terms, ' ')))"
        )
        return
    op.execute(
        f"CREATE VIRTUAL TABLE {index} USING fts5(terms, content={table}, content_rowid=id,"
        " tokenize=ascii, detail=none, columnsize=0, prefix='1 2')"
    )
    op.execute(f"CREATE VIRTUAL TABLE {index}_words USING fts5vocab({index}, instance)")
    add = f"INSERT INTO {index} (rowid, terms) VALUES (new.id, new.terms);"
    remove = f"INSERT INTO {index} ({index}, rowid, terms) VALUES ('delete', old.id, old.terms);"
    op.execute(f"CREATE TRIGGER {index}_insert AFTER INSERT ON {table} BEGIN {add} END")
    op.execute(f"CREATE TRIGGER {index}_delete AFTER DELETE ON {table} BEGIN {remove} END")
    op.execute(
        f"CREATE TRIGGER {index}_update AFTER UPDATE OF terms ON {table}"
        f" WHEN old.terms <> new.terms BEGIN {remove} {add} END"
    )


def _add_first_rows() -> None:
    connection = op.get_bind()
    connection.execute(
        sa.text(
            "INSERT INTO hub_state (id, generation, ranked_generation, rules_html) VALUES (1, 0, 0, :rules)"
        ),
        {"rules": RULES},
    )
    connection.execute(
        sa.text("INSERT INTO reason_presets (text) VALUES (:text)"), [{"text": text} for text in PRESETS]
    )
    lists = {"servers": None, "people": None, "day": "", "week": "", "month": ""}
    connection.execute(
        sa.text("INSERT INTO documents (name, updated_at, content) VALUES (:name, :now, :content)"),
        [
            {"name": name, "now": int(time.time() * 1000), "content": content}
            for name, content in lists.items()
        ],
    )
