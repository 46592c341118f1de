"""The list of an account's feeds: renaming folders, and forms from a page that is out of date."""

import pytest

from tests.follower import FEED, Account, post, rss
from tests.web.sample_site import page, small_network, submit, texts


@pytest.fixture
def ada(site, web):
    ada = Account(site, "ada")
    for name, folder in (("a", "News"), ("b", "News / Local"), ("c", "Health")):
        id = ada.follow(web.serve(FEED + name, rss(post(name))))["id"]
        ada.browser.post("/reading/feeds/file", feeds=id, folder=folder)
    return ada


def address(account, folder):
    made = submit(
        account.browser, page(account.browser, "/reading/addresses"), "Make the address", folder=folder
    )
    return made.xpath("//li[last()]//code/text()")[1]


def titles(site, url):
    return sorted(item["title"] for item in site.client.get(url).json["items"])


def folders(account):
    return page(account.browser, "/reading/feeds").xpath("//select[@name='folder']/option/text()")


def rename(account, old, new):
    return account.browser.post("/reading/folders/rename", folder=old, name=new, follow_redirects=True)


def test_a_renamed_folder_keeps_its_subfolders_and_their_addresses(site, ada):
    bo = Account(site, "bo")
    bo.browser.post("/reading/feeds/file", feeds=bo.follow(FEED + "a")["id"], folder="News")
    outer, inner = address(ada, "News"), address(ada, "News / Local")
    assert "News is now Papers." in rename(ada, "News", "Papers").text
    assert (folders(ada), folders(bo)) == (["Health", "Papers", "Papers / Local"], ["News"])
    assert (titles(site, outer), titles(site, inner)) == (["a", "b"], ["b"])


def test_a_persons_later_feeds_go_to_the_renamed_folder(site):
    network, ada = small_network(site), Account(site, "ada")
    ada.follow(f"alice@{network.one.name}")
    ids = [feed["id"] for feed in ada.request("GET").json["feeds"]]
    ada.browser.post("/reading/feeds/file", feeds=ids, folder="Friends")
    rename(ada, "Friends", "People")
    network.one.share("alice", basename="tag-later")
    site.crawl(force=True)
    listed = page(ada.browser, "/reading/feeds")
    assert [line.partition(" · ")[0] for line in texts(listed, "one-line")] == ["People"] * (len(ids) + 1)
    assert (
        listed.xpath("//li[@class='tile']//*[@class='facts tile-under']//a/bdi/text()")[0] == "Alice Åkesson"
    )


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("News", "Health", "already"),
        ("Gone", "Here", "no longer"),
        ("News", " ", "new name"),
        ("News", "1 / 2 / 3 / 4 / 5 / 6 / 7 / 8", "8 deep"),
    ],
)
def test_a_rename_that_cannot_be_done_says_why_and_changes_nothing(ada, old, new, why):
    refused = rename(ada, old, new)
    assert (refused.status_code >= 400, why in refused.text) == (True, True)
    assert folders(ada) == ["Health", "News", "News / Local"]


def test_an_address_whose_folder_was_emptied_says_so(ada):
    address(ada, "Health")
    assert "No feed is in this folder" not in ada.browser.get("/reading/addresses").text
    ada.request("DELETE", query_string={"feed": FEED + "c"})
    assert "No feed is in this folder" in ada.browser.get("/reading/addresses").text


def test_a_stale_tab_is_told_that_the_feed_has_gone(ada):
    stale = page(ada.browser, "/reading/feeds?q=feedc")
    ada.request("DELETE", query_string={"feed": FEED + "c"})
    assert texts(submit(ada.browser, stale, "Unfollow Notes"), "notice") == [
        "You had stopped following that already."
    ]
    assert "nothing was saved" in texts(submit(ada.browser, stale, "Save", nonce="another"), "notice")[0]
