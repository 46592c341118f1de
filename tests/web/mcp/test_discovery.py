from app.demo.reader_server import Shared
from tests.web.sample_site import small_network


def test_an_agent_browses_by_topic_language_and_publisher(site, connect):
    small_network(site)
    agent = connect(site, "/open/mcp")

    def titles(tool, **arguments):
        return [each["title"] for each in agent.call(tool, **arguments)["articles"]]

    assert agent.call("list_topics")["topics"] == [{"topic": "the-sea", "name": "The Sea", "peopleCount": 4}]
    assert agent.call("list_topics", language="de")["topics"] == []
    assert agent.call("get_topic", topic="the sea", limit=2)["people"][0]["topics"] == ["The Sea"]
    assert titles("get_trending_articles", publisher="www.rail.test", order="shared") == [
        "Night trains are back"
    ]
    assert titles("get_trending_articles", language="de") == []
    cursor = agent.call("get_latest_articles", limit=2)["cursor"]
    assert titles("get_latest_articles", cursor=cursor) == ["Night trains are back"]
    assert '"cursor"' in agent.fail("get_latest_articles", cursor=f"{cursor}x")["reason"]
    found = agent.call("search_directory", query="moon", limit=3, language="en")
    assert (found["totals"]["people"], found["nextPage"]) == (4, 2)
    assert found["people"][0]["reason"] == "Shared “Why the tide is late”"
    assert agent.fail("get_topic", topic="nothing")["error"] == "not_found"
    assert "two-letter" in agent.fail("list_topics", language="german")["reason"]
    assert agent.called >= {"get_latest_articles", "list_topics", "get_topic"}


def test_an_agent_sees_what_its_accounts_people_share(site, connect):
    story = Shared("https://news.test/1", site.ago(hours=1))
    server = site.reader().share("alice", story).share("bob", story)
    site.admit(server)
    agent = connect(site, "/me/mcp", site.bearer())
    agent.call("follow_web_feed", url=f"alice@{server.name}")
    popular = agent.call("get_popular_among_followed", window="day")
    [article], [person] = popular["articles"], popular["peopleToFollow"]
    assert (article["followedCount"], article["sharedBy"][0]["handle"], person["handle"]) == (
        1,
        "alice",
        "bob",
    )
