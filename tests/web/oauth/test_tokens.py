import threading
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from app.accounts.credentials import create_token
from app.accounts.oauth_grants import KEPT_PER_GRANT
from app.accounts.users import remove_user, set_disabled
from app.maintenance.cleanup import enforce_retention
from app.web.rate_limits import Limit
from tests.harness import MODERATOR
from tests.maintenance.populated import rows
from tests.web.api.publishers import OPML, blog
from tests.web.oauth.app import CALLBACK, App

OTHER = "https://other.test/mcp"


def test_a_code_is_redeemed_only_as_it_was_asked_for(site, app, ada):
    code = app.code(ada)
    for change, error in [
        ({"code_verifier": "b" * 43}, "invalid_grant"),
        ({"code_verifier": None}, "invalid_request"),
        ({"redirect_uri": f"{CALLBACK}/other"}, "invalid_grant"),
        ({"client_id": App(site).id}, "invalid_grant"),
        ({"resource": OTHER}, "invalid_target"),
        ({"resource": [app.resource, OTHER]}, "invalid_target"),
    ]:
        assert app.redeem(code, 400, **change)["error"] == error, change
    tokens = app.redeem(code)
    assert (tokens["scope"], tokens["expires_in"]) == ("feeds:read feeds:write", 3600)
    stored = str(rows(site.hub.db))
    assert not any(
        part in stored for part in (code, tokens["access_token"], *tokens["refresh_token"].split("."))
    )


def test_a_reused_code_ends_its_grant_but_only_with_the_verifier(app, ada):
    code, other = app.code(ada), app.connect(ada)
    tokens = app.redeem(code)
    app.redeem(code, 400, code_verifier="b" * 43)
    app.rpc(tokens)
    assert "used before" in app.redeem(code, 400)["error_description"]
    app.rpc(tokens, 401)
    app.refresh(tokens, 400)
    app.rpc(other)


def test_any_refresh_token_that_was_spent_over_a_minute_ago_ends_its_grant(site, app, ada):
    first = app.connect(ada)
    second = app.refresh(first)
    site.wait(seconds=60)
    app.refresh(first)  # which does not begin its minute again
    third = app.refresh(second)
    site.wait(seconds=1)
    app.rpc(third)
    assert app.refresh(first, 400)["error"] == "invalid_grant"
    app.rpc(third, 401)
    app.refresh(third, 400)


@pytest.mark.parametrize("kept", [0, -1])
def test_refreshes_at_once_all_work_whichever_answer_the_client_keeps(site, app, ada, kept):
    first = app.connect(ada)
    form = {"grant_type": "refresh_token", "client_id": app.id, "refresh_token": first["refresh_token"]}
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda _: site.app.test_client().post("/oauth/token", data=form).json, range(6))
        )
    for tokens in (first, *answers):
        app.rpc(tokens)
    assert answers[kept]["refresh_token"].partition(".")[2] not in str(rows(site.hub.db))
    site.wait(hours=1)
    app.rpc(app.refresh(answers[kept]))


def test_a_refresh_that_was_overtaken_gets_the_newest_token(site, app, ada):
    first = app.connect(ada)
    third = app.refresh(app.refresh(first))
    assert app.refresh(first)["refresh_token"] == third["refresh_token"]


def test_the_grace_does_not_let_two_holders_share_a_grant(site, app, ada):
    first = app.connect(ada)
    own, stolen = app.refresh(first), app.refresh(first)
    site.wait(minutes=30)
    stolen = app.refresh(stolen)
    site.wait(minutes=30)
    app.refresh(own, 400)
    app.rpc(stolen, 401)


def test_a_grant_keeps_only_so_many_tokens(site, app, ada):
    first = latest = app.connect(ada)
    for _ in range(KEPT_PER_GRANT + 1):
        latest = app.refresh(latest)
    app.rpc(first, 401)
    stored = rows(site.hub.db)
    assert len(stored["oauth_access_tokens"]) == KEPT_PER_GRANT > Limit.TOKEN_EXCHANGES.rates[0].amount
    assert len(stored["oauth_grants"][0].recent_refreshes) == KEPT_PER_GRANT


