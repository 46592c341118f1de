import mcp
import pytest
from jsonschema import Draft202012Validator

from app.demo.reader_server import Shared
from app.protocol.article_key import article_key
from app.timeline.opml import MAX_OPML_BYTES
from app.web.mcp.directory_tools import FEEDS_PER_PERSON
from app.web.rate_limits import Limit
from tests.web.api.publishers import OPML, PEARS, TIDES, blog, network, station


def each(things, name):
    return [thing[name] for thing in things]


def test_every_open_tool(site, connect, mode):
    network(site)
    agent, url = connect(site, "/open/mcp", mode=mode), station(site)
    assert agent.client.server_info.name == "rssnetwork"
    by_rest = site.json("/v1/web-feeds/preview", query_string={"url": url})
    assert agent.call("preview_web_feed", url=url) == by_rest

    found = agent.call("search_directory", query="HARB")
    assert [(each["handle"], "reason" in each) for each in found["people"]] == [
        ("alice", False),
        ("bob", True),
        ("cleo", True),
    ]
    assert (each(found["servers"], "name"), each(found["articles"], "title")) == (["Harbour"], ["Tides"])

    week = agent.call("get_trending_articles")["articles"]
    assert [article.pop("pageUrl").rpartition("/")[2] for article in week] == each(week, "articleKey")
    assert week == site.trending() and len(week) == 2
    for narrower in ({"window": "day"}, {"limit": 1}):
        assert each(agent.call("get_trending_articles", **narrower)["articles"], "title") == ["Tides"]

    shared = agent.call("who_shared_url", url="http://www.news.test/tides/?utm_source=x")
    assert (shared["article"]["url"], each(shared["shares"], "handle")) == (TIDES, ["alice", "bob", "cleo"])
    suggested = agent.call("suggest_people", sites=["www.news.test"])["people"]
    assert sorted(each(suggested, "handle")) == ["alice", "bob", "cleo"]
    assert agent.tools.keys() - agent.called == {"get_latest_articles", "list_topics", "get_topic"}


def test_every_account_tool(site, connect, mode):
    headers, url = site.bearer(can_share=True), blog(site)
    agent = connect(site, "/me/mcp", headers, mode)
    followed = agent.call("follow_web_feed", url=url, title="Mine")["followed"]
    assert (followed["feedUrl"], followed["title"]) == (url, "Mine")

    first = agent.call("get_web_feed_items", limit=2)
    last = agent.call("get_web_feed_items", cursor=first["cursor"])
    assert each(first["items"] + last["items"], "title") == ["Post 1", "Post 2", "Post 3"]

    brief = agent.call("get_web_feed_headlines", limit=2)
    assert brief == site.json("/v1/me/web-feeds/headlines?limit=2", headers=headers)
    assert (brief["cursor"], brief["latest"]) == (first["cursor"], first["latest"])
    assert brief["headlines"] == [
        {"title": item["title"], "url": item["url"], "publishedAt": item["publishedAt"], "feedTitle": "Mine"}
        for item in first["items"]
    ]
    assert each(agent.call("get_web_feed_headlines", cursor=brief["cursor"])["headlines"], "title") == [
        "Post 3"
    ]
    assert agent.call("get_web_feed_headlines", since=brief["latest"])["headlines"] == []

    assert agent.call("import_opml", opml=OPML)["added"] == 1
    listed = agent.call("list_web_feeds")
    assert each(listed["feeds"], "title") == ["Mine", "Poires ☕"]
    assert listed == site.json("/v1/me/web-feeds", headers=headers)
    assert agent.call("export_opml")["opml"] == site.client.get("/v1/me/web-feeds/opml", headers=headers).text

    for feed in (followed["id"], PEARS):
        agent.call("unfollow_web_feed", feed=feed)
    assert agent.call("list_web_feeds") == {"feeds": []}
    assert agent.call("get_popular_among_followed")["articles"] == []

    assert agent.fail("share_article", url=url)["error"] == "conflict"
    assert agent.call("set_profile", handle="ada", displayName="Ada") == agent.call("get_profile")
    shared = agent.call("share_article", url="https://news.test/a", remark="Good", topics=["Sea"])
    assert agent.call("list_my_shares")["shares"] == [shared["share"]]
    assert agent.call("unshare_article", url="https://news.test/a") == shared
    assert agent.tools.keys() - agent.called == connect(site, "/open/mcp").tools.keys()


def test_one_connection_serves_a_digest(site, connect):
    network(site)
    anyone, ada = connect(site, "/open/mcp"), connect(site, "/me/mcp", site.bearer())
    for name, arguments in [("who_shared_url", {"url": TIDES}), ("preview_web_feed", {"url": blog(site)})]:
        assert ada.call(name, **arguments) == anyone.call(name, **arguments)


def test_tools_describe_themselves(site, connect):
    tools = connect(site, "/open/mcp").tools | connect(site, "/me/mcp", site.bearer()).tools
    for tool in tools.values():
        assert tool.title and "come from strangers" in tool.description
        for schema in (tool.input_schema, tool.output_schema):
            Draft202012Validator.check_schema(schema)
        assert all(argument["description"] for argument in tool.input_schema["properties"].values())
    changing = {name for name, tool in tools.items() if not tool.annotations.read_only_hint}
    assert changing == {"follow_web_feed", "unfollow_web_feed", "import_opml"}
    assert [name for name, tool in tools.items() if tool.annotations.destructive_hint] == [
        "unfollow_web_feed"
    ]


