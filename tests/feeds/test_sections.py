"""Finding the feed that a pasted or imported address means."""

import pytest

from app.feeds.addresses import platform_feed
from app.feeds.previews import preview
from app.feeds.sections import SITE_WIDE
from app.timeline.follow import unfollow
from tests.feeds.test_discovery import CLOSED, HOME, ROBOTS, asked, page
from tests.follower import FEED, fault_of, post, read_after, rss

BREAD = f"{HOME}category/bread/"
ICON = '<link rel="icon" href="/i.png">'


def anchors(*hrefs):
    return "<html>" + "".join(f'<a href="{href}">RSS</a>' for href in hrefs)


@pytest.mark.parametrize(
    ("path", "own"),
    [
        ("category/bread/", "category/bread/feed/"),
        ("category/bread/page/2/", "category/bread/feed/"),
        ("ada/tides/releases", "ada/tides/releases.atom"),
        ("topics/rye-bread.html", "feeds/rye_bread.xml"),
        ("?cat=3", "?feed=rss2&cat=3"),
        ("blog/a-post", "blog/atom.xml"),
    ],
)
def test_a_section_means_its_own_feed(site, web, path, own):
    web.serve(HOME + path, page(web.serve(FEED, rss()), "/comments/feed", web.serve(HOME + own, rss())))
    found = preview(site.hub, HOME + path)
    assert (found["feedUrl"], found["otherFeeds"][0]) == (HOME + own, {"feedUrl": FEED})
    assert ("notice" in found) == (path == "blog/a-post")


def test_an_article_does_not_mean_its_comments(site, web):
    article = f"{HOME}2026/tides/"
    comments = web.serve(f"{article}feed", rss().replace("Notes", "Comments on: Tides"))
    named = (
        f'<link rel="alternate" type="application/rss+xml" title="Kanał z komentarzami" href="{comments}">'
    )
    web.serve(FEED, rss())
    for html in (page(FEED) + named, page()):
        site.wait(hours=1)
        assert preview(site.hub, web.serve(article, html))["feedUrl"] == FEED


@pytest.mark.parametrize("ending", ["/feed", "/index.xml", "/.rss", ".rss", ".atom"])
@pytest.mark.parametrize("named", [[], [FEED]])
def test_the_hub_looks_under_a_sections_path_first(site, web, ending, named):
    web.serve(FEED, rss())
    own = web.serve(BREAD.rstrip("/") + ending, rss())
    found = preview(site.hub, web.serve(BREAD, page(*named)))
    assert (found["feedUrl"], found.get("notice")) == (own, None)


@pytest.mark.parametrize("html", [page(), page(FEED), anchors(FEED)], ids=["guessed", "named", "visible"])
def test_the_front_pages_feed_is_never_passed_off_as_a_sections(site, web, ada, bo, html):
    web.serve(FEED, rss())
    web.serve(f"{BREAD}rss", status=301, Location=FEED)
    found = preview(site.hub, web.serve(BREAD, html))
    assert (found["feedUrl"], found["notice"], ada.follow(BREAD).notice) == (FEED, SITE_WIDE, SITE_WIDE)
    assert bo.follow(web.serve(HOME, html)).notice is None


def test_a_feed_that_says_it_is_the_pages_needs_no_notice(site, web):
    feed = web.serve(f"{HOME}feeds/videos.xml?id=7", rss(f"<link>{HOME}channel/7</link>"))
    assert "notice" not in preview(site.hub, web.serve(f"{HOME}@ada", page(feed)))


def test_a_visible_link_is_used_when_no_link_element_names_a_feed(site, web):
    comic = web.serve(f"{HOME}comic.php", rss())
    assert preview(site.hub, web.serve(HOME, anchors("/missing", comic)))["feedUrl"] == comic
    site.wait(hours=1)
    assert (
        preview(site.hub, web.serve(HOME, anchors(comic) + page(web.serve(FEED, rss()))))["feedUrl"] == FEED
    )


def test_a_link_to_another_host_counts_only_if_it_is_this_sites_feed(site, web):
    friend = web.serve("https://friend.test/feed", rss("<link>https://friend.test/</link>"))
    assert fault_of(preview, site.hub, web.serve(HOME, anchors(friend))) == "no_feed"
    hosted = web.serve("https://burner.test/notes", rss(f"<link>{HOME}</link>"))
    site.wait(hours=1)
    assert preview(site.hub, web.serve(HOME, anchors(friend, hosted)))["feedUrl"] == hosted