def test_using_up_the_rate_limit_does_not_hide_a_reuse(make_site):
    site = make_site(RATE_LIMITS="on")
    app = App(site)
    first = latest = app.connect(site.signed_in())
    for _ in range(Limit.TOKEN_EXCHANGES.rates[0].amount - 1):
        latest = app.refresh(latest)
    assert app.refresh(latest, 429)["error"] == "rate_limited"
    app.rpc(latest)
    site.wait(seconds=61)  # the limit goes by the real clock
    app.refresh(first, 400)
    app.rpc(latest, 401)


def test_no_secret_stands_in_for_another_or_serves_another_client(site, app, ada):
    tokens, other = app.connect(ada), App(site)
    app.rpc({"access_token": tokens["refresh_token"]}, 401)
    app.rpc({"access_token": app.code(ada)}, 401)
    app.refresh({"refresh_token": tokens["access_token"]}, 400)
    other.refresh(tokens, 400)
    other.send("revoke", 400, token=tokens["access_token"])
    app.rpc(app.refresh(tokens))


def test_codes_and_tokens_expire(site, app, ada):
    code, tokens = app.code(ada), app.connect(ada)
    site.wait(minutes=5)
    app.redeem(code, 400)
    site.wait(minutes=54)
    app.rpc(tokens)
    site.wait(minutes=1)
    app.rpc(tokens, 401)
    for _ in range(3):
        site.wait(days=89)
        enforce_retention(site.hub, threading.Event())
        tokens = app.refresh(tokens)
    site.wait(days=90)
    assert app.refresh(tokens, 400)["error"] == "invalid_grant"
    enforce_retention(site.hub, threading.Event())
    assert rows(site.hub.db)["oauth_grants"] == rows(site.hub.db)["oauth_access_tokens"] == []


def test_a_token_is_refused_by_any_other_resource(site, app, ada, monkeypatch):
    tokens = app.connect(ada, resource=None)
    app.rpc(tokens)
    app.http.send("GET", "/v1/me/web-feeds", 401, {"Authorization": f"Bearer {tokens['access_token']}"})
    assert app.refresh(tokens, 400, resource=OTHER)["error"] == "invalid_target"
    tokens = app.refresh(tokens, resource=app.resource.replace("http", "HTTP"))
    monkeypatch.setattr(site.hub, "settings", replace(site.hub.settings, base_url="https://moved.test"))
    assert "error=invalid_token" in app.rpc(tokens, 401).headers["WWW-Authenticate"]
    assert app.refresh(tokens, 400, resource=None)["error"] == "invalid_grant"


@pytest.mark.parametrize("how", ["chosen", "asked", "by hand"])
def test_read_rights_are_offered_no_write_and_allow_none(site, app, ada, how):
    full, url = app.connect(ada), blog(site)
    app.rpc(full, method="tools/call", name="follow_web_feed", arguments={"url": url})
    if how == "by hand":
        tokens = {"access_token": create_token(site.hub, 1, "digest", read_only=True)}
    else:
        tokens = app.connect(ada, **{"rights": "read"} if how == "chosen" else {"scope": "feeds:read"})
        tokens = app.refresh(tokens, scope="feeds:read feeds:write")
        assert tokens["scope"] == "feeds:read"
    assert (app.can_write(full), app.can_write(tokens)) == (True, False)
    before = rows(site.hub.db)
    for name, arguments in [
        ("follow_web_feed", {"url": url, "title": "Changed"}),
        ("unfollow_web_feed", {"feed": url}),
        ("import_opml", {"opml": OPML}),
    ]:
        refused = app.rpc(tokens, 403, "tools/call", name=name, arguments=arguments)
        assert refused.json["error"] == refused.www_authenticate["error"] == "insufficient_scope"
        assert "feeds:write" in refused.www_authenticate["scope"]
    assert rows(site.hub.db) == before
    read = app.rpc(tokens, method="tools/call", name="get_web_feed_items").json["result"]
    assert len(read["structuredContent"]["items"]) == 3


