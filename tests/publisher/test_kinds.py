from html import escape

import pytest

from tests.publisher.feeds import (
    FRESHRSS,
    LONG_AGO,
    TTRSS,
    atom,
    freshrss,
    item,
    mastodon,
    miniflux,
    miniflux_entry,
    rss,
    stars,
    toot,
)

STARRED = 'token = "k3y-of-ada"\nshare = "starred"'
ARTICLE = "https://news.test/tides"


def test_miniflux_gives_its_stars_and_none_of_its_secrets(operator, reader):
    proxied = '<p>Text.</p><img src="https://reader.one.test/proxy/c2ln=/aHR0cA==">'
    entries = [miniflux_entry(n) for n in range(600)]
    entries[1:4] = (
        miniflux_entry(1, "Science", content=proxied),
        miniflux_entry(2, starred=False),
        miniflux_entry(3, status="removed"),
    )
    reader.answers["/mini/v1/entries"] = miniflux(entries)
    assert operator.publish(operator.source("miniflux", "/mini", STARRED)).failures == []
    assert set(operator.urls()) == {f"https://news.test/{n}" for n in range(600) if n not in (2, 3)}
    assert set(operator.times().values()) == {LONG_AGO}
    assert {headers["X-Auth-Token"] for _, _, headers in reader.requests} == {"k3y-of-ada"}
    assert [
        word
        for word in ("k3y", "hunter22", "crumb", "/proxy/", "127.0.0.1", "Science", "cat-")
        if word in operator.everything()
    ] == []


def test_miniflux_can_give_only_shared_entries_or_some_categories(operator, reader):
    entries = [
        miniflux_entry(1, "Science"),
        miniflux_entry(2, "Health"),
        miniflux_entry(3, starred=False, share_code="a1"),
    ]
    reader.answers["/v1/entries"] = miniflux(entries)
    operator.publish(operator.source("miniflux", "", 'token = "k"\nshare = "shared"'))
    assert list(operator.times()) == ["Entry 3"]
    operator.publish(operator.source("miniflux", "/v1/", STARRED + '\ncategories = ["science"]'))
    assert operator.times() == {"Entry 1": LONG_AGO}
    assert [card.title for card in operator.cards("cat-7")] == ["Entry 1"]
    feeds = operator.json("shares/shares.json")["users"]["ada"]["feeds"]
    assert [feed["title"] for feed in feeds] == ["ada’s saved stories", "ada · Science"]
    assert "Health" not in operator.everything()


def test_a_miniflux_that_stops_short_of_its_total_has_failed(operator, reader):
    entries = [miniflux_entry(n) for n in range(3)]
    reader.answers["/v1/entries"] = miniflux(entries)
    operator.publish(operator.source("miniflux", "", STARRED))
    for page in (lambda query: entries[int(query["offset"]) : 1], lambda _: entries[:1]):
        reader.answers["/v1/entries"] = lambda query, page=page: {"total": 3, "entries": page(query)}
        assert operator.publish().failures[0].count("it stopped after 1 of its 3 entries.")
        assert len(operator.urls()) == 3


def test_an_unstar_between_two_pages_of_miniflux_hides_no_other_star(operator, reader):
    entries = [miniflux_entry(n) for n in range(300)]

    def page(query):
        entries[0]["starred"] = not reader.requests[1:]
        return miniflux(entries)(query)

    reader.answers["/v1/entries"] = page
    operator.publish(operator.source("miniflux", "", STARRED))
    assert set(operator.urls()) >= {f"https://news.test/{n}" for n in range(1, 300)}


@pytest.mark.parametrize(
    ("kind", "path", "size", "most", "form"),
    [("freshrss", FRESHRSS, "nb", 40, lambda names: freshrss(*names)), ("ttrss", TTRSS, "limit", 100, stars)],
)
def test_offsets_are_followed_even_where_pages_are_shorter_than_asked(
    operator, reader, kind, path, size, most, form
):
    def page(query):
        start = int(query.get("offset", 0))
        return form(range(230)[start : start + min(int(query[size]), most)])

    reader.answers[path.partition("?")[0]] = page
    operator.publish(operator.source(kind, path))
    assert operator.urls() == [f"https://news.test/{n}" for n in range(230)]


