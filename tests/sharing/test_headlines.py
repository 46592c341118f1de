import pytest

from app.demo.reader_server import Shared
from app.parsing.article_page import read_article_page
from tests.follower import rss
from tests.sharing.sharer import Sharer, article, serve_page

URL = "https://news.test/budget"


def dispute(site, *titles):
    servers = (
        site.reader(f"s{n}.test").share("a", Shared(URL, site.now, each, "A note"))
        for n, each in enumerate(titles)
    )
    site.admit(*servers)
    return [each["title"] for each in site.trending()]


def test_the_page_settles_a_dispute_and_is_read_once(site, web):
    serve_page(web, URL, "Budget passes", '<meta property="og:image" content="/a.png">')
    assert dispute(site, "Mayor resigns", "Budget passes | The Post") == ["Budget passes"]
    found = article(site, URL)
    assert (found["title"], found.get("excerpt"), found["imageUrl"]) == (
        "Budget passes",
        None,
        "https://news.test/a.png",
    )
    site.wait(days=2)
    site.crawl(force=True)
    assert len(web.requests_for(URL)) == 1


def test_two_domains_that_agree_need_no_page_and_overrule_it(site, web):
    serve_page(web, URL, "The page’s")
    assert dispute(site, "Odd one", "Agreed", "Agreed") == ["Agreed"]
    assert web.requests_for(URL) == []


def test_an_article_that_is_not_ranked_is_not_read(site, web):
    assert (dispute(site, "Alone"), web.requests_for(URL)) == ([], [])


@pytest.mark.parametrize("obstacle", ["robots", "elsewhere", "wall", "404", "no graph"])
def test_otherwise_the_vote_stands(site, web, obstacle):
    serve_page(web, URL, "Not this")
    if obstacle == "robots":
        web.serve("https://news.test/robots.txt", "User-agent: *\nDisallow: /budget")
    elif obstacle == "404":
        web.serve(URL, '<meta property="og:title" content="Not this">', status=404, Content_Type="text/html")
    elif obstacle == "no graph":
        web.serve(URL, "<title>Not this</title>", Content_Type="text/html")
    else:
        target = "https://other.test/a" if obstacle == "elsewhere" else "https://news.test/login?next=budget"
        web.serve(URL, status=302, Location=serve_page(web, target, "Not this"))
    assert dispute(site, "First", "Second")[0] in ("First", "Second")
    site.wait(days=1)
    site.crawl()
    assert len(web.requests_for(URL)) == (obstacle != "robots")


def test_a_host_that_says_wait_is_asked_for_one_page_and_three_times_in_all(home, web):
    ada = Sharer(home, "ada").join()
    for number in range(5):
        ada.share(web.serve(f"https://news.test/{number}", status=429))
    for _ in range(5):
        home.crawl()
        home.wait(hours=7)
    assert sum("robots" not in request.url for request in web.requests) == 3


def test_a_bare_share_gets_its_card_from_the_page(home, web):
    web.serve(URL, "<title> Budget\n passes </title><svg><title>Logo</title></svg>", Content_Type="text/html")
    ada = Sharer(home, "ada").join()
    assert (ada.share(URL)["title"], web.requests) == ("news.test/budget", [])
    home.crawl()
    assert ada.shares()[0]["title"] == article(home, URL)["title"] == "Budget passes"
    assert "Budget passes" in home.client.get("/shares/ada/saved.xml").text
    assert Sharer(home, "bob").join().share(URL)["title"] == "Budget passes"
    assert len(web.requests_for(URL)) == 1


def test_passing_on_a_false_headline_does_not_confirm_it(home, web):
    serve_page(web, URL, "Budget passes")
    dispute(home, "Mayor resigns")
    assert Sharer(home, "ada").join().share(URL)["title"] == "Mayor resigns"
    home.crawl()
    assert [each["title"] for each in home.trending()] == ["Budget passes"]


def test_nor_does_typing_it_or_sharing_it_from_a_feed(home, web):
    serve_page(web, URL, "Budget passes")
    dispute(home, "Mayor resigns")
    ada = Sharer(home, "ada").join()
    ada.follow(
        web.serve("https://s0.test/blog", rss(f"<item><title>Mayor resigns</title><link>{URL}</link></item>"))
    )
    ada.share(URL)
    Sharer(home, "bob").join().share(URL, title="Mayor resigns")
    home.crawl()
    assert [each["title"] for each in home.trending()] == ["Budget passes"]


