"""Clients, grants and reset links that were stored before they had the columns of today."""

from datetime import timedelta

from sqlalchemy import text

from app.accounts.credentials import digest_of
from app.accounts.users import set_password
from app.db.schema import migrate
from tests.db.released import empty_schema
from tests.harness import PASSWORD
from tests.maintenance.populated import rows
from tests.web.oauth.app import CALLBACK, App


def store_at_revision_0009(site, statements):
    with empty_schema(site, "0009") as connection:
        for statement in statements:
            connection.execute(text(statement))
    migrate(site.hub.db)


def test_grants_go_on_clients_stop_expiring_and_links_know_their_issuer(site):
    def in_days(days):
        return int((site.now + timedelta(days=days)).timestamp() * 1000)

    uris, document, resource = (
        f'["{CALLBACK}"]',
        "https://maker.test/a.json",
        f"{site.hub.settings.base_url}/me/mcp",
    )
    store_at_revision_0009(
        site,
        [
            "INSERT INTO users (id, name, password_hash, moderator, disabled, created_at)"
            " VALUES (1, 'ada', '', TRUE, FALSE, 0), (2, 'bo', '', FALSE, FALSE, 0)",
            "INSERT INTO audit_log (at, source, actor, action, target)"
            " VALUES (0, 'console', 'ada', 'issued a reset link for', 'bo')",
            "INSERT INTO credentials (user_id, kind, digest, created_at, expires_at)"
            f" VALUES (2, 'reset', '{digest_of('link')}', 0, {in_days(1)})",
            "INSERT INTO oauth_clients (id, name, redirect_uris, fresh_until, expires_at)"
            f" VALUES ('new', 'N', '{uris}', NULL, {in_days(0.5)}),"
            f" ('used', 'U', '{uris}', NULL, {in_days(170)}),"
            f" ('{document}', 'D', '{uris}', 1, {in_days(0.5)})",
            "INSERT INTO oauth_grants (user_id, client_id, resource, read_only, redirect_uri, code_digest,"
            " code_challenge, family_digest, refresh_digest, created_at, expires_at)"
            f" VALUES (2, 'used', '{resource}', TRUE, '{CALLBACK}', '', '', '{digest_of('rsnr_a')}',"
            f" '{digest_of('rsnr_a.b')}', 0, {in_days(80)})",
        ],
    )
    clients = {
        row.id: (row.was_connected, bool(row.expires_at)) for row in rows(site.hub.db)["oauth_clients"]
    }
    assert clients == {"new": (False, False), "used": (True, False), document: (False, True)}
    app = App(site, "used")
    for _ in range(2):
        app.rpc(app.refresh({"refresh_token": "rsnr_a.b"}))
    assert site.client.get("/reset/link").status_code == 200
    set_password(site.hub, "ada", PASSWORD)
    assert site.client.get("/reset/link").status_code == 404
