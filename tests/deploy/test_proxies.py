"""`rssnetwork serve` behind the real proxies, with TLS. One test a proxy, since starting them is the cost."""

import os
import re
import time
from contextlib import ExitStack, suppress
from ssl import SSLError
from urllib.parse import urlencode

import pytest
from lxml import html

from app.settings import PREFIX
from app.web.oauth.server import MAX_STATE_BYTES
from app.web.rate_limits import Limit
from app.web.slow_clients import MAX_SLOW_CLIENTS
from tests.deploy.proxies import DEPLOY, HOST, Proxy, every_program
from tests.harness import PASSWORD
from tests.processes import HUB, PATIENCE, eventually, free_port, get
from tests.web.oauth.app import App, query_of
from tests.web.sample_site import filled_in

FORGED = {
    "X_Forwarded_Host": "evil.test",
    "X_Forwarded_Proto": "http",
    "X_Forwarded_Prefix": "/evil.test",
    "Forwarded": "host=evil.test;proto=http",
}
MUST_AGREE = (
    "Access-Control-Allow-Origin",
    "Access-Control-Expose-Headers",
    "Cache-Control",
    "Content-Security-Policy",
    "Referrer-Policy",
    "Strict-Transport-Security",
    "X-Content-Type-Options",
)


@pytest.mark.parametrize(
    ("program", "path"),
    [(name, path) for name in ("nginx", "caddy") for path in every_program(name) or [None]],
)
def test_the_hub_behind_the_example(program, path, make_site, launch, tmp_path):
    if not path:
        assert not os.environ.get("CI"), f"CI must install {program}"
        pytest.skip(f"{program} is not installed")
    example = dict(re.findall(rf"(?m)^{PREFIX}(\w+)=(.*)", (DEPLOY / "rssnetwork.env").read_text()))
    del example["DATA_DIR"]
    site, proxy = make_site(**example), Proxy(tmp_path, free_port())
    server = site.reader().share("ada")
    site.admit(server)
    site.account()
    bind = f"127.0.0.1:{proxy.hub_port}"
    hub = launch(
        site, *HUB, "serve", "--bind", bind, SCHEDULER="on", RATE_LIMITS="on", EXPORT_DIR=proxy.export
    )
    front = launch(site, *getattr(proxy, program)(path))
    eventually(lambda: get(f"http://{bind}/healthz") and proxy.ask("/healthz"))

    check_links(proxy, takes_any_host=program == "nginx")
    cookie = check_cookies(proxy)
    check_a_long_oauth_state(proxy, site, cookie)
    check_large_bodies(proxy)
    check_rate_limits(proxy)
    check_half_a_request_does_not_reach_the_hub(proxy)
    check_the_export_follows_the_hub(proxy, site, server, cookie)
    hub.terminate()
    assert hub.wait(PATIENCE) == 0
    check_the_export_is_served_without_the_hub(proxy, site)
    check_no_address_is_logged(proxy, front)


def check_links(proxy, takes_any_host):
    host = {"Host": "evil.test"} if takes_any_host else {}
    for path in ("/sitemap.xml", "/trending.rss", "/servers"):
        forged = proxy.ask(path, **FORGED, **host)  # first, so that it is what the hub caches
        assert forged.status == 200
        assert f"https://{HOST}/".encode() in forged.data
        assert not re.search(rf"evil\.test|127\.0\.0\.1|http://{HOST}".encode(), forged.data)
    assert proxy.ask("/admin", **FORGED, **host).headers["Location"].startswith("/login?")


def check_cookies(proxy):
    page = proxy.ask("/login", **FORGED)
    [token, *_] = html.fromstring(page.data).xpath("//input[@name='csrf_token']/@value")
    answer = proxy.ask(
        "/login",
        "POST",
        urlencode({"name": "ada", "password": PASSWORD, "csrf_token": token}),
        Content_Type="application/x-www-form-urlencoded",
        Cookie=page.headers["Set-Cookie"].partition(";")[0],
        **FORGED,
    )
    assert answer.status == 303
    cookies = [each.split("; ") for each in answer.headers.get_all("Set-Cookie")]
    assert all({"Secure", "HttpOnly", "SameSite=Lax"} <= set(each) for each in cookies)
    cookie = "; ".join(each[0] for each in cookies)
    assert proxy.ask("/account", Cookie=cookie).status == 200
    return cookie


