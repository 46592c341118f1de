import io

import pytest
from lxml import etree

from app.feeds.previews import PREVIEW_ITEMS
from app.timeline.opml import MAX_OPML_BYTES
from app.timeline.pages import MAX_ITEMS
from app.web.rate_limits import Limit
from tests.web.api.contract import HeldClient
from tests.web.api.publishers import OPML, PEARS, blog, network, station

PREVIEW, MINE = "/v1/web-feeds/preview", "/v1/me/web-feeds"


def titles(page):
    return [item["title"] for item in page["items"]]


def test_a_preview_can_fill_every_field(site, anyone):
    response = anyone.get(PREVIEW, url=station(site))
    schemas = anyone.document["components"]["schemas"]
    [card] = response.json["items"]
    filled = {"Preview": response.json, "Card": card, "Alert": card["alert"], "Enclosure": card["enclosure"]}
    for name, value in filled.items():
        assert value.keys() == schemas[name]["properties"].keys()
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    assert "Set-Cookie" not in response.headers


def test_previews_and_pages_are_bounded(site, ada):
    url = blog(site, posts=MAX_ITEMS + 1)
    assert len(ada.get(PREVIEW, url=url).json["items"]) == PREVIEW_ITEMS
    ada.post(MINE, json={"url": url})
    assert len(ada.get(f"{MINE}/items", limit=5000).json["items"]) == MAX_ITEMS


def test_each_failure_to_find_a_feed_has_its_status(site, ada):
    site.web.serve("https://plain.test/", "<!doctype html><html><p>Hello</p></html>")
    site.web.serve("https://shy.test/robots.txt", "User-agent: *\nDisallow: /")
    site.web.serve("https://down.test/feed", status=500)
    for url, status, error in [
        ("mailto:a@b.test", 400, "bad_request"),
        ("https://plain.test:8443/", 400, "bad_request"),
        ("shy.test", 403, "robots_disallowed"),
        ("plain.test", 404, "no_feed"),
        ("down.test/feed", 502, "fetch_failed"),
    ]:
        assert ada.get(PREVIEW, status, url=url).json["error"] == error
        assert ada.post(MINE, status, json={"url": url}).json["error"] == error
    assert ada.get(MINE).json == {"feeds": []}


def test_follow_read_and_unfollow(site, ada):
    url = blog(site)
    followed = ada.post(MINE, json={"url": "blog.test/feed.xml", "title": None}).json["followed"]
    assert followed == {"id": followed["id"], "feedUrl": url, "title": "Blog", "state": "ok"}
    renamed = ada.post(MINE, data=f'{{"url": "{url}", "title": "Mine"}}').json["followed"]
    assert ada.get(MINE).json["feeds"] == [renamed] == [followed | {"title": "Mine"}]

    first = ada.get(f"{MINE}/items", limit=2).json
    last = ada.get(f"{MINE}/items", limit=2, cursor=first["cursor"]).json
    assert (titles(first), titles(last), "cursor" in last) == (["Post 1", "Post 2"], ["Post 3"], False)

    assert ada.delete(MINE, feed=followed["id"]).json == {"unfollowed": renamed}
    assert ada.delete(MINE, 404, feed=url).json["error"] == "not_found"
    assert ada.get(f"{MINE}/items").json["items"] == []


def test_items_can_be_asked_for_by_folder_feed_and_arrival(site, ada):
    one, _ = network(site)
    latest = ada.get(f"{MINE}/items").json["latest"]
    filed = f'<outline text="A / B"><outline text="C"><outline xmlUrl="{blog(site)}"/></outline></outline>'
    ada.post(f"{MINE}/opml", data=f"<opml><body>{filed}</body></opml>")
    bob = ada.post(MINE, json={"url": f"bob@{one.name}"}).json["followed"]
    site.crawl()
    assert bob["person"] == f"bob@{one.name}"
    for folder in ("A / B", "A / B / C", ["A / B", "C"]):
        assert titles(ada.get(f"{MINE}/items", folder=folder).json) == ["Post 1", "Post 2", "Post 3"]
    for feed in (bob["id"], bob["feedUrl"]):
        assert titles(ada.get(f"{MINE}/items", feed=feed).json) == ["Tides", "Dunes"]
    news = ada.get(f"{MINE}/items", since=latest).json
    assert titles(news) == ["Post 1", "Post 2", "Post 3"]  # Bob's shares had reached the hub before
    assert ada.get(f"{MINE}/items", since=news["latest"]).json["items"] == []
    assert 'no folder "A"' in ada.get(f"{MINE}/items", 404, folder="A").json["reason"]
    assert ada.get(f"{MINE}/items", 404, feed="99").json["error"] == "not_found"
    assert "latest" in ada.get(f"{MINE}/items", 400, since="yesterday").json["reason"]


def test_an_item_names_its_feed_and_counts_its_sharers(site, ada):
    one, _ = network(site)
    assert titles(ada.get(PREVIEW, url=one.feed_url("bob")).json) == ["Tides", "Dunes"]
    for url in (station(site), one.feed_url("bob")):
        ada.post(MINE, json={"url": url})
    found = ada.get(f"{MINE}/items").json["items"]
    items = {item["title"]: item for item in found}
    assert set().union(*found) == ada.document["components"]["schemas"]["Item"]["properties"].keys()
    assert (items["Tides"]["peopleCount"], items["Dunes"]["feed"]["feedUrl"]) == (3, one.feed_url("bob"))


