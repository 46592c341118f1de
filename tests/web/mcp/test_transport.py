"""The wire rules, with messages that the official client would not send."""

import json
from contextlib import closing
from dataclasses import replace

import pytest
from mcp_types import methods
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS

from app.web.mcp import directory_tools
from app.web.mcp.endpoints import MAX_ACCOUNT_BYTES, MAX_BATCH, MAX_OPEN_BYTES
from tests.harness import Site
from tests.web.api.contract import HeldClient

MODERN, HEADER = "2026-07-28", "MCP-Protocol-Version"
VERSION, CAPABILITIES = (
    "io.modelcontextprotocol/protocolVersion",
    "io.modelcontextprotocol/clientCapabilities",
)
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
TRENDING = "get_trending_articles"


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


class Wire(HeldClient):
    def rpc(self, body, status=200, headers=None):
        response = self.post("/open/mcp", status, json=body, headers=headers)
        assert not {"Mcp-Session-Id", "Set-Cookie"} & set(response.headers.keys())
        return response.json

    def modern(self, method, status=200, headers=None, meta=None, **params):
        mirrored = {HEADER: MODERN, "Mcp-Method": method, "Mcp-Name": params.get("name")} | (headers or {})
        envelope = {VERSION: MODERN, CAPABILITIES: {}} if meta is None else meta
        sent = {name: value for name, value in mirrored.items() if value}
        return self.rpc(message(method, _meta=envelope, **params), status, sent)


@pytest.fixture(scope="module")
def wire(tmp_path_factory, _loopback):
    """One hub serves them all, as none of these messages changes it."""
    with closing(Site(tmp_path_factory.mktemp("hub"), _loopback, {})) as site:
        yield Wire(site)


def code(reply):
    return reply["error"]["code"]


def test_a_handshake_agrees_on_what_was_asked_or_the_newest(wire):
    for asked in (*HANDSHAKE_PROTOCOL_VERSIONS, MODERN, "1999-01-01"):
        result = wire.rpc(message("initialize", protocolVersion=asked))["result"]
        agreed = result["protocolVersion"]
        assert agreed == (asked if asked in HANDSHAKE_PROTOCOL_VERSIONS else "2025-11-25")
        methods.validate_server_result("initialize", agreed, result)
        assert wire.rpc(message("ping", id=0), 200, {HEADER: agreed}) == {
            "jsonrpc": "2.0",
            "id": 0,
            "result": {},
        }
    assert code(wire.rpc(message("initialize"))) == -32602


def test_modern_results_are_as_the_revision_defines_them(wire):
    for method, params in [("tools/call", {"name": TRENDING}), ("tools/list", {}), ("server/discover", {})]:
        result = wire.modern(method, **params)["result"]
        methods.validate_server_result(method, MODERN, result)
        assert result["resultType"] == "complete"
    assert set(result["supportedVersions"]) == set(KNOWN_PROTOCOL_VERSIONS)


def test_each_era_has_only_its_own_methods(wire):
    for method in ("initialize", "ping", "resources/list", "subscriptions/listen"):
        assert code(wire.modern(method, 404)) == -32601
    for method in ("server/discover", "resources/list"):
        assert code(wire.rpc(message(method), 200, {HEADER: "2025-11-25"})) == -32601


def test_modern_headers_must_mirror_the_body(wire):
    wrong = {
        HEADER: [None, "2025-11-25", "2030-01-01"],
        "Mcp-Method": [None, "tools/list"],
        "Mcp-Name": [None, "search_directory", "=?base64?!?=", "=?base64?/w==?=", "=?base64?é?="],
    }
    for name, values in wrong.items():
        for value in values:
            reply = wire.modern("tools/call", 400, {name: value}, name=TRENDING)
            assert (code(reply), reply["id"], name in reply["error"]["message"]) == (-32020, 1, True)
    encoded = {"Mcp-Name": "=?base64?Z2V0X3RyZW5kaW5nX2FydGljbGVz?="}
    assert not wire.modern("tools/call", 200, encoded, name=TRENDING)["result"]["isError"]


def test_a_modern_request_needs_its_envelope(wire):
    for meta in ({}, [], {VERSION: MODERN}, {CAPABILITIES: {}}, {VERSION: MODERN, CAPABILITIES: 1}):
        assert code(wire.modern("tools/list", 400, meta=meta)) == -32602


def test_an_unknown_version_is_told_the_known_ones(wire):
    future = {HEADER: "2030-01-01"}
    for reply in (
        wire.modern("server/discover", 400, future, {VERSION: "2030-01-01", CAPABILITIES: {}}),
        wire.rpc(message("ping"), 400, future),
        wire.rpc(INITIALIZED, 400, future),
    ):
        assert (code(reply), reply["error"]["data"]["requested"]) == (-32022, "2030-01-01")
        assert set(reply["error"]["data"]["supported"]) == set(KNOWN_PROTOCOL_VERSIONS)


def test_a_notification_is_accepted_and_runs_nothing(web, wire):
    preview = message("tools/call", name="preview_web_feed", arguments={"url": "blog.test"})
    del preview["id"]
    for version in KNOWN_PROTOCOL_VERSIONS:
        for body in (INITIALIZED, preview):
            wire.rpc(body, 202, {HEADER: version})
    assert web.requests == []


def test_only_the_revision_with_batches_takes_them(wire):
    batch = [message("ping", id="a"), INITIALIZED, 5, message("tools/call", id="b", name=TRENDING)]
    for headers in ({}, {HEADER: "2025-03-26"}):
        replies = wire.rpc(batch, 200, headers)
        assert [(reply.get("id", "absent"), "result" in reply) for reply in replies] == [
            ("a", True),
            ("absent", False),
            ("b", True),
        ]
    wire.rpc([INITIALIZED], 202)
    for version in ("2025-06-18", MODERN):
        assert code(wire.rpc(batch, 400, {HEADER: version})) == -32600
    for size in (0, MAX_BATCH + 1):
        assert code(wire.rpc([message("ping")] * size, 400)) == -32600


