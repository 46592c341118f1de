"""From the sites that a newcomer reads to people, and one feed for each of them."""

import io
from xml.etree import ElementTree

import pytest
from lxml import html

from app.demo.reader_server import Shared
from app.parsing.feed import parse_feed
from app.parsing.opml import Outline, read_addresses, read_opml, write_opml
from app.protocol.article_key import article_key
from tests.follower import post, rss
from tests.harness import PASSWORD, Visitor
from tests.maintenance.populated import rows


def sharing(site, server, **hosts_by_handle):
    reader = site.reader(server)
    for handle, hosts in hosts_by_handle.items():
        shares = (
            Shared(f"https://{host}/{handle}/{n}", site.now, f"On {host}") for n, host in enumerate(hosts)
        )
        reader.share(handle, *shares)
    return reader


def file_of(*hosts):
    return write_opml(
        "Mine", (Outline(f"https://proxy.test/{host}", site_url=f"https://{host}/") for host in hosts)
    )


def suggested(site, file, **options):
    response = site.client.post("/v1/suggestions", data=file, **options)
    assert response.status_code == 200, response.text
    return response.json["people"]


def handles(site, *hosts):
    return [each["handle"] for each in suggested(site, file_of(*hosts))]


def results(client, **form):
    return html.fromstring(client.post("/discover", data=form, follow_redirects=True).text)


def test_several_sites_and_rare_ones_count_for_most_and_nothing_is_stored_or_fetched(site, web):
    site.admit(
        sharing(site, "a.test", kin=["www.one.test", "two.test", "new.test"], far=["other.test"]),
        sharing(site, "b.test", loud=["one.test"] * 9, rare=["rare.test"]),
        sharing(site, "c.test", plain=["one.test"]),
    )
    before, fetched = rows(site.hub.db), len(web.requests)
    people = suggested(site, file_of("one.test", "www.two.test", "rare.test"))
    assert [(each["handle"], each["sites"], each["sharesCount"]) for each in people] == [
        ("kin", ["two.test", "one.test"], 2),
        ("rare", ["rare.test"], 1),
        ("loud", ["one.test"], 9),
        ("plain", ["one.test"], 1),
    ]
    assert [each["title"] for each in people[0]["headlines"]] == ["On new.test"]
    assert (rows(site.hub.db), len(web.requests)) == (before, fetched)


def test_two_authors_on_a_platform_are_two_sites_and_a_feed_stands_for_its_domain(site):
    site.admit(sharing(site, "a.test", ann=["ann.letters.test"], bea=["bea.letters.test"], cy=["paper.test"]))
    assert handles(site, "ann.letters.test") == ["ann"]
    feeds = write_opml("Mine", [Outline("http://feeds.paper.test/all.xml")])
    assert [each["handle"] for each in suggested(site, feeds)] == ["cy"]


def test_one_domains_many_handles_do_not_fill_the_list(site):
    crowd = {f"p{n}": ["one.test", "two.test"] for n in range(60)}
    site.admit(sharing(site, "farm.test", **crowd), sharing(site, "b.test", honest=["one.test"]))
    found = handles(site, "one.test", "two.test")
    assert (found.index("honest"), len(found)) == (3, 11)


def test_whoever_leaves_or_is_hidden_is_no_longer_suggested(site):
    site.admit(server := sharing(site, "a.test", ann=["one.test"], bea=["one.test"], cy=["one.test"]))
    site.restrict("person", "ann@a.test")
    server.share("bea", Shared("https://other.test/1", site.now))
    site.crawl(force=True)
    assert handles(site, "one.test") == ["cy"]
    site.restrict("publisher", "one.test")
    assert handles(site, "one.test") == []


@pytest.mark.parametrize(
    "text",
    [
        '<opml><outline xmlUrl="https://a.test/f" htmlUrl="https://b.test/"/><outline text="Empty"/></opml>',
        "<opml><outline\nhtmlUrl = 'https://b.test/' text='Tom & Jo' xmlUrl='https://a.test/f'></opml>",
        '<opml><!-- <outline xmlUrl="https://c.test/"/> --><outline text="<!--" xmlurl="https://a.test/f"/></opml>',
        '<opml><outline text="A"><OUTLINE type="rss" url="https://a.test/f"/></outline></opml>',
    ],
)
def test_the_quick_reader_finds_what_the_full_one_does(text):
    for source in (text, text.encode("utf-16")):
        assert read_addresses(source) == [(each.url, each.site_url) for each in read_opml(source)] != []


@pytest.mark.parametrize(
    ("form", "status", "said"),
    [
        ({}, 400, "Nothing was given"),
        ({"sites": "hello there"}, 400, "names no site"),
        ({"opml": b"<html><p>Hi"}, 400, "cannot be read"),
        ({"opml": b" " * (6 << 20)}, 413, "5 MB at most"),
        ({"sites": "nobody.test"}, 200, "Nobody here shares from those sites"),
    ],
)
def test_what_cannot_be_answered_is_explained(site, form, status, said):
    data = {name: (io.BytesIO(each), "a.opml") if name == "opml" else each for name, each in form.items()}
    response = site.client.post("/discover", data=data, follow_redirects=True)
    assert (response.status_code, said in response.text) == (status, True)