def test_freshrss_gives_an_excerpt_but_not_the_publishers_tags_or_its_own_pages(operator, reader):
    text = f'<img src="{reader.url}/f.php?1"><p>{"word " * 99} END</p>'
    reader.answers["/api/query.php"] = freshrss(
        {"title": "tides", "content": {"content": text}},
        *({"title": "Own", "canonical": [{"href": href}]} for href in (f"{reader.url}/i/?a=normal", "#top")),
    )
    operator.publish(operator.source("freshrss", FRESHRSS))
    [card] = operator.cards()
    assert (card.article_url, card.excerpt[-5:], card.image_url, operator.categories()) == (
        ARTICLE,
        "word…",
        None,
        [[]],
    )


def test_ttrss_keeps_a_note_private(operator, reader):
    note = escape('<div style="color: red">Article note: <div>for my</div> therapist</div><p>The moon.</p>')
    entry = (
        f'<title>Tides</title><link rel="alternate" href="{ARTICLE}"/><content type="html">{note}</content>'
    )
    reader.answers["/public.php"] = atom(f"<entry><id>tag:private.test,2020:/1</id>{entry}</entry>")
    operator.publish(operator.source("ttrss", "/public.php?op=rss&id=-1&key=s3cret99"))
    assert operator.urls() == [ARTICLE]
    assert "therapist" not in operator.everything()
    assert "private.test" not in operator.everything()


def test_notes_are_remarks_only_while_the_file_says_so(operator, reader):
    note = "<description>A must for mum</description>"
    reader.answers["/feeds/shared"] = lambda query: rss(
        *[item("tides", extra=note)] * (query["user"] == "ada")
    )
    content = escape("<div>Article note: Mine</div><p>The moon.</p>")
    entry = f'<title>Moon</title><link href="{ARTICLE}/2"/><summary>The moon.</summary>'
    entry += f'<content type="html">{content}</content>'
    reader.answers["/public.php"] = atom(f"<entry><id>1</id>{entry}</entry>")

    def publish(extra):
        sources = (("linkding", "/feeds/shared?user=ada"), ("ttrss", "/public.php?op=rss&id=-1&key=s3cret99"))
        operator.publish("".join(operator.source(*source, extra) for source in sources))
        return {card.title: (card.excerpt, card.remark) for card in operator.cards()}

    private = {"tides": (None, None), "Moon": ("The moon.", None)}
    assert publish("") == private
    assert publish("notes = true") == {"tides": (None, "A must for mum"), "Moon": ("The moon.", "Mine")}
    reader.answers.update({"/feeds/shared": 500, "/public.php": 500})
    assert publish("") == private and "mum" not in operator.everything()


def test_a_link_blogs_words_are_a_remark_and_an_articles_are_its_excerpt(operator, reader):
    def entry(name, link, guid):
        text = "<description>Some words.</description>"
        return f"<item><title>{name}</title><link>{link}</link>{guid}{text}</item>"

    reader.answers["/links.xml"] = rss(
        entry("linked", f"{ARTICLE}/1", f"<guid>{reader.url}/linked/1</guid>"),
        entry("starred", f"{ARTICLE}/2", f'<guid isPermaLink="false">{reader.url}/entries/2</guid>'),
    )
    item = {
        "id": "1",
        "title": "json",
        "url": "https://blog.test/1",
        "external_url": ARTICLE,
        "content_text": "Mine.",
    }
    reader.answers["/links.json"] = {"version": "https://jsonfeed.org/version/1.1", "items": [item]}
    operator.publish(operator.source("feed", "/links.xml") + operator.source("feed", "/links.json"))
    assert {card.title: (card.excerpt, card.remark) for card in operator.cards()} == {
        "linked": (None, "Some words."),
        "starred": ("Some words.", None),
        "json": (None, "Mine."),
    }


def test_a_link_blog_is_known_by_its_own_site_where_a_service_hosts_its_feed(operator, reader):
    post = f"<title>T</title><link>{ARTICLE}</link><guid>https://ada.test/1</guid><description>Mine.</description>"
    channel = f"<title>Ada</title><link>https://ada.test/</link><item>{post}</item>"
    reader.answers["/ada"] = f'<rss version="2.0"><channel>{channel}</channel></rss>'
    operator.publish(operator.source("feed", "/ada"))
    assert [(card.excerpt, card.remark) for card in operator.cards()] == [(None, "Mine.")]