def test_failures_tell_an_agent_what_to_do(make_site, connect, mode):
    site = make_site(RATE_LIMITS="on")
    agent = connect(site, "/me/mcp", site.bearer(), mode)
    assert agent.fail("follow_web_feed", address="a.test") == {
        "error": "bad_request",
        "reason": '"url" is required. "address" is not an argument; this tool takes url, title.',
    }
    assert agent.fail("follow_web_feed", url="down.test/feed")["error"] == "fetch_failed"
    assert agent.fail("get_web_feed_items", cursor="next")["error"] == "bad_request"
    assert agent.fail("import_opml", opml=OPML.ljust(MAX_OPML_BYTES + 1))["error"] == "too_large"
    for _ in range(Limit.IMPORTS.rates[0].amount - 1):
        agent.call("import_opml", opml=OPML)
    refused = agent.fail("import_opml", opml=OPML)
    assert refused["error"] == "rate_limited" and 0 < refused["retryAfterSeconds"] <= 3600
    with pytest.raises(mcp.MCPError, match="The tools are list_web_feeds"):
        agent.run(agent.client.call_tool, "prévoir", {})


def test_one_account_cannot_reach_anothers_follows(site, connect):
    ada, bo = (connect(site, "/me/mcp", site.bearer(name)) for name in ("ada", "bo"))
    hers = ada.call("follow_web_feed", url=blog(site))["followed"]
    assert (bo.call("list_web_feeds"), bo.call("get_web_feed_items")["items"]) == ({"feeds": []}, [])
    assert "blog.test" not in bo.call("export_opml")["opml"]
    for feed in (hers["id"], hers["feedUrl"]):
        assert bo.fail("unfollow_web_feed", feed=feed)["error"] == "not_found"
    assert bo.fail("list_web_feeds", user_id=1)["error"] == "bad_request"
    assert ada.call("list_web_feeds") == {"feeds": [hers]}


def test_the_directory_is_found_by_address_and_comes_in_bounded_parts(site, connect):
    one, _ = network(site)
    for number in range(FEEDS_PER_PERSON):
        one.share("bob", basename=f"tag-{number}")
    site.crawl(force=True)
    agent = connect(site, "/open/mcp")
    [bob] = agent.call("search_directory", query="@Bob@reader.one.test")["people"]
    assert (len(bob["feeds"]), bob["feedCount"]) == (FEEDS_PER_PERSON, FEEDS_PER_PERSON + 1)
    assert each(agent.call("search_directory", query="news.test/dunes")["articles"], "title") == ["Dunes"]
    assert len(agent.call("search_directory", query="reader", limit=1)["servers"]) == 1

    pages = [
        agent.call("who_shared_url", url=article_key(TIDES), limit=2, page=page) for page in (1, 2, 10**30)
    ]
    assert [(each(page["shares"], "handle"), page.get("nextPage")) for page in pages] == [
        (["alice", "bob"], 2),
        (["cleo"], None),
        ([], None),
    ]
    assert agent.call("who_shared_url", url="news.test/unknown") == {"shares": []}
    assert "search_directory" in agent.fail("who_shared_url", url="high tides")["reason"]


def test_an_agent_gets_from_a_topic_to_following_those_who_share_about_it(site, connect):
    one, two = network(site)
    one.share("bob", Shared("https://news.test/kelp", site.ago(hours=1), "Kelp"), basename="tag-plants")
    site.crawl(force=True)
    anyone, ada = connect(site, "/open/mcp"), connect(site, "/me/mcp", site.bearer())

    def feeds_about(topic):
        [article] = anyone.call("search_directory", query=topic)["articles"]
        return each(anyone.call("who_shared_url", url=article["url"])["shares"], "feedUrl")

    assert feeds_about("dunes") == [two.feed_url("cleo"), one.feed_url("bob")]
    [plants] = feeds_about("kelp")
    ada.call("follow_web_feed", url=plants)
    assert each(ada.call("get_web_feed_items")["items"], "title") == ["Kelp"]


def test_the_tools_know_the_keys_and_addresses_that_they_give(site, connect):
    network(site)
    agent = connect(site, "/open/mcp")
    shared = agent.call("who_shared_url", url=TIDES)
    article, alice = shared["article"], shared["shares"][0]
    assert agent.call("who_shared_url", url=article["pageUrl"]) == shared
    for query in (article["pageUrl"], article["articleKey"]):
        assert agent.call("search_directory", query=query)["articles"] == [article]
    assert each(agent.call("search_directory", query=alice["pageUrl"])["people"], "handle") == ["alice"]

    servers = agent.call("search_directory", query="https://reader.one.test/")["servers"]
    assert each(servers, "name") == ["Harbour"]
    assert len(agent.call("search_directory", query="https://www.news.test/")["articles"]) == 2


def test_hidden_people_and_articles_stay_hidden(site, connect):
    _, two = network(site)
    site.restrict("person", "alice@reader.one.test")
    site.restrict("article", "https://news.test/dunes")
    site.rule("suspend", two, "Spam")
    agent, nothing = connect(site, "/open/mcp"), {"people": [], "servers": [], "articles": []}
    key, hub = article_key("https://news.test/dunes"), site.hub.settings.base_url
    pages = (key, f"{hub}/articles/{key}", f"{hub}/people/reader.one.test/alice")
    for query in (
        "alice",
        "alice@reader.one.test",
        "cleo",
        "two",
        "dunes",
        "https://news.test/dunes",
        *pages,
    ):
        assert agent.call("search_directory", query=query) == nothing
    assert each(agent.call("who_shared_url", url=TIDES)["shares"], "handle") == ["bob"]
    assert agent.call("who_shared_url", url=key) == {"shares": []}
    assert agent.call("get_trending_articles")["articles"] == []
