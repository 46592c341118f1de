from app.reading.opml_transfer import export_opml, import_opml
from tests.reading.follower import FEED, fault_of, opml, rss

EXPORTED_ELSEWHERE = """<?xml version="1.0" encoding="ISO-8859-1"?><opml><body>
<outline text="Café & bar"><outline text="A/B">
  <outline text="Pears &lt;3" XMLURL="http://pears.test/feed?a=1&copy=2"/>
</outline><outline xmlUrl="feed://plums.test/rss"/></outline>
<outline xmlUrl="https://plums.test/rss#again"/><outline xmlUrl="ftp://figs.test/"/>
</body></opml>""".encode("latin-1")


def test_an_export_imports_back_to_the_same_list(site, web, ada, bo):
    def listing(follower):
        return [(each.folder, each.title, each.url, each.state) for each in follower.follows()]

    result = import_opml(site.hub, ada.id, EXPORTED_ELSEWHERE)
    assert [each["url"] for each in result.skipped] == ["https://plums.test/rss#again", "ftp://figs.test/"]
    assert (result.added, web.requests) == (2, [])
    assert listing(ada) == [
        (["Café & bar"], "plums.test", "https://plums.test/rss", "unread"),
        (["Café & bar", "A/B"], "Pears <3", "https://pears.test/feed?a=1&copy=2", "unread"),
    ]
    ada.follow(web.serve(FEED, rss()), 'R&amp;D <b>"notes"</b>')
    with site.hub.db.read() as session:
        exported = export_opml(session, ada.id, "Feeds")
    assert [import_opml(site.hub, follower.id, exported).added for follower in (ada, bo)] == [0, 3]
    assert listing(bo) == listing(ada)


def test_limits(site, web, ada):
    result = ada.take_up(*(f"{FEED}{n}" for n in range(2001)))
    [skipped] = result.skipped
    assert (result.added, skipped["url"], "2,000" in skipped["reason"]) == (2000, f"{FEED}2000", True)
    assert fault_of(ada.follow, web.serve(FEED, rss())) == "bad_request"
    assert fault_of(import_opml, site.hub, ada.id, opml().ljust((5 << 20) + 1)) == "too_large"
    assert fault_of(import_opml, site.hub, ada.id, rss()) == "bad_request"
