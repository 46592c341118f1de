"""What must not be published, beyond what the real programs' tests show."""

import base64
import random
import string
import uuid

import pytest

from app.publisher.addresses import clean_address, looks_secret, why_private
from tests.publisher.feeds import (
    FRESHRSS,
    freshrss,
    item,
    mastodon,
    miniflux,
    miniflux_entry,
    rss,
    stars,
    toot,
)

STARRED = 'token = "k"\nshare = "starred"'
SECRET = "9f8e7d6c5b4a3210"


@pytest.mark.parametrize(
    ("shared", "published"),
    [
        ("?id=1&xtor=RSS-1&wt_mc=rss.a&ncid=rss&utm_source=x", "?id=1"),
        ("?WT.mc_id=x#part", "#part"),
        ("#xtor=RSS-3208", ""),
        ("?q=xtor&ncid_of=2&flag#/page?a=1", "?q=xtor&ncid_of=2&flag#/page?a=1"),
        ("?token=abc&id=1&user[token]=a&token2=b&pw=c&email=a@b.test&sessionid=12345678", "?id=1"),
        ("?k=rtx4090ti&code=B07XJ8C8F5", "?k=rtx4090ti&code=B07XJ8C8F5"),
        (f"?id=1&key={SECRET}&X-Amz-Signature=1&feed_token=2&api%5Fkey=3", "?id=1"),
        ("?key=ABC-123&code=python&session_id=12", "?key=ABC-123&code=python&session_id=12"),
        ("#/read?access_token=abc&page=2", "#/read?page=2"),
        ("?id=1&next=%2Fmine%3Ftoken%3Dabc", "?id=1"),
        (";jsessionid=0A1B?id=1", "?id=1"),
    ],
)
def test_tracking_parameters_and_credentials_go(shared, published):
    assert clean_address(f"https://news.test/a{shared}") == f"https://news.test/a{published}"


@pytest.mark.parametrize(
    "word",
    [
        "ocean-science",
        "how-to-do-it-in-a-day",
        "TheHackersNews",
        "99percentinvisible",
        "best-of-2026",
        "20261230",
        "Wirtschaftsnachrichten",
        "marginalrevolution",
        "towardsdatascience",
        "rechtsprechung",
        "covid19_updates",
        "международные-новости",
    ],
)
def test_a_readable_slug_is_no_secret(word):
    assert not looks_secret(word)


def test_nearly_every_token_of_a_usual_form_looks_secret():
    draw = random.Random(1)
    forms = (
        lambda: draw.randbytes(8).hex(),
        lambda: str(uuid.UUID(bytes=draw.randbytes(16))),
        lambda: base64.urlsafe_b64encode(draw.randbytes(18)).decode(),
        lambda: "".join(draw.choices(string.ascii_lowercase + string.digits, k=16)),
        lambda: "".join(draw.choices(string.ascii_letters + string.digits, k=20)),
        lambda: "".join(draw.choices(string.ascii_lowercase, k=24)),
    )
    assert min(sum(looks_secret(form()) for _ in range(1000)) for form in forms) >= 985


@pytest.mark.parametrize(
    ("url", "feed", "is_private"),
    [
        ("https://www.pod.test/ada/feed/#7", "http://pod.test/ada/feed", True),
        (f"https://cdn.test/e/{SECRET.upper()}/1", f"https://pod.test/premium-{SECRET}.xml", True),
        (f"https://go.test/?to=https%3A%2F%2Fpod.test%2F{SECRET}", f"https://pod.test/?u={SECRET}", True),
        (f"https://{SECRET}.pod.test/1", f"https://{SECRET}.pod.test/feed", True),
        ("https://pod.test/1?pw=opensesame", "https://ada:opensesame@pod.test/feed", True),
        ("https://pod.test/opensesame/1", "https://pod.test/private/opensesame/feed", True),
        (f"https://pod.test/u/{SECRET}/starred.xml", "https://elsewhere.test/feed", True),
        (f"https://pod.test/u/{SECRET}/ep/2", "https://pod.test/", True),
        ("https://pod.test/1?t=Ab+cD/e9fGh12", "https://pod.test/feed?token=Ab+cD/e9fGh12", True),
        ("https://pod.test/1?id=483920175", "https://pod.test/feed?id=483920175", True),
        ("https://news.test/entertainmentnews/1", "https://news.test/rss/entertainmentnews", False),
        (f"https://news.test/content/{SECRET}", "https://news.test/feed", False),
        ("https://9to5google.test/tides", "https://feeds.test/9to5google", False),
        (
            "https://blog.test/category/ocean-science/tides",
            "https://blog.test/category/ocean-science/feed",
            False,
        ),
    ],
)
def test_an_address_is_private_if_it_may_open_its_feed(url, feed, is_private):
    assert bool(why_private(url, [feed])) == is_private