def test_linkding_is_asked_for_everything_and_an_old_bookmark_is_new_when_it_is_shared(operator, reader):
    reader.answers["/feeds/shared"] = rss()
    operator.publish(operator.source("linkding", "/feeds/shared?user=ada", 'topic = "Space"'))
    tides = item("tides", extra="<category>sea</category>")
    reader.answers["/feeds/shared"] = lambda query: rss(tides) if query["user"] == "ada" else rss()
    operator.publish()
    assert reader.requests[0][1] == {"user": "ada", "limit": "2000"}
    assert operator.times() == operator.times(basename="tag-space") == {"tides": operator.now}
    assert operator.categories() == [["Space", "sea"]]


def test_shaarli_gives_bookmarks_in_either_link_mode_and_no_notes(operator, reader):
    def shaare(title, link, footer):
        text = escape(f'Good.\n\n<br>&#8212; <a href="{footer}" title="Lien">Lien</a>')
        return f"<item><title>{title}</title><link>{link}</link><description>{text}</description></item>"

    own = "https://links.one.test/shaare/a-1"
    items = (
        shaare("Tides", ARTICLE, own),
        shaare("Frost", own, "https://news.test/?a=1&amp;b=2"),
        shaare("Note", own, own),
    )
    reader.answers["/feed/rss"] = rss(*items)
    operator.publish(operator.source("shaarli", "/feed/rss", "notes = true"))
    assert [(card.article_url, card.remark) for card in operator.cards()] == [
        (ARTICLE, "Good."),
        ("https://news.test/?a=1&b=2", "Good."),
    ]
    assert reader.requests[0][1] == {"nb": "all"}


@pytest.mark.parametrize(
    "links",
    [
        '<link rel="alternate" type="text/html" href="{own}"/><link rel="via">{article}</link>',
        '<link href="{article}"/><link rel="alternate" type="text/html" href="{own}"/>',
        '<link rel="alternate" href="{article}"/><link rel="via" type="text/html" href="{own}"/>',
    ],
    ids=["2.4", "2.6", "later"],
)
def test_wallabag_gives_the_article_and_not_its_copy_on_every_page(operator, reader, links):
    def entry(n):
        own = links.format(own=f"https://read.one.test/view/{n}", article=f"{ARTICLE}/{n}")
        text = escape("estimated reading time: 3 min<p>The moon.</p>")
        tag = '<category term="deep-sea" label="deep sea"/>'
        return f'<entry><title>{n}</title>{own}{tag}<content type="html">{text}</content></entry>'

    path = "/feed/ada/s3cret99/starred"
    reader.answers[path] = atom(f'<link rel="next" href="https://read.one.test{path}/2"/>', entry(1))
    reader.answers[f"{path}/2"] = atom(entry(2))
    operator.publish(operator.source("wallabag", path))
    assert [(card.article_url, card.excerpt) for card in operator.cards()] == [
        (f"{ARTICLE}/{n}", "The moon.") for n in (1, 2)
    ]
    assert operator.categories() == [["deep sea"]] * 2


def test_mastodon_gives_the_first_link_that_is_no_mention_hashtag_or_quote(operator, reader):
    others = (
        '<p class="quote-inline">RE: <a href="https://social.test/@bo/1">x</a></p>'
        '<p><a class="u-url mention" href="https://social.test/@bo">@<span>bo</span></a> look '
        '<a class="mention hashtag" href="https://social.test/tags/sea">#<span>sea</span></a>'
    )
    link = f'<a href="{ARTICLE}?a=1&amp;b=2"><span class="invisible">https://</span><span>news.test/tides</span></a>'
    mastodon(
        reader, [toot(1, f"{others} {link}</p>"), toot(2, f"{others}</p>"), toot(3, ""), toot(4, "<html>")]
    )
    assert operator.publish(operator.source("mastodon", "/@ada.rss")).failures == []
    assert [(card.title, card.excerpt, card.remark, card.article_url) for card in operator.cards()] == [
        ("news.test/tides?a=1&b=2", None, "@bo look #sea", f"{ARTICLE}?a=1&b=2")
    ]
    mastodon(reader, [toot(1, f"<p>Look {link}</p>", card={"title": "Tides", "description": "The moon."})])
    operator.publish()
    assert [(card.title, card.excerpt, card.remark) for card in operator.cards()] == [
        ("Tides", "The moon.", "Look")
    ]