@pytest.mark.parametrize(
    ("pasted", "feed"),
    [
        ("m.youtube.com/playlist?si=x&list=PL-1_a", "www.youtube.com/feeds/videos.xml?playlist_id=PL-1_a"),
        ("www.youtube.com/watch?v=a&list=PL1&index=2", "www.youtube.com/feeds/videos.xml?playlist_id=PL1"),
        ("youtube.com/channel/UC1/videos", "www.youtube.com/feeds/videos.xml?channel_id=UC1"),
        ("old.reddit.com/r/Breadit", "www.reddit.com/r/Breadit/.rss"),
        ("www.reddit.com/r/Breadit/top/?t=week", "www.reddit.com/r/Breadit/top/.rss?t=week"),
        ("reddit.com/u/ada/", "www.reddit.com/user/ada/.rss"),
        ("github.com/ada/tides.js/releases/tag/v1.0", "github.com/ada/tides.js/releases.atom"),
        ("medium.com/@ada.l?source=x", "medium.com/feed/@ada.l"),
        ("medium.com/tag/bread", "medium.com/feed/tag/bread"),
        ("ada.medium.com/", "ada.medium.com/feed"),
        ("bsky.app/profile/ada.bsky.social", "bsky.app/profile/ada.bsky.social/rss"),
    ],
)
def test_a_platforms_address_stands_for_its_feed(pasted, feed):
    assert platform_feed(f"https://{pasted}") == platform_feed(f"https://{feed}") == f"https://{feed}"


@pytest.mark.parametrize("private", ["WL", "LL", "LM", "RDabc", "TLPQabc"])
def test_a_video_in_a_private_list_leads_to_its_channel(site, web, private):
    channel = "UC" + "a" * 22
    feed = web.serve(f"https://www.youtube.com/feeds/videos.xml?channel_id={channel}", rss())
    html = f'<html><script>var data = {{"externalChannelId":"{channel}"}}</script>'
    video = web.serve(f"https://www.youtube.com/watch?v=a&list={private}&index=2", html)
    assert site.preview(video)["feedUrl"] == feed


def test_such_an_address_is_followed_imported_and_unfollowed_with_no_page_read(site, web, ada, bo):
    pasted, feed = "reddit.com/r/bread", web.serve("https://www.reddit.com/r/bread/.rss", rss())
    bo.take_up(pasted)
    assert (ada.follow(pasted).url, bo.states(), asked(web)) == (feed, {feed: "ok"}, [feed])
    assert unfollow(site.hub, ada.id, pasted).url == feed


@pytest.mark.parametrize("html", [page("/comments/feed", FEED), anchors(FEED)], ids=["named", "visible"])
def test_an_imported_page_leads_to_its_feed(site, web, ada, html):
    web.serve(FEED, rss(post("a")))
    ada.take_up(web.serve(HOME, html))
    assert read_after(site) == [HOME, ROBOTS, FEED]
    assert (ada.states(), ada.headlines(), ada.follows()[0].notice) == ({FEED: "ok"}, ["a"], None)
    assert (ada.take_up(HOME).added, read_after(site, hours=1)) == (0, [FEED])


def test_an_imported_section_says_so_when_it_gets_the_sites_feed(site, web, ada, bo):
    ada.take_up(web.serve(BREAD, page(web.serve(FEED, rss()))))
    read_after(site)
    bo.take_up(BREAD)
    assert {(each.url, each.notice) for each in ada.follows() + bo.follows()} == {(FEED, SITE_WIDE)}
    assert preview(site.hub, BREAD)["notice"] == SITE_WIDE


def test_an_imported_page_is_not_searched_against_robots_txt(site, web, ada):
    web.serve(ROBOTS, CLOSED)
    ada.take_up(web.serve(HOME, page(web.serve(FEED, rss()))))
    assert (read_after(site), ada.states()) == ([HOME, ROBOTS], {HOME: "failing"})
    assert "robots.txt" in ada.follows()[0].error


def test_a_feed_that_now_redirects_to_a_page_moves_to_the_feed_that_it_names(site, web, ada):
    ada.follow(web.serve(FEED, rss(post("a"))))
    new = web.serve("https://new.test/feed", rss(post("b")))
    web.serve(FEED, status=301, Location=web.serve("https://new.test/", page(new)))
    read_after(site, hours=1)
    assert (ada.states(), ada.headlines()) == ({new: "ok"}, ["b", "a"])


def test_a_page_in_a_working_feeds_place_only_lends_a_stand_in(site, web, ada):
    ada.follow(web.serve(FEED, rss(post("a"))))
    web.serve(FEED, page(web.serve(f"{HOME}new.xml", rss(post("b")))))
    for state, headlines in (("failing", ["a"]), ("ok", ["b", "a"]), ("ok", ["b", "a"])):
        read_after(site, hours=1)
        assert (ada.states(), ada.headlines()) == ({FEED: state}, headlines)
    web.serve(FEED, rss(post("c")))
    assert (read_after(site, hours=1), ada.headlines()[0]) == ([FEED], "c")


def test_a_sections_feed_gets_no_stand_in_from_the_whole_site(site, web, ada):
    ada.follow(own := web.serve(f"{BREAD}feed", rss(post("bread"))))
    for body, status in ((page(web.serve(FEED, rss(post("all")))), 200),) * 2 + (("", 500),):
        web.serve(own, body, status)
        read_after(site, days=1)
    web.serve(own, rss(post("bread")))
    assert (read_after(site, days=1), ada.states(), ada.headlines()) == ([own], {own: "ok"}, ["bread"])