def test_a_feeds_secret_is_in_no_text_image_or_report(operator, reader):
    feed = f"https://pod.test/p/{SECRET}/all"
    picture = f'<p>Fine.</p><img src="https://cdn.test/{SECRET}/1.jpg">'
    fields = (
        {"content": picture},
        {"content": f"<p>Your own feed is {feed}</p>"},
        {"title": f"Issue {SECRET}"},
        {"content": '<p>Fine.</p><img src="https://cdn.test/1.jpg?token=abc">'},
        {"title": feed, "url": feed},
        {"url": "https://cdn.test/5.mp3", "enclosures": [{"url": "https://cdn.test/5.mp3"}]},
    )
    entries = [miniflux_entry(n, feed_url=feed, **each) for n, each in enumerate(fields)]
    reader.answers["/v1/entries"] = miniflux(entries)
    report = operator.publish(operator.source("miniflux", "", STARRED))
    assert [(card.title, card.excerpt, card.image_url) for card in operator.cards()] == [
        ("Entry 0", "Fine.", None),
        ("Entry 1", None, None),
        ("news.test", "Text.", None),
        ("Entry 3", "Fine.", None),
    ]
    assert [note.partition(": ")[2] for note in report.notes] == [
        "“…” is left out, because it has no address but its feed’s.",
        "“Entry 5” is left out, because it has no address but its enclosure’s.",
    ]
    assert (SECRET in operator.everything(), report.failures) == (False, [])


def test_a_relative_link_does_not_inherit_the_sources_token(operator, reader, monkeypatch):
    monkeypatch.setenv("http_proxy", reader.url)  # so that the source has a public name
    url = f"http://stars.test/u/{SECRET}/starred.xml"
    links = ("1.html", "?page=2", "/about", "https://news.test/tides")
    reader.answers[url] = rss(*(f"<item><title>T</title><link>{link}</link></item>" for link in links))
    operator.publish(f'[[people.ada.sources]]\nkind = "feed"\nurl = "{url}"')
    assert operator.urls() == ["http://stars.test/about", "https://news.test/tides"]


def test_a_starred_feed_that_names_each_items_own_feed_keeps_that_feeds_secret(operator, reader):
    reader.answers["/rss"] = rss(
        item(f"e/{SECRET}", extra=f'<source url="https://news.test/{SECRET}">P</source>')
    )
    operator.publish(operator.source("feed", "/rss"))
    assert SECRET not in operator.everything()


@pytest.mark.parametrize(
    ("setting", "published"),
    [
        ("", ["sea", "Job hunt", ".NET"]),
        ('hide_tags = ["job-hunt"]', ["sea", ".NET"]),
        ('tags = ["Sea", "to-read"]', ["sea"]),
        ("tags = false", []),
    ],
)
def test_the_file_chooses_tags_even_while_the_source_is_down(operator, reader, setting, published):
    tags = (
        "to-read",
        "ToRead",
        "read_later",
        "unread",
        "!todo",
        ".hidden",
        "via:bo",
        "todo:work",
        "sea",
        "Job hunt",
        ".NET",
    )
    reader.answers["/rss"] = rss(item("a", extra="".join(f"<category>{tag}</category>" for tag in tags)))
    operator.publish(operator.source("feed", "/rss"))
    reader.answers["/rss"] = 500
    operator.publish(operator.source("feed", "/rss", setting))
    assert operator.categories() == [published]


@pytest.mark.parametrize("kind", ["freshrss", "feed"])
def test_a_query_that_comes_to_hold_more_than_stars_is_unpublished_at_once(operator, reader, kind):
    reader.answers["/api/query.php"] = freshrss("a")
    operator.publish(operator.source(kind, FRESHRSS))
    assert list(operator.times()) == ["a"]
    reader.answers["/api/query.php"] = freshrss("a", {"title": "b", "categories": []})
    assert ("Favourites" in operator.publish().failures[0], operator.times()) == (True, {})


@pytest.mark.parametrize(
    ("kind", "path", "is_refused"),
    [
        ("ttrss", "/public.php?op=rss&id=12&key=k", True),
        ("ttrss", "/public.php?op=rss&id=-1&is_cat=1&key=k", True),
        ("ttrss", "/public.php?op=rss&id=12&view-mode=marked&key=k", False),
        ("ttrss", "/public.php?op=rss&id=-1026&key=k", False),
        ("wallabag", "/feed/ada/k/unread", True),
        ("wallabag", "/feed/ada/k/tags/all", False),
        ("linkding", "/feeds/k/unread", True),
        ("linkding", "/feeds/k/all?shared=yes", True),  # this one gives the same for shared=no
        ("mastodon", "/tags/sea.rss", True),
    ],
)
def test_a_whole_reading_list_is_refused(operator, reader, kind, path, is_refused):
    reader.answers[path.partition("?")[0]] = stars("a")
    report = operator.publish(operator.source(kind, path))
    assert (bool(report.failures), bool(operator.urls())) == (is_refused, not is_refused)