def test_malformed_messages(wire):
    for data in (b"", b"{", b"\xff", b"NaN", b"[" * 50_000, b"1" * 5000):
        reply = wire.post("/open/mcp", 400, data=data, content_type="application/json").json
        assert (code(reply), "id" in reply) == (-32700, False)
    ping = message("ping")
    for change in ({"jsonrpc": "1.0"}, {"method": 5}, {"params": []}):
        reply = wire.rpc(ping | change, 400)
        assert (code(reply), reply["id"]) == (-32600, 1)
    for body in ("ping", *(ping | {"id": id} for id in (None, True, 1.5, []))):
        reply = wire.rpc(body, 400)
        assert (code(reply), "id" in reply) == (-32600, False)
    for params in ({}, {"name": []}, {"name": "list_web_feeds"}, {"name": TRENDING, "arguments": []}):
        assert code(wire.rpc(message("tools/call", **params))) == -32602
    assert code(wire.modern("tools/list", cursor="2")) == -32602


def test_accept_may_name_the_charset(wire):
    for charset in (";charset=UTF-8", '; charset="utf-8"'):
        wire.rpc(message("ping"), 200, {"Accept": f"application/json{charset}, text/event-stream"})
    wire.rpc(message("ping"), 406, {"Accept": "application/json;q=0, text/event-stream"})


def test_odd_text_in_any_argument_is_no_crash(site):
    client = HeldClient(site, site.bearer())
    for path in ("/open/mcp", "/me/mcp"):
        for tool in client.post(path, json=message("tools/list")).json["result"]["tools"]:
            for name in tool["inputSchema"]["properties"]:
                for odd in ("\0", "\ud800", " ", "'\"*(%"):
                    outline = f'<opml><outline text="{odd}"><outline text="{odd}" xmlUrl="a.test/{odd}"/>'
                    for value in (odd, f"a.test/{odd}", f"a@b.test{odd}", outline):
                        call = message("tools/call", name=tool["name"], arguments={name: value})
                        answer = site.client.post(path, json=call, headers=client.headers).json["result"]
                        assert "internal_error" not in answer["content"][0]["text"], call


def test_a_crash_is_logged_and_its_details_kept_from_the_agent(wire, monkeypatch, caplog):
    monkeypatch.setattr(directory_tools, "Ranking", lambda *_: {}["private detail"])
    result = wire.modern("tools/call", name=TRENDING)["result"]
    assert result["isError"] and json.loads(result["content"][0]["text"])["error"] == "internal_error"
    assert "private detail" in caplog.text and "private detail" not in str(result)


@pytest.mark.parametrize(("path", "most"), [("/open/mcp", MAX_OPEN_BYTES), ("/me/mcp", MAX_ACCOUNT_BYTES)])
def test_http_rules(make_site, path, most):
    site = make_site(BASE_URL="https://hub.test")
    client, ping = HeldClient(site, site.bearer()), message("ping")
    client.post(path, json=ping, headers={"Origin": "https://hub.test", "Accept": "*/*"})
    for method in ("GET", "DELETE"):
        refused = site.client.open(path, method=method, headers=client.headers)
        assert (refused.status_code, "POST" in refused.allow, refused.is_json) == (405, True, True)
    client.post(path, 406, json=ping, headers={"Accept": "text/event-stream"})
    client.post(path, 415, data=json.dumps(ping), content_type="text/plain")
    for size, status in ((most, 200), (most + 1, 413)):
        client.post(path, status, data=json.dumps(ping).ljust(size), content_type="application/json")


@pytest.mark.parametrize("path", ["/open/mcp", "/me/mcp"])
def test_a_public_hub_answers_any_origin_but_never_for_a_cookie(make_site, path):
    site = make_site(BASE_URL="https://hub.test")
    client, foreign = HeldClient(site, site.bearer()), {"Origin": "https://assistant.test"}
    for origin in ("https://assistant.test", "null"):
        answer = client.post(path, json=message("ping"), headers={"Origin": origin})
        assert answer.access_control_allow_origin == "*" and not answer.access_control_allow_credentials
    allowed = site.client.options(path, headers=foreign).access_control_allow_headers
    assert all(
        name in allowed for name in ("Authorization", "MCP-Protocol-Version", "Mcp-Method", "Mcp-Name")
    )
    refused = site.signed_in("bo").client.post("/me/mcp", json=message("ping"), headers=foreign)
    assert refused.status_code == 401 and "WWW-Authenticate" in refused.access_control_expose_headers


@pytest.mark.parametrize(
    "host",
    ["127.0.0.1:8000", "localhost", "[::1]", "0.0.0.0:8000", "192.168.1.5", "hub.localhost", "hub.local"],
)
def test_a_private_hub_refuses_other_origins(site, monkeypatch, host):
    monkeypatch.setattr(site.hub, "settings", replace(site.hub.settings, base_url=f"http://{host}"))
    client, ping = HeldClient(site, site.bearer()), message("ping")
    for path in ("/open/mcp", "/me/mcp"):
        client.post(path, json=ping)
        client.post(path, json=ping, headers={"Origin": f"http://{host}"})
        for origin in ("http://other.test", f"http://{host}.other.test", "null"):
            refused = client.post(path, 403, json=ping, headers={"Origin": origin, "Host": "other.test"})
            assert "Access-Control-Allow-Origin" not in refused.headers
