from playwright.sync_api import expect

from app.timeline.follow import follow
from tests.browser.actions import button, navigate
from tests.follower import FEED, post, read_after, rss
from tests.processes import eventually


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
    monkeypatch.setattr("app.web.views.subscriptions._FEEDS_PER_PAGE", 2)
    page = open_page("ada")
    for name in "abc":
        follow(site.hub, 1, web.serve(FEED + name, rss()), name)
    page.goto("/reading/feeds")
    page.get_by_label("All 3 in this list").check()
    page.get_by_label("Select b").uncheck()
    page.get_by_text("Unfollow…").click()
    navigate(button(page, "Unfollow the ticked feeds"))
    expect(page.locator(".tile-name a")).to_have_text(["b"])


def test_the_list_of_feeds_keeps_its_place_and_shows_the_answer(site, web, open_page):
    page = open_page("ada", viewport={"width": 360, "height": 700})
    for number in range(10, 40):
        follow(site.hub, 1, web.serve(f"{FEED}{number}", rss()), f"Feed {number}")
    page.goto("/reading/feeds")
    row = page.locator(".tile", has_text="Feed 30")
    row.get_by_text("Rename or file").click()
    row.get_by_label("Folder").fill("News")
    navigate(row.get_by_role("button", name="Save"))
    expect(page.locator(".tile", has_text="Feed 31")).to_be_in_viewport()
    expect(page.get_by_text("Saved Feed 30.")).to_be_in_viewport()
    navigate(button(page, "Unfollow Feed 31"))
    expect(page.locator(".tile", has_text="Feed 32")).to_be_in_viewport()
    expect(page.get_by_text("You no longer follow Feed 31.")).to_be_in_viewport()


def test_a_long_feed_name_leaves_the_buttons_on_a_phones_screen(site, web, open_page):
    page = open_page("ada", viewport={"width": 360, "height": 700})
    followed = follow(site.hub, 1, web.serve(FEED, rss()), "Donaudampfschifffahrtsgesellschaft " * 3)
    page.goto(f"/reading?feed={followed.id}")
    expect(page.get_by_role("link", name="Your feeds", exact=True)).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
