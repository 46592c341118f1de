import json
import subprocess
import sys
import threading

import pytest
from authlib.oauth2.rfc8414 import AuthorizationServerMetadata

from app.accounts import oauth_clients
from app.demo.loopback import Resource
from app.maintenance.cleanup import enforce_retention
from app.web.rate_limits import Limit
from tests.maintenance.populated import rows
from tests.web.api.contract import HeldClient
from tests.web.oauth.app import CALLBACK, App, register

DOCUMENT = "https://maker.test/client.json"


def publish(web, status=200, headers=None, **changes):
    document = {"client_id": DOCUMENT, "client_name": "Digest", "redirect_uris": [CALLBACK]} | changes
    web.resources[DOCUMENT] = Resource(json.dumps(document).encode(), status, headers or {})


def test_the_401_leads_to_metadata_that_names_this_hub(make_site):
    anyone = HeldClient(make_site(BASE_URL="https://hub.test"))
    address = anyone.post("/me/mcp", 401).www_authenticate["resource_metadata"]
    resource = anyone.get(address.removeprefix("https://hub.test")).json
    assert resource["resource"] == "https://hub.test/me/mcp"
    server = anyone.send("GET", "/.well-known/oauth-authorization-server", 200, {"Host": "other.test"}).json
    AuthorizationServerMetadata(server).validate()
    assert [server["issuer"]] == resource["authorization_servers"] == ["https://hub.test"]
    assert server["code_challenge_methods_supported"] == ["S256"]
    assert server["client_id_metadata_document_supported"]
    assert "none" in server["token_endpoint_auth_methods_supported"]


def test_the_app_starts_without_loading_authlib():
    check = "import sys, app.factory; sys.exit('authlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_registration_keeps_what_it_can_use_and_names_what_it_cannot(site):
    kept = register(site, redirect_uris=["ftp://a.test/", CALLBACK], client_name="n" * 99, logo_uri="a")
    assert (kept["redirect_uris"], len(kept["client_name"])) == ([CALLBACK], 60)
    assert not {"client_secret", "logo_uri"} & kept.keys()
    assert register(site, client_name="\u200b\ud800")["client_name"] == "assistant.test"
    unusable = [
        "http://assistant.test/",
        "javascript:alert(1)",
        "JavaScript://a/%0Aalert(1)",
        "data:/text",
        "file:///etc/passwd",
        "HTTP://assistant.test/",
        "https:/assistant.test/",
        "x-safari-https://a.test/",
        "ms-word:/a",
        "urn:ietf:wg:oauth:2.0:oob",
        "editor://a..b/",
        "editor://a:99999/",
        "editor://user@a/",
        "editor://done#a",
        "https://good.test@a.test/",
        "https://a.test\\@good.test/",
        "https://gооd.test/",
        f"{CALLBACK}#a",
        f"{CALLBACK}\n",
        CALLBACK + "a" * 500,
        5,
    ]
    for uris in (None, [], CALLBACK, [CALLBACK] * 11, *([uri] for uri in unusable)):
        assert register(site, 400, redirect_uris=uris)["error"] == "invalid_redirect_uri", uris
    for name, value in [("client_name", 5), ("token_endpoint_auth_method", ["private_key_jwt"])]:
        assert name in register(site, 400, **{name: value})["error_description"]
    register(site, 413, client_name="n" * 20_000)
    for body in ("", "[]", "[" * 9000):
        HeldClient(site).post("/oauth/register", 400, data=body)


def test_registration_is_rate_limited(make_site):
    site = make_site(RATE_LIMITS="on")
    for _ in range(Limit.CLIENT_REGISTRATIONS.rates[0].amount):
        register(site)
    assert "app registrations" in register(site, 429)["error_description"]


def test_unused_clients_make_way(site, app, ada, monkeypatch):
    monkeypatch.setattr(oauth_clients, "MAX_UNCONNECTED_CLIENTS", 2)
    tokens, others = app.connect(ada), []
    for _ in range(3):
        site.wait(seconds=1)
        others.append(App(site))
    assert {row.id for row in rows(site.hub.db)["oauth_clients"]} == {app.id, others[1].id, others[2].id}
    assert "is unknown" in ada.get(others[0].consent_path()).text
    app.refresh(tokens)


