from playwright.sync_api import expect

from app.reading.follows import follow
from tests.browser.actions import button, navigate
from tests.processes import eventually
from tests.reading.follower import FEED, post, read_after, rss


def test_opening_a_headline_marks_that_story_alone(site, web, open_page, slow_network):
    page = open_page("ada")
    follow(site.hub, 1, web.serve(FEED, rss()))
    web.serve(FEED, rss(post("one"), post("two")))
    read_after(site, hours=1)
    page.route(
        "https://news.test/*", lambda route: route.fulfill(body="An article", content_type="text/html")
    )
    page.goto("/reading")
    navigate(page.get_by_role("link", name="one", exact=True))
    assert page.url == "https://news.test/one"
    eventually(lambda: page.request.get(f"{site.url}/reading").text().count("data-story=") == 1)
    page.go_back()
    expect(page.locator(".card:has(.badge.new:visible) .headline")).to_have_text(["two"])
    page.unroute_all()  # a route is answered only while the test is inside a call to Playwright
    slow_network.double_click(page.get_by_role("button", name="caught up"))
    expect(page.locator(".tally")).to_have_count(0)


def test_unticking_one_feed_spares_it_alone_from_what_is_done_to_all(site, web, open_page, monkeypatch):
    monkeypatch.setattr("app.web.reading.feeds._FEEDS_PER_PAGE", 2)
    page = open_page("ada")
    for name in "abc":
        follow(site.hub, 1, web.serve(FEED + name, rss()), name)
    page.goto("/reading/feeds")
    page.get_by_label("All 3 in this list").check()
    page.get_by_label("Select b").uncheck()
    page.get_by_text("Unfollow…").click()
    navigate(button(page, "Unfollow the ticked feeds"))
    expect(page.locator(".tile-name a")).to_have_text(["b"])