def test_a_refresh_can_narrow_one_access_token(app, ada):
    narrow = app.refresh(app.connect(ada), scope="feeds:read offline_access")
    assert (app.can_write(narrow), app.can_write(app.refresh(narrow))) == (False, True)


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_revoking_either_token_ends_both(app, ada, kind):
    tokens = app.connect(ada)
    for _ in range(2):
        app.send("revoke", token=tokens[kind])
        app.rpc(tokens, 401)
        app.refresh(tokens, 400)


@pytest.mark.parametrize("how", ["disabled", "removed", "revoked"])
def test_apps_end_with_their_account(site, app, ada, how):
    tokens, code, his = app.connect(ada), app.code(ada), app.connect(site.signed_in("bo"))
    if how == "disabled":
        for disabled in (True, False):
            set_disabled(site.hub, "ada", disabled, MODERATOR)
    elif how == "removed":
        remove_user(site.hub, "ada", MODERATOR)
    else:
        assert "revoked 1 connected app" in ada.post("/account/revoke", follow_redirects=True).text
    app.rpc(tokens, 401)
    app.refresh(tokens, 400)
    app.redeem(code, 400)
    app.rpc(his)


def test_a_confidential_client_needs_its_secret_and_its_verifier(site, ada):
    app = App(site, token_endpoint_auth_method=None)
    secret, code = app.registered["client_secret"], app.code(ada)
    assert secret not in str(rows(site.hub.db))
    for wrong in (None, "wrong"):
        assert app.redeem(code, 401, client_secret=wrong)["error"] == "invalid_client"
    app.redeem(code, 400, client_secret=secret, code_verifier=None)
    tokens = app.redeem(code, client_secret=secret)
    basic = {"Authorization": f"Basic {b64encode(f'{app.id}:{secret}'.encode()).decode()}"}
    app.rpc(app.refresh(tokens, headers=basic))


def test_odd_requests_get_an_oauth_error(site, app, ada):
    code, tokens = app.code(ada), app.connect(ada)
    assert app.send("token", 400, grant_type="password")["error"] == "unsupported_grant_type"
    assert "urlencoded" in app.http.post("/oauth/token", 400, json={"code": code}).json["error_description"]
    for odd in ("", "\0", 'é"\\\n', "https://[", "x" * 5000):
        app.redeem(code, 400, code_verifier=odd)
        app.redeem(code, 400, redirect_uri=odd or " ")  # an empty one counts as left out
        app.redeem(code, 401, client_id=odd)
        app.redeem(odd, 400)
        app.refresh({"refresh_token": odd}, 400)
        app.refresh(tokens, 400, resource=f"{odd}!")
        app.send("token", 400, grant_type=odd)
        app.send("revoke", token=odd, token_type_hint=odd)
        for basic in (b64encode(f"{odd}:{odd}".encode()).decode(), "/w==", "é", ""):
            app.refresh(tokens, 401, client_id=None, headers={"Authorization": f"Basic {basic}"})
    app.rpc(tokens)


def test_only_a_ticked_box_lets_an_app_share(site):
    ada, app = site.signed_in(), App(site)
    share = {"method": "tools/call", "name": "set_profile", "arguments": {"handle": "ada"}}
    unticked = app.connect(ada, scope="feeds:read feeds:write shares:write")
    assert "shares:write" not in app.refresh(unticked, scope="feeds:read shares:write")["scope"]
    assert "shares:write" in app.rpc(unticked, 403, **share).headers["WWW-Authenticate"]

    ticked = app.connect(ada, rights="read", share="yes")
    assert ticked["scope"] == "feeds:read shares:write"
    assert not app.rpc(ticked, **share).json["result"]["isError"]
    app.rpc(ticked, 403, method="tools/call", name="follow_web_feed", arguments={"url": "a.test"})
    app.rpc(app.refresh(ticked, scope="feeds:read"), 403, **share)
    assert "shares in your name" in ada.get("/account").text