def test_a_visitor_follows_the_chosen_through_sign_up_or_takes_them_as_opml(site):
    site.admit(sharing(site, "a.test", ann=["one.test", "two.test"], bea=["one.test"]))
    page = results(site.client, sites="[One](https://one.test/an/article)，two.test")
    chosen = page.xpath("//input[@name='follow'][@checked]/@value")
    assert (chosen, "Shares from 2 of your sites" in page.text_content()) == (
        ["ann@a.test", "bea@a.test"],
        True,
    )

    for some in (chosen, chosen[:1]):  # each choice is its own file
        outlines = read_opml(site.client.get("/discover.opml", query_string={"follow": some}).data)
        assert [each.url.rpartition("/")[2] for each in outlines] == ["ann.rss", "bea.rss"][: len(some)]

    visitor = Visitor(site.app.test_client())
    form = html.fromstring(visitor.get("/signup", query_string={"follow": chosen}).text).forms[0]
    landed = visitor.post(
        "/signup", follow_redirects=True, name="new", password=PASSWORD, follow=form.fields["follow"]
    )
    assert "following 2 more people" in landed.text
    assert "On two.test" in landed.text


def test_an_account_starts_from_its_follows_and_is_not_offered_its_own_people(site, web):
    ada = site.signed_in()
    site.admit(sharing(site, "a.test", ann=["news.test"], bea=["news.test"]))
    ada.post("/reading/follow", url=web.serve("https://news.test/feed", rss(post("one"))))
    ada.post("/discover/chosen", follow=["ann@a.test"])
    assert html.fromstring(ada.get("/discover").text).xpath("//input[@name='follow']/@value") == [
        "bea@a.test"
    ]
    assert "bea@a.test" not in site.client.get("/discover").text


def test_an_agent_may_send_a_large_file_and_nothing_else_that_is_large(site):
    site.admit(sharing(site, "a.test", ann=["one.test"]))
    opml = file_of("one.test", *(f"s{n}.test" for n in range(2000))).decode()

    def call(name):
        params = {"name": name, "arguments": {"opml": opml}}
        return site.client.post(
            "/open/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        )

    assert call("suggest_people").json["result"]["structuredContent"]["people"][0]["handle"] == "ann"
    assert call("search_directory").status_code == 413


@pytest.fixture
def ann(site):
    both = Shared("https://news.test/both", site.ago(hours=2), "Both", "a < b", remark="So <good>")
    reader = site.reader("a.test").share("ann", both, Shared("https://news.test/gone", site.now, "Gone"))
    reader.write_feed(
        "ann",
        both,
        Shared("https://news.test/only", site.ago(hours=1), "Only"),
        basename="tag-1",
        title="Ann · Seas",
    )
    site.admit(reader.publish())
    site.restrict("article", article_key("https://news.test/gone"))
    return "/people/a.test/ann"


def test_a_persons_feed_has_each_visible_article_once_with_its_remark(site, ann):
    cards = parse_feed(site.client.get(f"{ann}.rss").data, "https://hub.test/", None).cards
    assert [(card.title, card.remark) for card in cards] == [("Only", None), ("Both", "So <good>")]
    description = ElementTree.fromstring(site.client.get(f"{ann}.rss").data).findtext(".//item/description")
    assert description == "<blockquote>So &lt;good&gt;</blockquote><p>a &lt; b</p>"
    site.restrict("person", "ann@a.test")
    assert site.client.get(f"{ann}.rss").status_code == 404


@pytest.mark.parametrize("path", ["/people", "/servers/a.test", "/topics/seas", "/people/a.test/ann"])
def test_every_opml_list_comes_with_a_line_a_person(site, ann, path):
    merged = [site.hub.settings.base_url + f"{ann}.rss"]
    for query in ("", "per=person", ""):
        urls = [each.url for each in read_opml(site.client.get(f"{path}.opml?{query}").data)]
        assert (urls == merged) == bool(query)
    assert site.client.get(f"{path}.opml?per=cat").status_code == 400
    if path != ann:
        named = html.fromstring(site.client.get(path).text).xpath("//link[@rel='blogroll']/@href")
        assert named == [f"{site.hub.settings.base_url}{path}.opml?per=person"]


def test_the_hubs_own_merged_feed_is_followed_as_its_person(site, ann):
    ada, bo = site.signed_in("ada"), site.signed_in("bo")
    file = site.client.get("/people.opml?per=person").data
    ada.post("/reading/import", opml=(io.BytesIO(file), "a.opml"))
    bo.post("/reading/follow", url=read_opml(file)[0].url)
    for visitor in (ada, bo):
        assert f"/reading{ann}/unfollow" in visitor.get(ann).text
        assert "Only" in visitor.get("/reading").text
