"""Copyright lines, and the notice that a feed is the whole site's, on the pages that show them."""

from app.feeds.sections import SITE_WIDE
from tests.feeds.test_discovery import page
from tests.follower import FEED, post, rss

SECTION = "https://blog.test/category/bread/"


def test_previews_and_follows_show_them(site, web):
    own = post("Rye", extra="<copyright>Photo by Ada</copyright>")
    web.serve(SECTION, page(web.serve(FEED, rss("<copyright>All by Notes</copyright>", own, post("Spelt")))))
    ada = site.signed_in()
    previewed = ada.get("/search", query_string={"q": SECTION}).text
    assert [previewed.count(words) for words in (SITE_WIDE, "All by Notes", "Photo by Ada")] == [1, 1, 1]
    ada.post("/reading/follow", url=SECTION)
    assert SITE_WIDE in ada.get("/reading/feeds").text
    assert [ada.get("/reading").text.count(words) for words in ("All by Notes", "Photo by Ada")] == [1, 1]
