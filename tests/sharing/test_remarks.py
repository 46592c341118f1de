from app.demo.reader_server import Shared
from app.parsing.feed import parse_feed
from app.protocol.article_key import article_key
from tests.follower import post, rss
from tests.sharing.sharer import HOST, article

URL = "https://news.test/tides"
KEY = article_key(URL)


def test_a_remark_shows_under_its_sharer_until_it_is_hidden_or_withdrawn(site):
    server = site.reader()
    server.write_feed("alice", Shared(URL, site.now, "Tides"))
    server.share("alice", Shared(URL, site.now, "Tides", remark="<i>Doubtful</i>"), basename="tag-sea")
    site.admit(server)
    reader, mod = site.signed_in("bo"), site.signed_in("mo", True)
    reader.post("/reading/follow", url=f"alice@{server.name}")
    paths = f"/articles/{KEY}", f"/people/{server.name}/alice", "/reading"

    def shown():
        return [reader.get(path).text.count("&lt;i&gt;Doubtful") for path in paths]

    assert (shown(), article(site, URL)["shares"][0]["remark"]) == ([1, 1, 1], "<i>Doubtful</i>")
    assert "excerpt" not in article(site, URL)
    report = f"/report/remark/alice@{server.name}/{KEY}"
    assert report in reader.get(paths[0]).text
    assert site.client.post(report, data={"category": "abuse"}).status_code == 303
    assert "Doubtful" in mod.get("/admin/reports").text
    mod.post("/admin/reports/1", resolution="hide")
    assert (shown(), "remark" in article(site, URL)["shares"][0]) == ([0, 0, 0], False)
    assert site.client.get(report).status_code == 404
    mod.post("/admin/hidden/1/undo")
    assert shown() == [1, 1, 1]
    server.share("alice", Shared(URL, site.now, "Tides"), basename="tag-sea")
    site.crawl(force=True)
    assert shown() == [0, 0, 0]


def card_with(remark, extra="", prefix="n"):
    element = f'<{prefix}:remark xmlns:{prefix}="urn:rssnetwork:1">{remark}</{prefix}:remark>'
    return parse_feed(rss(post("a", extra=element + extra)).encode(), URL).cards[0]


def test_a_remark_is_plain_bounded_and_never_the_excerpt():
    assert card_with(" a &amp;amp; b\n\n\n\nc ").remark == "a &amp; b\n\nc"
    assert card_with("é" * 600).remark == "é" * 500
    assert (
        card_with("I doubt this.", "<description>I doubt this. The tide is late.</description>").excerpt
        is None
    )
    assert card_with("The", "<description>Their tide is late.</description>").excerpt == "Their tide is late."
    assert card_with("fish & chips", prefix="net").remark == "fish & chips"  # through the repair of bad XML
    foreign = rss(post("a", extra='<net:remark xmlns:net="urn:other">No</net:remark>'))
    assert parse_feed(foreign.encode(), URL).cards[0].remark is None


def test_a_hidden_remark_stays_hidden_under_a_new_handle_and_its_owner_is_told(home):
    url, ada = "https://news.test/rude", home.signed_in("ada")
    ada.post("/share", url=url, title="T", remark="Rude", handle="ada")
    home.restrict("remark", f"ada@{HOST}/{article_key(url)}")
    ada.post("/account/sharing", handle="ada2")
    assert [(each["handle"], each.get("remark")) for each in article(home, url)["shares"]] == [("ada2", None)]
    assert "has hidden your remark" in ada.get("/account/sharing").text