@pytest.mark.parametrize(
    ("pages", "is_open"),
    [
        ({"/s/login": 403, "/s/admin/tools": "<html>Tools</html>"}, True),
        ({"/s/login": 403, "/s/admin/tools": 401, "/s/": '<a href="/s/admin/tools">'}, True),
        ({"/s/login": 403, "/s/admin/tools": 401, "/s/": '<a href="https://news.test/admin/tools">'}, False),
    ],
)
def test_shaarlis_open_mode_shows_though_a_proxy_guards_some_pages(operator, reader, pages, is_open):
    reader.answers |= pages | {"/s/feed/rss": stars("a")}
    report = operator.publish(operator.source("shaarli", "/s/feed/rss"))
    assert (bool(report.failures), bool(operator.urls())) == (is_open, not is_open)


def linking(id, **fields):
    return toot(id, f'<p>Look <a href="https://news.test/{id}">this</a></p>', **fields)


def test_only_a_persons_own_public_posts_with_no_warning_count(operator, reader):
    posts = [
        linking(991),
        linking(992, visibility="unlisted"),
        linking(993, spoiler_text="my health"),
        linking(994, reblog={"id": "1"}),
        linking(995, in_reply_to_id="1", in_reply_to_account_id="8"),
        linking(996, in_reply_to_id="991", in_reply_to_account_id="7", tags=[{"name": "DeepSea"}]),
    ]
    mastodon(reader, posts)
    report = operator.publish(operator.source("mastodon", "/@ada.rss"))
    assert sorted(operator.urls()) == ["https://news.test/991", "https://news.test/996"]
    assert [note.rpartition("because ")[2] for note in report.notes] == [
        "it has a content warning.",
        "it is not public.",
    ]
    operator.publish(operator.source("mastodon", "/@ada/tagged/deepsea.rss"))
    assert operator.urls() == ["https://news.test/996"]


def test_a_deleted_post_goes_however_many_came_after_it(operator, reader):
    posts = [linking(400), linking(401), *(toot(id, "<p>Good morning.</p>") for id in range(402, 1000))]
    mastodon(reader, posts)
    operator.publish(operator.source("mastodon", "/@ada.rss"))
    assert len(operator.urls()) == 2
    del posts[0]
    operator.publish()
    assert operator.urls() == ["https://news.test/401"]


@pytest.mark.parametrize(
    ("text", "is_kept"),
    [
        (f"Yours (https://pod.test/private/{SECRET}/feed.xml).", False),
        (f"Yours is pod.test/rss/{SECRET}", False),
        ("Yours is https://ada:hunter22@pod.test/feed", False),
        ("Stop using http://localhost:3000/ and/or news.test/feed.xml", True),
    ],
)
def test_an_excerpt_goes_if_it_names_a_private_feed(operator, reader, text, is_kept):
    reader.answers["/rss"] = rss(item("a", extra=f"<description>{text}</description>"))
    operator.publish(operator.source("feed", "/rss"))
    assert [card.excerpt for card in operator.cards()] == [text if is_kept else None]


def test_an_open_shaarli_is_refused_though_the_file_calls_it_a_feed(operator, reader):
    reader.answers["/s/feed/rss"] = rss(item("a", extra="<guid>https://links.test/s/shaare/a-1</guid>"))
    reader.answers["/s/admin/tools"] = "<html>Tools</html>"
    assert "open mode" in operator.publish(operator.source("feed", "/s/feed/rss")).failures[0]
    assert operator.urls() == []


def test_a_linkding_of_any_size_shows_all_that_it_has(operator, reader):
    for names in ([], [0], *(range(n + 19, -1, -1) for n in range(0, 100, 20)), range(100, 0, -1)):
        reader.answers["/feeds/shared"] = lambda query, names=names: stars(
            names if query["user"] == "ada" else ()
        )
        operator.publish(operator.source("linkding", "/feeds/shared?user=ada"))
    assert sorted(map(int, operator.times())) == list(range(1, 101))


def test_a_removed_source_goes_though_another_has_never_been_read(operator, reader):
    reader.answers |= {"/a": stars("a"), "/b": 500}
    operator.publish(operator.source("feed", "/a") + operator.source("feed", "/b"))
    operator.publish(operator.source("feed", "/b"))
    assert operator.urls() == []


def test_a_deleted_category_is_a_withdrawal_and_the_others_are_not_named(operator, reader):
    reader.answers["/v1/entries"] = miniflux([miniflux_entry(1, "Science")])
    reader.answers["/v1/categories"] = '[{"title": "Health"}]'
    operator.publish(operator.source("miniflux", "", STARRED + '\ncategories = ["Science"]'))
    reader.answers["/v1/entries"] = miniflux([miniflux_entry(1, "Health")])
    [failure] = operator.publish().failures
    assert ("Health" in failure, "stay for a day" in failure, len(operator.urls())) == (False, True, 1)
    operator.wait(days=1)
    operator.publish()
    assert operator.urls() == []
