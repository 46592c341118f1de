"""What an agent's calls can make the hub load and send."""

from sqlalchemy import event

from app.models.directory import SharedFeed
from app.web.mcp import endpoints


def call(name, id=1, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": id,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


def test_calls_past_a_batchs_budget_are_not_run(site, web, monkeypatch):
    monkeypatch.setattr(endpoints, "MAX_BATCH_RESPONSE_BYTES", 1000)
    batch = [
        {"jsonrpc": "2.0", "id": 1, "method": "ping"},
        {"jsonrpc": "2.0", "id": 2, "method": "tools/list"},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        call("preview_web_feed", 3, url="blog.test"),
    ]
    replies = site.client.post("/open/mcp", json=batch).json
    assert [(reply["id"], "result" in reply) for reply in replies] == [(1, True), (2, True), (3, False)]
    assert "was not run" in replies[2]["error"]["message"]
    assert web.requests == []


def test_a_search_loads_only_the_feeds_that_it_shows(site):
    server = site.reader()
    for number in range(25):
        server.write_feed("alice", basename=f"tag-{number}")
    site.admit(server.publish())
    loaded = []

    def note(feed, _):
        loaded.append(feed.basename)

    event.listen(SharedFeed, "load", note)
    try:
        answer = site.client.post("/open/mcp", json=call("search_directory", query="alice")).json
    finally:
        event.remove(SharedFeed, "load", note)
    [alice] = answer["result"]["structuredContent"]["people"]
    assert [feed["basename"] for feed in alice["feeds"]] == loaded == [f"tag-{n}" for n in range(10)]
    assert alice["feedCount"] == 25