def test_a_stale_form_does_not_bring_a_corrected_headline_back(home, web):
    serve_page(web, URL, "Budget passes")
    dispute(home, "Mayor resigns")
    ada, form = home.signed_in("ada"), {"url": URL, "title": "Mayor resigns", "shown_title": "Mayor resigns"}
    assert 'name="shown_title" value="Mayor resigns"' in ada.get(f"/share?url={URL}").text
    ada.post("/share", handle="ada", **form)
    home.crawl()
    ada.post("/share", remark="Well", editing="yes", **form)
    assert "<title>Budget passes</title>" in home.client.get("/shares/ada/saved.xml").text


def test_an_address_that_fails_does_not_use_up_the_read(home, web):
    serve_page(web, URL, "Budget passes")
    Sharer(home, "eve").join().share(broken := web.serve("https://www.news.test/budget/", status=404))
    home.crawl()
    assert dispute(home, "Mayor resigns", "Budget passes!") == ["Budget passes"]
    assert (len(web.requests_for(broken)), len(web.requests_for(URL))) == (1, 1)


def test_a_server_error_is_tried_again_and_holds_up_no_other_page(home, web):
    ada = Sharer(home, "ada").join()
    ada.share(serve_page(web, f"{URL}/2", "Another"))
    ada.share(web.serve(URL, status=503))
    home.crawl()
    assert [each["title"] for each in ada.shares()] == ["news.test/budget", "Another"]
    serve_page(web, URL, "Budget passes")
    home.wait(hours=7)
    home.crawl()
    assert ada.shares()[0]["title"] == "Budget passes"


def test_an_empty_headline_takes_a_typed_one_back(home, web):
    serve_page(web, URL, "Budget passes")
    ada = Sharer(home, "ada").join()
    ada.share(URL, title="A must for mum")
    assert ada.share(URL, title="")["title"] == "news.test/budget"
    home.crawl()
    assert article(home, URL)["title"] == "Budget passes"


@pytest.mark.parametrize("whole_profile", [False, True])
def test_erased_words_leave_the_shares_that_copied_them(home, web, whole_profile):
    ada, bob = Sharer(home, "ada").join(), Sharer(home, "bob").join()
    ada.share(URL, title="A must for mum")
    assert bob.share(URL)["title"] == "A must for mum"
    ada.call("DELETE", "profile") if whole_profile else ada.unshare(URL)
    assert bob.shares()[0]["title"] == article(home, URL)["title"] == "news.test/budget"


def card(html, url=URL, content_type="text/html"):
    return read_article_page(html.encode(), url, content_type, asked=URL)


@pytest.mark.parametrize(
    "title",
    [
        "Just a moment...",
        "Attention Required! | Cloudflare",
        "Sign in - The Post",
        "Log in or sign up to view",
        "Before you continue to YouTube",
        "Making sure you’re not a bot!",
        "Bloomberg - Are you a robot?",
        "Anmelden | Die Zeitung",
        "news.test",
        "Sign in to The New York Times",
        "Google Docs: Sign-in",
        "Vercel Security Checkpoint",
    ],
)
def test_a_wall_is_not_the_article(title):
    assert card(f'<meta property="og:title" content="{title}">') is None
    assert card(f"<title>{title}</title>") is None


@pytest.mark.parametrize(
    "title", ["Sign in with Apple is broken", "Access denied: life without papers", "Consent is not a banner"]
)
def test_a_headline_may_use_a_walls_words(title):
    assert card(f'<meta property="og:title" content="{title}"><input type="password">').title == title


@pytest.mark.parametrize(
    ("title", "is_wall"),
    [
        ("Just a moment...", True),
        ("Subscribe to read", True),
        ("Sign in to Windows without passwords", False),
    ],
)
def test_a_wall_may_call_itself_an_article(title, is_wall):
    html = f'<meta property="og:title" content="{title}"><meta property="og:type" content="article">'
    assert (card(html) is None) == is_wall


def test_other_things_that_are_not_the_article():
    graph = '<meta property="og:title" content="The Post">'
    assert card(graph + '<meta property="og:site_name" content="The Post">') is None
    assert card(graph + '<meta property="og:url" content="https://news.test/">') is None
    assert card(graph, "https://consent.news.test/m?continue=1") is None
    assert card(graph, content_type="application/pdf") is None
    assert card('<title>Welcome back</title><input type="password">') is None
    assert card(graph, "https://www.news.test/2026/budget").title == "The Post"
