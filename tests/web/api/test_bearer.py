from app.accounts.credentials import create_token, list_tokens, revoke_token
from app.accounts.users import find_user, set_disabled, sign_in
from tests.harness import MODERATOR, PASSWORD
from tests.web.api.contract import HeldClient
from tests.web.api.publishers import OPML, blog

MINE = "/v1/me/web-feeds"


def test_every_account_route_wants_a_token_and_takes_no_sign_in(site, anyone):
    site.account("ada")
    secret = sign_in(site.hub, "ada", PASSWORD)
    with site.client.session_transaction(base_url=site.hub.settings.base_url) as session:
        session["_user_id"] = secret
    routes = [
        (method.upper(), path)
        for path, operations in anyone.document["paths"].items()
        for method in operations
        if path.startswith(("/me/", "/v1/me/"))
    ]
    assert len(routes) == 15
    for method, path in routes:
        oauth = (
            f', resource_metadata="{site.hub.settings.base_url}/.well-known/oauth-protected-resource/me/mcp"'
            ', scope="feeds:read feeds:write"'
        )
        for sent, challenge in [
            (None, 'Bearer realm="RSS Network"'),
            ("Bearer ", 'Bearer realm="RSS Network"'),
            ("Basic YWRhOmFkYQ==", 'Bearer realm="RSS Network"'),
            ("Bearer é=,", 'Bearer realm="RSS Network", error=invalid_token'),
            (f"Bearer {secret}", 'Bearer realm="RSS Network", error=invalid_token'),
        ]:
            headers = {"Authorization": sent} if sent else {}
            response = anyone.send(method, path, 401, headers, base_url=site.hub.settings.base_url)
            assert "rssnetwork=" in response.request.headers["Cookie"]
            assert response.json["error"] == "unauthorized"
            assert response.headers["WWW-Authenticate"] == challenge + (oauth if path == "/me/mcp" else "")


def test_a_token_works_until_it_is_revoked_or_its_account_disabled(site, ada):
    lower = {"Authorization": ada.headers["Authorization"].replace("Bearer", "bearer ")}
    assert ada.send("GET", MINE, 200, lower).headers["Cache-Control"] == "private, no-store"
    set_disabled(site.hub, "ada", True, MODERATOR)
    ada.get(MINE, 401)

    bo = HeldClient(site, site.bearer("bo"))
    bo.get(MINE)
    with site.hub.db.read() as session:
        [token] = list_tokens(session, find_user(session, "bo").id)
    revoke_token(site.hub, token.user_id, token.id)
    bo.get(MINE, 401)


def test_a_read_only_token_reads_everything_and_changes_nothing(site, ada):
    url = blog(site)
    ada.post(MINE, json={"url": url})
    reader = HeldClient(site, {"Authorization": f"Bearer {create_token(site.hub, 1, 'digest', True)}"})
    before, refused = ada.get(MINE).json, 0
    for path, operations in ada.document["paths"].items():
        for method in operations if path.startswith(MINE) else ():
            if method == "get":
                assert reader.get(path).data == ada.get(path).data
                continue
            response = reader.send(method.upper(), path, 403, json={"url": url}, query_string={"feed": url})
            assert response.json["error"] == "insufficient_scope"
            assert "error=insufficient_scope" in response.headers["WWW-Authenticate"]
            refused += 1
    assert (refused, ada.get(MINE).json) == (3, before)


def test_one_account_never_sees_or_changes_anothers_follows(site, ada):
    bo, both = HeldClient(site, site.bearer("bo")), blog(site, "both.test", posts=1)
    hers = ada.post(MINE, json={"url": blog(site, "secret.test"), "title": "Secret"}).json["followed"]
    shared = ada.post(MINE, json={"url": both, "title": "Secret too"}).json["followed"]
    ada.post(f"{MINE}/opml", data=OPML)
    before, cursor = ada.get(MINE).json, ada.get(f"{MINE}/items", limit=1).json["cursor"]

    assert bo.post(MINE, json={"url": both}).json["followed"]["title"] == "Blog"
    for path, query in [("", {}), ("/items", {}), ("/items", {"cursor": cursor}), ("/opml", {})]:
        seen = bo.get(MINE + path, **query).text.lower()
        assert "secret" not in seen and "pears" not in seen
    for feed in (hers["id"], hers["feedUrl"], shared["id"]):
        bo.delete(MINE, 404, feed=feed)
    bo.post(MINE, json={"url": both, "title": "His"})
    bo.delete(MINE, feed=both)
    assert ada.get(MINE).json == before


def test_a_browsers_preflight_needs_no_token(site):
    response = site.client.options(MINE, headers={"Origin": "https://app.test"})
    assert response.status_code == 200
    assert "DELETE" in response.headers["Access-Control-Allow-Methods"]
    assert "Authorization" in response.headers["Access-Control-Allow-Headers"]
    assert "Access-Control-Allow-Credentials" not in response.headers