def check_a_long_oauth_state(proxy, site, cookie):
    app = App(site)
    to_login = proxy.ask(app.consent_path(state="s" * 7000))
    assert (to_login.status, proxy.ask(to_login.headers["Location"]).status) == (302, 200)
    page = proxy.ask(app.consent_path(state="s" * 7000), Cookie=cookie)
    cookie = page.headers["Set-Cookie"].partition(";")[0]  # now with a CSRF token
    longest = "/" * MAX_STATE_BYTES  # each becomes three characters
    action, fields = filled_in(html.fromstring(page.data), "Connect", state=longest)
    form = {"Content_Type": "application/x-www-form-urlencoded", "Cookie": cookie}
    answer = proxy.ask(action, "POST", urlencode(fields.to_dict()), **form)
    assert (answer.status, query_of(answer.headers["Location"])["state"]) == (303, longest)


def check_large_bodies(proxy):
    """The proxy holds bodies, so it must answer before it has taken in all of one that is too large."""
    refused = proxy.ask("/api/register", "POST", b" " * 20_000)
    assert (refused.status, b"too_large" in refused.data) == (413, True)
    with proxy.connect() as client:
        head = f"POST /api/register HTTP/1.1\r\nHost: {HOST}\r\nContent-Length: {1 << 30}\r\n\r\n"
        with suppress(ConnectionError, SSLError):
            client.sendall(head.encode() + b" " * 11_100_000)
        assert client.recv(12) == b"HTTP/1.1 413"


def check_rate_limits(proxy):
    def nudge(number, caller):
        claimed = f"198.51.100.{number}"
        body = f'{{"server": "absent{number}.test"}}'
        return proxy.ask(
            "/api/register", "POST", body, caller, X_Forwarded_For=claimed, X_Real_IP=claimed
        ).status

    allowed = Limit.NUDGES_BY_CALLER.rates[0].amount
    assert [nudge(number, "127.0.0.2") for number in range(allowed + 1)] == [422] * allowed + [429]
    assert nudge(0, "127.0.0.3") == 422


def check_half_a_request_does_not_reach_the_hub(proxy):
    """Had it, the hub would have cut the crowd off with 408."""
    with ExitStack() as stack:
        clients = [stack.enter_context(proxy.connect()) for _ in range(MAX_SLOW_CLIENTS + 4)]
        for client in clients:
            client.sendall(
                b"POST /api/register HTTP/1.1\r\nHost: %s\r\nContent-Length: 2\r\n\r\n[" % HOST.encode()
            )
        time.sleep(1.5)
        for client in clients:
            client.sendall(b"]")
        assert {client.recv(12) for client in clients} == {b"HTTP/1.1 400"}


def check_the_export_follows_the_hub(proxy, site, server, cookie):
    page = f"/servers/{server.name}.html"
    eventually((proxy.export / "people.json").exists)
    assert "private" in proxy.ask(page, Cookie=cookie).headers["Cache-Control"]
    assert proxy.ask("/servers.json", "OPTIONS").headers["Access-Control-Allow-Methods"]

    site.rule("suspend", server, "Spam.")
    eventually(lambda: proxy.ask(page).status == 404)
    site.rule("restore", server)
    eventually(lambda: b'"ada"' in (proxy.export / "people.json").read_bytes())
    eventually(lambda: b"Ada" in proxy.ask(page).data)


def check_the_export_is_served_without_the_hub(proxy, site):
    assert proxy.ask("/").status == 502
    for file in filter(os.path.isfile, proxy.export.rglob("*")):
        path = f"/{file.relative_to(proxy.export)}"
        served, expected = proxy.ask(path), site.client.get(path)
        assert (served.status, served.data) == (200, expected.data), path
        for name in MUST_AGREE:
            assert name not in expected.headers or served.headers[name] == expected.headers[name], (
                path,
                name,
            )
        assert proxy.ask(path, If_None_Match=served.headers["ETag"]).status == 304


def check_no_address_is_logged(proxy, front):
    """With the hub down, where a proxy logs an error and a reset link stays unspent."""
    assert proxy.ask("/reset/hush?url=hush", Referer=f"https://{HOST}/reset/hush").status == 502
    front.terminate()
    front.wait(PATIENCE)
    assert "hush" not in front.output