def test_opml_is_the_body_whatever_its_type(site, ada):
    for kind in (None, "text/x-opml", "application/x-www-form-urlencoded", "multipart/form-data; boundary=x"):
        result = ada.post(f"{MINE}/opml", data=OPML.encode("utf-16"), content_type=kind).json
        assert (result["added"], [each["url"] for each in result["skipped"]]) == (1, ["mailto:a@b.test"])
        ada.delete(MINE, feed=PEARS)
    assert site.web.requests == []


def test_an_export_imports_back_to_the_same_list(site, ada):
    bo = HeldClient(site, site.bearer("bo"))
    ada.post(f"{MINE}/opml", data=OPML)
    exported = ada.get(f"{MINE}/opml").data
    assert etree.fromstring(exported).xpath("//outline[@text='Food & drink']/outline/@xmlUrl") == [PEARS]
    assert bo.post(f"{MINE}/opml", data=exported).json == {"added": 1, "skipped": []}
    site.crawl()
    [hers], [his] = ada.get(MINE).json["feeds"], bo.get(MINE).json["feeds"]
    assert his == hers | {"id": his["id"], "error": his["error"]}
    assert hers["error"].startswith(his["error"] + ". Its address was http:")  # in her file, and not in his
    assert (his["folder"], his["state"], "404" in his["error"]) == (["Food & drink"], "failing", True)


@pytest.mark.parametrize("chunked", [False, True])
def test_opml_is_taken_up_to_the_limit_and_never_cut(ada, chunked):
    def send(size, status):
        framing = {"CONTENT_LENGTH": "", "wsgi.input_terminated": True} if chunked else {}
        stream = io.BytesIO(OPML.encode().ljust(size))
        return ada.post(f"{MINE}/opml", status, input_stream=stream, environ_overrides=framing).json

    for excess in (1, 100_000):
        assert send(MAX_OPML_BYTES + excess, 413) == {
            "error": "too_large",
            "reason": "An OPML file can be 5 MB at most.",
        }
    assert send(MAX_OPML_BYTES, 200)["added"] == 1


def test_bad_input_is_told_its_cause(site, ada):
    for body in (b"", b"\xff", b"[]", b"{}", b'{"url": 5}', b'{"url": NaN}', b"[" * 50_000):
        assert '"url"' in ada.post(MINE, 400, data=body).json["reason"]
    for url in ("", "\ud800", "a\0b.test", "a.test/" + "x" * 3000):
        ada.post(MINE, 400, json={"url": url})
    assert '"title"' in ada.post(MINE, 400, json={"url": "a.test", "title": []}).json["reason"]
    ada.post(MINE, 413, json={"url": "a.test", "title": "x" * 70_000})
    for limit in ("0", "-1", "1.5", "ten", "٣", "9" * 5000):
        assert '"limit"' in ada.get(f"{MINE}/items", 400, limit=limit).json["reason"]
    assert "cursor" in ada.get(f"{MINE}/items", 400, cursor="next").json["reason"]
    assert '"feed"' in ada.delete(MINE, 400).json["reason"]
    assert '"url"' in ada.get(PREVIEW, 400, url=" ").json["reason"]
    assert "not an OPML file" in ada.post(f"{MINE}/opml", 400, data="<html></html>").json["reason"]
    ada.delete(MINE, 404, feed="9" * 30)
    assert site.web.requests == []


def test_a_title_is_cleaned_and_clipped(site, ada):
    followed = ada.post(MINE, json={"url": blog(site), "title": "\0\ud800<b>\uffff" + "x" * 500}).json[
        "followed"
    ]
    assert followed["title"].startswith("<b>") and len(followed["title"]) == 200
    assert etree.fromstring(ada.get(f"{MINE}/opml").data).xpath("//outline/@text")[0].startswith("<b>")


def test_past_a_rate_limit_only_that_caller_waits(make_site):
    site = make_site(RATE_LIMITS="on")
    ada, bo, url = HeldClient(site, site.bearer("ada")), HeldClient(site, site.bearer("bo")), blog(site)
    elsewhere = {"environ_overrides": {"REMOTE_ADDR": "127.0.0.2"}}
    for limit, method, path, sound, other in [
        (Limit.PREVIEWS, "GET", PREVIEW, {"query_string": {"url": url}}, elsewhere),
        (Limit.FOLLOWS, "POST", MINE, {"json": {"url": url}}, {}),
        (Limit.IMPORTS, "POST", f"{MINE}/opml", {"data": OPML}, {}),
    ]:
        rate = limit.rates[0]
        for _ in range(rate.amount):
            assert site.client.open(path, method=method, headers=ada.headers, **sound).status_code == 200
        refused = ada.send(method, path, 429, **sound)
        assert refused.json["error"] == "rate_limited"
        assert 1 <= int(refused.headers["Retry-After"]) <= rate.seconds
        bo.send(method, path, 200, **sound, **other)