@pytest.mark.parametrize("location", ["/robots.txt", "http://blog.test/robots.txt", "http://blog.test:81/"])
def test_a_robots_txt_whose_redirects_lead_nowhere_forbids_nothing(site, web, location):
    web.serve(ROBOTS, status=301, Location=location)
    assert preview(site.hub, web.serve(HOME, page(web.serve(FEED, rss()))))["feedUrl"] == FEED


def test_a_robots_txt_behind_a_redirect_to_http_is_obeyed(site, web):
    web.serve("https://www.blog.test/robots.txt", CLOSED)
    web.serve(ROBOTS, status=301, Location="http://www.blog.test/robots.txt")
    assert fault_of(preview, site.hub, HOME) == "robots_disallowed"


def test_a_weather_services_feed_host_needs_no_leave(site, web):
    for host in ("api", "www"):
        web.serve(f"https://{host}.weather.gov/robots.txt", CLOSED)
    alerts = web.serve("https://api.weather.gov/alerts/active?area=OK", rss())
    assert preview(site.hub, alerts)["feedUrl"] == alerts
    assert fault_of(preview, site.hub, "www.weather.gov/alerts") == "robots_disallowed"


def test_a_preview_has_the_newest_items_unless_all_are_asked_for(site, web):
    web.serve(FEED, rss(*(post(n, site.ago(days=30 - n)) for n in range(30))))
    for limit, numbers in ((3, [29, 28, 27]), (None, list(range(30)))):
        assert [int(item["title"]) for item in preview(site.hub, FEED, limit)["items"]] == numbers


def test_the_sites_icon_comes_from_its_page_until_the_feed_has_one(site, web, ada):
    followed = ada.follow(web.serve(HOME, page(web.serve(FEED, rss())) + ICON))
    assert followed.icon_url == preview(site.hub, FEED)["iconUrl"] == f"{HOME}i.png"
    for inside, icon in ((post("a"), "i.png"), ("<image><url>/own.png</url></image>", "own.png")):
        web.serve(FEED, rss(inside))
        read_after(site, hours=1)
        assert ada.follows()[0].icon_url == preview(site.hub, HOME)["iconUrl"] == HOME + icon


def test_a_strangers_page_cannot_give_a_feed_its_icon(site, web):
    preview(site.hub, web.serve("https://stranger.test/", page(web.serve(FEED, rss())) + ICON))
    assert "iconUrl" not in preview(site.hub, FEED)


@pytest.mark.parametrize(
    ("home", "robots", "requests"),
    [(HOME, "", [ROBOTS, HOME]), (HOME, CLOSED, [ROBOTS]), ("https://stranger.test/", "", [])],
)
def test_an_imported_feeds_icon_is_sought_once_on_its_own_site(site, web, ada, home, robots, requests):
    web.serve(ROBOTS, robots)
    ada.take_up(web.serve(FEED, rss(f"<link>{web.serve(home, page() + ICON)}</link>")))
    assert (site.requests_after(), site.requests_after(days=2)) == ([FEED, *requests], [FEED])
    assert ada.follows()[0].icon_url == (f"{HOME}i.png" if HOME in requests else None)


def test_a_preview_that_moves_an_imported_section_still_has_its_notice(site, web, ada):
    ada.take_up(web.serve(BREAD, page(web.serve(FEED, rss()))))
    assert (preview(site.hub, BREAD)["notice"], ada.states()) == (SITE_WIDE, {FEED: "ok"})


@pytest.mark.parametrize("path", ["sport/", "kategorie/brot/"])
def test_a_section_is_known_in_any_language(site, web, path):
    own = web.serve(f"{HOME}{path}feed", rss())
    assert preview(site.hub, web.serve(HOME + path, page(web.serve(FEED, rss()))))["feedUrl"] == own


def test_a_visible_link_may_name_its_section_in_words(site, web):
    own = web.serve(f"{HOME}rss/12.xml", rss(f"<link>{BREAD}</link>"))
    html = page(web.serve(FEED, rss())) + f'<a href="{own}">RSS for bread</a>'
    assert preview(site.hub, web.serve(BREAD, html))["feedUrl"] == own


def test_a_blogs_feed_is_not_its_categorys_wherever_it_lies(site, web):
    feed = web.serve(f"{HOME}blog/feed", rss(f"<link>{HOME}blog/</link>"))
    assert preview(site.hub, web.serve(BREAD, page(feed)))["notice"] == SITE_WIDE


def test_undated_items_do_not_push_the_newest_out_of_a_preview(site, web):
    posts = [post(f"p{n}", site.ago(days=40 - n) if n >= 25 else None) for n in range(40)]
    assert preview(site.hub, web.serve(FEED, rss(*posts)))["items"][0]["title"] == "p39"
