import logging
from io import BytesIO

import pytest

from app.accounts.users import set_disabled
from app.parsing.feed import parse_feed
from tests.follower import FEED, post, read_after, rss
from tests.harness import MODERATOR
from tests.web.sample_site import page, submit


@pytest.fixture
def ada(site, web):
    ada = site.signed_in()
    web.serve(FEED, rss(post("filed", site.now)))
    filed = f'<opml><body><outline text="Mac / iOS"><outline xmlUrl="{FEED}"/></outline></body></opml>'
    ada.post("/reading/import", opml=(BytesIO(filed.encode()), "feeds.opml"))
    for url in (FEED, web.serve(f"{FEED}2", rss(post("loose", site.ago(hours=1))))):
        ada.post("/reading/follow", url=url)
    return ada


def addresses(ada, folder=""):
    made = submit(ada, page(ada, "/reading/addresses"), "Make the address", folder=folder)
    return made.xpath("//li[last()]//code/text()")


def titles(site, url):
    return [card.title for card in parse_feed(site.client.get(url).data, url).cards]


def test_the_timeline_and_each_folder_have_both_formats(site, ada):
    assert [titles(site, url) for url in addresses(ada)] == [["filed", "loose"]] * 2
    assert [titles(site, url) for url in addresses(ada, "Mac / iOS")] == [["filed"]] * 2


def test_it_is_never_cached_publicly_or_logged_and_ends_at_once(site, ada, caplog):
    caplog.set_level(logging.DEBUG, "app")
    url, _ = addresses(ada)
    answer = site.client.get(url)
    assert (answer.headers["Cache-Control"], answer.headers["X-Robots-Tag"]) == (
        "private, no-cache",
        "noindex",
    )
    assert site.client.get(url, headers={"If-None-Match": answer.headers["ETag"]}).status_code == 304
    site.signed_in("bo").post("/reading/addresses/1/revoke")
    assert site.client.get(url).status_code == 200
    submit(ada, page(ada, "/reading/addresses"), "Revoke")
    assert (site.client.get(url).status_code, url[-20:] in caplog.text) == (404, False)


def test_a_disabled_accounts_address_ends(site, ada):
    url, _ = addresses(ada)
    set_disabled(site.hub, "ada", True, MODERATOR)
    assert site.client.get(url).status_code == 404


def test_a_late_arrival_is_in_it_however_many_items_are_newer(site, web, ada):
    web.serve(FEED, rss(*(post(number, site.now) for number in range(120))))
    read_after(site, hours=1)
    web.serve(f"{FEED}2", rss(post("late", site.ago(days=3))))
    read_after(site, hours=1)
    assert titles(site, addresses(ada)[0])[-1] == "late"
