import pytest
from lxml import html

from app.accounts import oauth_grants
from tests.harness import PASSWORD, Visitor
from tests.maintenance.populated import rows
from tests.web.oauth.app import CALLBACK, VERIFIER, App, query_of, register
from tests.web.sample_site import filled_in, page, submit, texts


def words(document):
    return " ".join(document.xpath("string(//main)").split())


def test_the_page_names_the_client_its_host_and_the_rights_and_cannot_be_framed(site, ada):
    app = App(site, client_name="<b>Di\u202egest</b>\n\0")
    response = ada.get(app.consent_path())
    shown = words(html.fromstring(response.text))
    for part in (
        "Connect “<b>Digest</b>”?",
        "return to assistant.test",
        "and to follow and unfollow",
        "as ada",
    ):
        assert part in shown
    assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
    assert response.headers["X-Frame-Options"] == "DENY"
    assert response.headers["Cache-Control"] == "private, no-store"
    assert "Access-Control-Allow-Origin" not in response.headers
    assert "unfollow" not in words(page(ada, app.consent_path(scope="feeds:read offline_access")))
    assert "form-action 'self'" in ada.get("/account").headers["Content-Security-Policy"]


def test_signing_in_leads_on_to_the_page_where_reading_is_the_default(site, app):
    site.account("ada")
    visitor = Visitor(site.app.test_client())
    login = page(visitor, visitor.get(app.consent_path()).location)
    action, data = filled_in(submit(visitor, login, "Sign in", name="ada", password=PASSWORD), "Connect")
    answer = query_of(visitor.client.post(action, data=data).location)
    assert (answer["state"], answer["iss"]) == ("a b&c", site.hub.settings.base_url)
    assert app.redeem(answer["code"])["scope"] == "feeds:read"


def test_only_the_persons_own_form_consents(site, app, ada):
    assert ada.get(app.consent_path(decision="allow", rights="write")).status_code == 200
    action, data = filled_in(page(ada, app.consent_path()), "Connect")
    assert site.signed_in("bo").client.post(action, data=data).status_code == 400
    assert site.client.post(action, data=data).location.startswith("/login?next=/oauth/authorize")
    cancelled = query_of(app.answer(ada, "Cancel").location)
    assert (cancelled["error"], cancelled["state"], "iss" in cancelled) == ("access_denied", "a b&c", True)
    assert rows(site.hub.db)["oauth_grants"] == []


@pytest.mark.parametrize(
    ("registered", "same", "changed"),
    [
        (
            CALLBACK,
            [CALLBACK],
            [f"{CALLBACK}/", f"{CALLBACK}?a", CALLBACK.upper(), "https://assistant.test:444/callback"],
        ),
        (f"{CALLBACK}?team=a%20b&x", [f"{CALLBACK}?team=a%20b&x"], [CALLBACK]),
        (
            "http://localhost/cb",
            ["http://localhost:5000/cb"],
            [
                "http://localhost:1@a.test/cb",
                "http://localhost.a.test/cb",
                "http://127.0.0.1/cb",
                "http://localhost:99999/cb",
            ],
        ),
        ("http://[::1]:1/cb", ["http://[::1]:2/cb", "http://[::1]/cb"], ["http://[::1]:1/other"]),
    ],
)
def test_redirect_addresses_match_exactly_but_for_loopback_ports(site, ada, registered, same, changed):
    app = App(site, redirect_uri=registered)
    for uri in same:
        back = app.answer(ada, redirect_uri=uri).location
        assert (
            back.startswith(uri.partition("?")[0] + "?") and query_of(uri).items() <= query_of(back).items()
        )
        app.redeem(query_of(back)["code"], redirect_uri=uri)
    for uri in changed:
        asking = app.asking(redirect_uri=uri)
        for refused in (
            ada.get("/oauth/authorize", query_string=asking),
            ada.post("/oauth/authorize", decision="allow", **asking),
        ):
            assert refused.status_code == 400 and "not one that it has registered" in refused.text


def test_only_a_client_with_one_address_may_leave_it_out(site, app, ada):
    for at_consent, at_exchange in ((None, None), (None, CALLBACK), (CALLBACK, None), ("", "")):
        back = app.answer(ada, redirect_uri=at_consent).location
        assert back.startswith(f"{CALLBACK}?")
        app.redeem(query_of(back)["code"], 400, redirect_uri=f"{CALLBACK}/other")
        app.rpc(app.redeem(query_of(back)["code"], redirect_uri=at_exchange))
    several = App(site, register(site, redirect_uris=[CALLBACK, "https://other.test/"])["client_id"])
    refused = ada.get(several.consent_path(redirect_uri=None))
    assert refused.status_code == 400 and "must name one" in refused.text
    several.redeem(several.code(ada), 400, redirect_uri=None)


