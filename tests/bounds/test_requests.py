"""What one request, or a hundred at once, can hold."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import pytest
from flask import request

from app import limits
from app.accounts import credentials, users
from app.directory.webhook import send_notifications
from app.timeline.follow import follow
from app.web import bodies, cache
from app.web.rate_limits import WAITING_FOR_A_HASH
from jobs.gunicorn_options import threads
from tests.harness import PASSWORD, Visitor
from tests.maintenance.populated import BLOG, rows, serve_blog
from tests.processes import HUB, PATIENCE, eventually, free_port, get
from tests.web.sample_site import small_network

HALF_A_BODY = b"POST /api/register HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n{"


@pytest.mark.parametrize(
    "start", [HALF_A_BODY, b"POST /login HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n9\r\na"]
)
def test_a_body_that_stops_gets_408(site, monkeypatch, start):
    monkeypatch.setattr(bodies, "BODY_SECONDS", 0.1)
    with socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2])), PATIENCE) as client:
        client.sendall(start)
        assert client.recv(12).endswith(b" 408")


def test_stalled_clients_of_every_kind_leave_threads_for_pages(site, launch):
    port = free_port()
    launch(site, *HUB, "serve", "--bind", f"127.0.0.1:{port}")
    eventually(lambda: get(f"http://127.0.0.1:{port}/healthz"))
    stalls = (
        HALF_A_BODY,
        b"GET / HTTP/1.1\r\nHost:",
        b"GET /robots.txt HTTP/1.1\r\nHost: x\r\nContent-Length: 100\r\n\r\n",
        b"GET /robots.txt HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n",
    )
    with ExitStack() as stack:
        for start in stalls * (threads // 2):
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(start)
        assert get(f"http://127.0.0.1:{port}/healthz").ok


def test_sign_ins_take_a_bounded_share_of_the_threads(site, monkeypatch):
    release, extra = threading.Event(), 5
    monkeypatch.setattr(users, "matches", lambda *_: not release.wait(PATIENCE))

    def sign_in():
        return Visitor(site.app.test_client()).post("/login", name="ada", password=PASSWORD).status_code

    with ThreadPoolExecutor(WAITING_FOR_A_HASH + extra) as pool:
        answers = as_completed([pool.submit(sign_in) for _ in range(WAITING_FOR_A_HASH + extra)])
        try:
            assert [next(answers).result() for _ in range(extra)] == [429] * extra
            eventually(lambda: site.hub.db.snapshots.pool.checkedout() == 0)
        finally:
            release.set()
        assert {each.result() for each in answers} == {422}


def test_an_account_has_only_so_many_sign_ins(site, monkeypatch):
    monkeypatch.setattr(credentials, "MAX_SIGN_INS", 3)
    site.account()
    for _ in range(5):
        users.sign_in(site.hub, "ada", PASSWORD)
    assert [row.id for row in rows(site.hub.db)["credentials"]] == [3, 4, 5]


def test_large_uploads_take_turns_and_small_ones_do_not_wait(site, monkeypatch):
    monkeypatch.setattr(limits.LARGE_UPLOADS, "timeout", 0.01)
    headers, path = site.bearer(), "/v1/me/web-feeds/opml"

    def upload(padding):
        return site.client.post(path, data="<opml>" + " " * padding, headers=headers).status_code

    with limits.LARGE_UPLOADS.slot():
        assert [upload(300_000) for _ in range(2)] == [200, 200]
        with limits.LARGE_UPLOADS.slot():
            assert (upload(300_000), upload(10)) == (503, 200)


def test_json_of_nothing_but_brackets_is_not_unpacked(site):
    answer = site.client.post("/me/mcp", json=[[]] * 20_000, headers=site.bearer())
    assert "too many values" in answer.json["error"]["message"]


@pytest.mark.parametrize("path", ["/servers/{}.opml", "/servers/{}.json", "/people/{}/alice.opml"])
def test_every_spelling_of_a_server_shares_one_cache_entry(site, path):
    name = small_network(site).one.name
    first = site.client.get(path.format(name)).data
    with site.recording() as sent:
        assert {
            site.client.get(path.format(each)).data for each in (name.upper(), f"{name}.", f"ｒ{name[1:]}")
        } == {first}
    assert [sql for sql, _ in sent if "servers" in sql] == []


@pytest.mark.parametrize("path", ["/people.json", "/servers/s{}.test.json"])
def test_only_so_many_wait_for_a_slow_build(site, monkeypatch, path):
    release, building = threading.Event(), threading.Semaphore(0)
    limit = cache.BUILDS_BY_KEY if path == "/people.json" else cache.LARGE_BUILDS
    builds = limit.size
    monkeypatch.setattr(limit, "max_waiting", 3)
    monkeypatch.setattr("app.limits.SHORT_WAIT_SECONDS", 0.01)

    def stall():
        if cache.CACHE_ERROR not in request.environ:
            building.release()
            release.wait(PATIENCE)

    monkeypatch.setitem(site.app.before_request_funcs, None, [stall, *site.app.before_request_funcs[None]])

    with ThreadPoolExecutor(10) as pool:

        def ask(number):
            return pool.submit(site.app.test_client().get, path.format(number))

        first = [(ask(n), building.acquire(timeout=PATIENCE))[0] for n in range(builds)]
        rest = [ask(n) for n in range(builds, 10)]
        try:
            eventually(lambda: sum(each.done() for each in rest) >= len(rest) - 3)
            refused = [each.result() for each in rest if each.done()]
        finally:
            release.set()
    assert {(each.status_code, each.headers["Retry-After"], each.json["error"]) for each in refused} == {
        (503, "5", "unavailable")
    }
    assert sum(each.result().status_code != 503 for each in first + rest) > builds


def test_a_redirect_to_an_overlong_address_fails_that_feed_alone(site, web):
    headers, other = site.bearer(), "https://other.test/feed.xml"
    serve_blog(web, "first")
    web.resources[other] = web.resources[f"{other}?{'x' * 3000}"] = web.resources[BLOG]
    for url in (BLOG, other):
        follow(site.hub, 1, url)
    web.serve(other, status=301, Location=f"{other}?{'x' * 3000}")
    site.wait(hours=1)
    site.crawl()
    feeds = {feed["feedUrl"]: feed for feed in site.json("/v1/me/web-feeds", headers=headers)["feeds"]}
    assert (feeds[BLOG]["state"], "longer than 2,048" in feeds[other]["error"]) == ("ok", True)


def test_a_handle_pings_no_chat_channel(make_site, web):
    hook = web.serve("https://chat.test/hook")
    site = make_site(WEBHOOK_URL=hook)
    site.admit(site.reader("channel.example.org").share("x-"))
    site.client.post("/report/person/x-@channel.example.org", data={"category": "spam"})
    send_notifications(site.hub)
    [sent] = web.requests_for(hook)
    assert ("x- at channel" in json.loads(sent.body)["text"], b"@" in sent.body) == (True, False)