def test_disconnected_clients_and_new_ones_do_not_evict_each_other(site, ada, monkeypatch):
    monkeypatch.setattr(oauth_clients, "MAX_UNCONNECTED_CLIENTS", 2)
    former, new = [], []
    for _ in range(3):
        site.wait(seconds=1)
        former.append(app := App(site))
        app.send("revoke", token=app.connect(ada)["access_token"])
    for _ in range(3):
        site.wait(seconds=1)
        new.append(App(site))
    statuses = [ada.get(app.consent_path()).status_code for app in (*former, *new)]
    assert statuses == [400, 200, 200] * 2


def test_a_client_that_is_told_it_never_expires_does_not(site):
    app = App(site, token_endpoint_auth_method="client_secret_post")
    assert app.registered["client_secret_expires_at"] == 0
    site.wait(days=1000)
    enforce_retention(site.hub, threading.Event())
    app.rpc(app.redeem(app.code(site.signed_in()), client_secret=app.registered["client_secret"]))


def test_a_document_is_read_for_an_account_and_kept_as_long_as_it_asks(site, web, ada):
    publish(web, headers={"Cache-Control": "public, max-age=3600"})
    app = App(site, DOCUMENT)
    assert site.client.get(app.consent_path()).status_code == 302
    app.redeem("a code", 401)
    assert web.requests == []
    assert "comes from <strong>maker.test" in ada.get(app.consent_path()).text
    tokens = app.connect(ada)
    publish(web, redirect_uris=["https://moved.test/"])
    site.wait(minutes=59)
    app.code(ada)
    [request] = web.requests
    assert request.headers["User-Agent"].startswith("RSSNetworkHub/")
    site.wait(minutes=1)
    assert "not one that it has registered" in ada.get(app.consent_path()).text
    publish(web, 503)
    site.wait(days=2)
    app.rpc(app.refresh(tokens))
    site.wait(days=180)
    enforce_retention(site.hub, threading.Event())
    assert rows(site.hub.db)["oauth_clients"] == []


def test_a_document_may_offer_none_beside_the_method_that_it_prefers(site, web, ada):
    both = ["none", "private_key_jwt"]
    publish(web, token_endpoint_auth_method="private_key_jwt", token_endpoint_auth_methods_supported=both)
    app = App(site, DOCUMENT)
    app.rpc(app.connect(ada))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"client_id": "https://other.test/client.json"}, "not its own address"),
        ({"client_name": None}, "no client_name"),
        ({"redirect_uris": ["http://a.test/"]}, "redirect_uris needs"),
        ({"token_endpoint_auth_method": "private_key_jwt"}, "must offer"),
        ({"client_secret": "a"}, "no client_secret"),
        ({"padding": "a" * 20_000}, "over 16 KB"),
        ({"status": 404}, "404"),
        ({"status": 302, "headers": {"Location": "https://other.test/"}}, "it redirects"),
    ],
)
def test_a_faulty_document_is_refused_with_the_cause(site, web, ada, change, reason):
    publish(web, **change)
    refused = ada.get(App(site, DOCUMENT).consent_path())
    assert refused.status_code == 400 and reason in refused.text
    assert (len(web.requests), rows(site.hub.db)["oauth_clients"]) == (1, [])


def test_only_a_plain_public_https_address_is_fetched(site, web, ada):
    for address in (
        "http://maker.test/client.json",
        "https://maker.test/",
        "https://maker.test",
        "https://maker.test/a/../client.json",
        "https://user@maker.test/client.json",
        f"{DOCUMENT}#a",
        f"https://127.0.0.1:{web.port}/client.json",
    ):
        assert ada.get(App(site, address).consent_path()).status_code == 400
    assert web.requests == []


def test_reads_of_documents_are_rate_limited(make_site, web):
    site = make_site(RATE_LIMITS="on")
    ada, path, most = (
        site.signed_in(),
        App(site, DOCUMENT).consent_path(),
        Limit.CLIENT_DOCUMENTS.rates[0].amount,
    )
    assert [ada.get(path).status_code for _ in range(most + 1)] == [400] * most + [429]
    assert len(web.requests) == most
