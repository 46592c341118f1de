import gzip
import json
import time
from contextlib import closing

import pytest

from app.hub import Hub
from app.web.cache import PublicCache
from app.web.templating import asset_url
from tests.web.sample_site import small_network


def test_a_repeated_page_is_not_built_again(site):
    small_network(site)
    first = site.client.get("/people")
    with site.recording() as queries:
        assert site.client.get("/people").data == first.data
    assert all("hub_state" in sql for sql, _ in queries)


@pytest.mark.parametrize("path", ["/people.json", "/people.opml"])
def test_everyone_is_not_listed_again_for_a_query_or_for_a_change_elsewhere(site, path):
    small_network(site)
    first = site.client.get(path)
    site.nudge(site.reader("reader.new.test"))
    with site.recording() as queries:
        assert site.client.get(f"{path}?bust=1").data == first.data
    assert not any("listings" in sql or "shared_feeds" in sql for sql, _ in queries)


def test_compression_tags_and_head(site):
    server = site.reader()
    for number in range(600):
        server.person(f"p{number}")["bio"] = "b" * 500
    site.admit(server.publish())
    plain = site.client.get("/people.json", headers={"Accept-Encoding": "gzip;q=0"})
    zipped = site.client.get("/people.json", headers={"Accept-Encoding": "br, gzip"})
    assert len(json.loads(plain.data)["people"]) == 600
    assert (gzip.decompress(zipped.data), zipped.headers["Vary"]) == (plain.data, "Accept-Encoding")
    assert (
        site.client.get(
            "/people.json", headers={"If-None-Match": f'"x", {plain.headers["ETag"]}'}
        ).status_code
        == 304
    )
    head = site.client.head("/people.json")
    assert (head.data, head.content_length) == (b"", len(plain.data))


def test_a_change_by_another_process_shows(site, monkeypatch):
    network = small_network(site)
    assert "Carol" in site.client.get("/people").text
    with closing(Hub(site.hub.settings, clock=lambda: site.now)) as other, monkeypatch.context() as patches:
        patches.setattr(site, "hub", other)
        site.rule("suspend", network.two, "Spam")
    time.sleep(1)  # the promise
    assert "Carol" not in site.client.get("/people").text


def test_the_cache_is_bounded(site):
    cache = site.app.wsgi_app = PublicCache(site.app.wsgi_app._app, site.hub.db, capacity=50_000)
    for number in range(30):
        assert site.client.get(f"/about?{number}").status_code == 200
    assert 25_000 < cache.size <= 50_000


def test_expired_pages_do_not_pile_up(site, monkeypatch):
    monkeypatch.setattr("app.web.cache._LIFETIME_SECONDS", 0)
    for number in range(5):
        assert site.client.get(f"/about?{number}").status_code == 200
    assert site.app.wsgi_app.size == 0


def test_assets_are_immutable_only_under_their_own_fingerprint(site):
    assert (
        site.client.get(asset_url("site.css")).headers["Cache-Control"]
        == "public, max-age=31536000, immutable"
    )
    assert "immutable" not in site.client.get("/static/0000000000/site.css").headers["Cache-Control"]