@pytest.mark.parametrize("uri", ["com.example.app:/done", "editor://trusted.test/back", "editor://done"])
def test_a_native_app_returns_to_its_own_scheme_and_the_page_names_that(site, ada, uri):
    app, scheme = App(site, redirect_uri=uri), uri.partition(":")[0]
    shown = words(page(ada, app.consent_path()))
    assert f"return to {scheme}://, a program on this device" in shown and "trusted.test" not in shown
    assert ada.get(app.consent_path(redirect_uri=f"{uri}/other")).status_code == 400
    assert query_of(app.answer(ada, "Cancel").location)["error"] == "access_denied"
    back = app.answer(ada).location
    assert back.startswith(f"{uri}?")
    app.rpc(app.redeem(query_of(back)["code"]))
    assert f"at {scheme}://" in words(page(ada, "/account"))


def test_a_state_that_could_not_be_carried_is_refused_with_the_cause(site, app, ada):
    assert query_of(app.answer(ada, state="/" * 8000).location)["state"] == "/" * 8000
    refused = ada.post("/oauth/authorize", decision="allow", **app.asking(state="s" * 8001))
    assert refused.status_code == 400 and "over 8,000 bytes" in refused.text
    signed_out = site.client.get(app.consent_path(state="/" * 2000))
    assert signed_out.status_code == 414 and "Sign in first" in signed_out.text


def test_a_faulty_request_is_explained_and_never_forwarded_unasked(site, app, ada):
    for change, error in [
        ({"code_challenge": None, "code_challenge_method": None}, "invalid_request"),
        ({"code_challenge": VERIFIER, "code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge_method": None}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
        ({"response_type": 'é"'}, "unsupported_response_type"),
        ({"resource": "https://other.test/mcp"}, "invalid_target"),
    ]:
        for refused in (
            ada.get(app.consent_path(**change)),
            ada.post("/oauth/authorize", decision="allow", **app.asking(**change)),
        ):
            [back] = html.fromstring(refused.text).xpath("//a[starts-with(., 'Return to')]/@href")
            assert (refused.status_code, query_of(back)["error"]) == (400, error), change
    for change in (
        {"client_id": "unknown"},
        {"client_id": None},
        {"redirect_uri": [CALLBACK, "https://a.test/"]},
    ):
        refused = ada.get(app.consent_path(**change))
        assert refused.status_code == 400 and "Return to" not in refused.text
    assert rows(site.hub.db)["oauth_grants"] == []


def test_oauth_is_refused_without_https(make_site):
    site = make_site(BASE_URL="http://hub.test")
    app = App(site)
    assert "only over https" in site.signed_in().get(app.consent_path()).text
    assert app.redeem("a code", 400)["error"] == "insecure_transport"


def test_the_account_page_lists_and_disconnects_only_its_own_apps(site, app, ada):
    tokens, bo = app.connect(ada, rights="read"), site.signed_in("bo")
    app.code(ada)  # never redeemed
    assert words(page(ada, "/account")).count("Digest only reads at assistant.test") == 1
    assert "Digest" not in words(page(bo, "/account"))
    bo.post("/account/apps/1/revoke")
    app.rpc(tokens)
    assert texts(submit(ada, page(ada, "/account"), "Disconnect"), "message") == ["“Digest” is disconnected."]
    app.rpc(tokens, 401)
    app.rpc(app.connect(ada))


def test_the_account_page_makes_tokens_of_both_kinds(app, ada):
    for ticked in ({}, {"rights": "write"}):
        shown = submit(ada, page(ada, "/account"), "Make a token", name="Script", **ticked)
        [token] = shown.xpath("//@data-copy[starts-with(., 'rsn_')]")
        assert app.can_write({"access_token": token}) == bool(ticked)
    assert texts(shown, "badge") == ["only reads", "reads and changes"]


def test_an_account_has_only_so_many_grants(site, app, ada, monkeypatch):
    monkeypatch.setattr(oauth_grants, "MAX_GRANTS", 2)
    app.connect(ada)
    app.code(ada)
    refused = app.answer(ada)
    assert refused.status_code == 422 and "disconnect one" in refused.text
    site.wait(minutes=5)
    app.connect(ada)
