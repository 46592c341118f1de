import pytest

from app.demo.reader_server import Shared
from app.parsing.article_page import read_article_page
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


def test_other_things_that_are_not_the_article():
    graph = '<meta property="og:title" content="The Post">'
    assert card(graph + '<meta property="og:site_name" content="The Post">') is None
    assert card(graph + '<meta property="og:url" content="https://news.test/">') is None
    assert card(graph, "https://consent.news.test/m?continue=1") is None
    assert card(graph, content_type="application/pdf") is None
    assert card('<title>Welcome back</title><input type="password">') is None
    assert card(graph, "https://www.news.test/2026/budget").title == "The Post"