def test_a_json_feed_gives_its_external_urls_on_every_page(operator, reader):
    version = {"version": "https://jsonfeed.org/version/1.1"}
    first = {
        "id": "1",
        "title": "Tides",
        "url": "https://blog.test/1",
        "external_url": ARTICLE,
        "tags": ["sea", {}],
    }
    reader.answers["/links.json"] = version | {"items": [first], "next_url": "older.json"}
    reader.answers["/older.json"] = version | {
        "items": [{"id": "2", "url": "https://blog.test/2"}],
        "next_url": "links.json",
    }
    operator.publish(operator.source("feed", "/links.json"))
    assert (operator.urls(), operator.categories()) == ([ARTICLE, "https://blog.test/2"], [["sea"], []])


def test_an_address_that_holds_the_sources_token_is_not_published(operator, reader):
    image = '<enclosure type="image/png" url="https://paid.test/1.png?auth=s3cret99"/>'
    reader.answers["/rss"] = rss(item("tides", extra=image), item("frost?auth=s3cret99"))
    operator.publish(operator.source("feed", "/rss?auth=s3cret99"))
    assert (operator.urls(), "s3cret99" in operator.everything()) == ([ARTICLE], False)


def test_private_addresses_and_subscribers_keys_are_not_published(operator, reader):
    private = ("http://192.168.1.10/plan", "http://nas.local/x", "http://wiki/x", "http://[::1]/")
    reader.answers["/rss"] = rss(
        *(f"<item><link>{url}</link></item>" for url in (*private, f"{ARTICLE}?token=abc"))
    )
    operator.publish(operator.source("feed", "/rss"))
    assert operator.urls() == [ARTICLE]


def test_a_misspelt_category_fails_and_withholds_what_it_may_have_been_meant_to(operator, reader):
    reader.answers["/v1/entries"] = miniflux([miniflux_entry(1, "Science")])
    reader.answers["/v1/categories"] = '[{"title": "Science"}, {"title": "Empty"}]'
    operator.publish(operator.source("miniflux", "", STARRED))
    [failure] = operator.publish(
        operator.source("miniflux", "", STARRED + '\ncategories = ["Sceince"]')
    ).failures
    assert (failure.endswith('did you mean "Science"?'), operator.urls()) == (True, [])
    assert (
        operator.publish(operator.source("miniflux", "", STARRED + '\ncategories = ["Empty"]')).failures == []
    )


@pytest.mark.parametrize(
    "words",
    [
        "estimated reading time: &lt; 1 min",
        "durée de lecture : 12 min",
        "becsült elolvasási idő: 3 perc",
        "разьліковы час чытаньня: < 1 хв",
        "预计阅读时间：3 分钟",
        "推定される読了時間。&lt; 1分",
        "வாசிப்பு நேரம்: % வாசிப்பு நேரம் % மணித்துளி",
    ],
)
def test_wallabags_reading_time_goes_in_any_language(operator, reader, words):
    content = f'<content type="html">\n  {escape(f"{words}<p>Rule 1: 5 min is enough.</p>")}</content>'
    reader.answers["/feed/ada/t/starred"] = atom(
        f'<entry><title>T</title><link href="{ARTICLE}"/>{content}</entry>'
    )
    operator.publish(operator.source("wallabag", "/feed/ada/t/starred"))
    assert [card.excerpt for card in operator.cards()] == ["Rule 1: 5 min is enough."]


def test_an_article_that_wallabag_could_not_fetch_is_named_by_its_address(operator, reader):
    text = escape("estimated reading time: &lt; 1 minwallabag can't retrieve contents for this article.")
    entry = f'<title>No title found</title><link href="{ARTICLE}"/><content type="html">{text}</content>'
    reader.answers["/feed/ada/t/starred"] = atom(f"<entry>{entry}</entry>")
    operator.publish(operator.source("wallabag", "/feed/ada/t/starred"))
    assert [(card.title, card.excerpt) for card in operator.cards()] == [("news.test/tides", None)]
