import re
import runpy

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import text as sql

from app.db.schema import MIGRATIONS
from app.demo.reader_server import Shared
from app.models.moderation import Notice, Restriction
from tests.web.sample_site import TIDES, page, public_paths, submit, words

DEAL = Shared("https://news.test/deal", title="A bargain", categories=("Crýpto Deals", "The Sea"))


def publish_tag(server, handle, basename="tag-crypto"):
    server.write_feed(handle, DEAL, basename=basename, title=f"{handle} · Crýpto Deals")
    feed = server.person(handle)["feeds"].pop()
    feed |= {"description": "All my crypto deals", "html": feed["xml"].replace(".xml", ".html")}
    server.person(handle)["feeds"].insert(0, feed)
    return server.publish()


def call(site, name, **arguments):
    message = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }
    response = site.client.post("/open/mcp", json=message, headers={"Accept": "application/json"})
    assert not response.json["result"].get("isError"), response.text
    return response.text


def names_it(text):
    return re.search("(y|ý|u00fd)pto", text.lower()) is not None


def places_that_name_it(site, network):
    paths = [*public_paths(network), "/search?q=alice", f"/register/check?server={network.one.name}"]
    paths += [f"/people/{network.two.name}/newcomer{ending}" for ending in ("", ".opml")]
    answers = {path: site.client.get(path).text for path in paths}
    answers["search tool"] = call(site, "search_directory", query="alice")
    answers["person tool"] = call(site, "search_directory", query=f"alice@{network.one.name}")
    answers["topic tool"] = call(site, "get_topic", topic="the sea")
    return {place for place, text in answers.items() if names_it(text)}


def test_the_name_is_nowhere_public_until_it_is_shown_again(site, network, mod, tmp_path):
    publish_tag(network.one, "alice")
    site.crawl(force=True)
    before, people = places_that_name_it(site, network), site.json("/people.json")["people"]
    assert {"/people.json", "/people.opml", "/topics/the-sea.json", "person tool"} <= before

    site.restrict("topic", "crypto deals")
    assert places_that_name_it(site, network) == set()
    assert "A bargain" in site.client.get(f"/people/{network.one.name}/alice").text
    assert "Crýpto Deals (a hidden topic)" in words(mod.get(f"/admin/servers/{network.one.name}"))
    mod.post("/admin/hidden/1/undo")
    assert (places_that_name_it(site, network), site.json("/people.json")["people"]) == (before, people)

    site.restrict("topic", "crypto deals")
    site.nudge(publish_tag(network.two, "newcomer"))
    site.nudge(publish_tag(network.one, "bob"))
    site.web.serve(network.one.feed_url("bob", "tag-crypto"), status=500)
    site.crawl(force=True)
    assert places_that_name_it(site, network) == set()
    assert "Nothing matches" in site.client.get("/search?q=crypto").text
    assert site.run("export", tmp_path / "out").returncode == 0
    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file() and file.suffix != ".js"]
    assert files and not any(names_it(file.name + file.read_text(errors="replace")) for file in files)


@pytest.mark.parametrize("by_opml", [False, True])
def test_a_follower_keeps_the_feed_under_a_neutral_title(site, network, by_opml):
    publish_tag(network.one, "alice", "tag-1")
    site.crawl(force=True)
    ada, url = site.bearer(), network.one.feed_url("alice", "tag-1")
    if by_opml:
        site.client.post("/v1/me/web-feeds/opml", data=site.client.get("/people.opml").data, headers=ada)
    else:
        site.client.post("/v1/me/web-feeds", json={"url": f"alice@{network.one.name}"}, headers=ada)
    paths = [f"/v1/me/web-feeds{rest}" for rest in ("", "/opml", "/items")] + [
        f"/v1/web-feeds/preview?url={url}"
    ]
    assert names_it(site.client.get(paths[0], headers=ada).text)
    site.restrict("topic", "Crypto Deals")
    assert not any(names_it(site.client.get(path, headers=ada).text) for path in paths)
    assert "Alice Åkesson · shares" in [feed["title"] for feed in site.json(paths[0], headers=ada)["feeds"]]
    assert "A bargain" in [item["title"] for item in site.json(paths[2], headers=ada)["items"]]


@pytest.mark.parametrize("name", ["Crypto Deals", "C# / 100%?", "reader.one.test", "日本語", "ß" * 40])
def test_a_topic_is_reported_and_hidden(site, mod, name):
    server = site.reader().share("alice", Shared(TIDES, categories=(name,)))
    site.admit(server, site.reader("b.test").share("bob", Shared(TIDES, categories=(name,))))
    [path] = page(site.client, "/people/b.test/bob").xpath("//main//a[starts-with(@href, '/topics/')]/@href")
    [link] = page(site.client, path).xpath("//a[starts-with(., 'Report')]/@href")
    submit(site, page(site.client, link), "Send the report", category="spam")
    with site.hub.db.read() as session:
        assert session.query(Notice.text).order_by(Notice.id).all()[-1].text == "A visitor reported a topic."
    site.rule("suspend", server, "Spam")
    reports = page(mod, "/admin/reports")
    assert reports.xpath("//a[.='Public page']/@href") == [path]
    assert "That closed 1 report" in submit(mod, reports, "Hide the topic").text_content()
    assert [site.client.get(each).status_code for each in (path, link)] == [404, 404]


def test_an_upgrade_covers_earlier_hidden_topics_and_suspensions(site, network, mod):
    publish_tag(network.one, "alice")
    site.crawl(force=True)
    site.rule("suspend", network.three, "Spam")
    before = site.json("/people.json")
    [migration] = MIGRATIONS.glob("versions/*_suspend_any_state.py")
    with site.hub.db.write() as session:
        hidden = {"kind": "topic", "target": "crypto-deals", "label": "crypto-deals"}
        session.add(Restriction(**hidden, created_by="mo", created_at=site.now))
        session.execute(sql("ALTER TABLE servers DROP COLUMN previous"))
        session.execute(sql("ALTER TABLE shared_feeds DROP COLUMN hidden"))
        session.flush()
        with Operations.context(MigrationContext.configure(session.connection())):
            runpy.run_path(migration)["upgrade"]()
    upgraded = site.json("/people.json")
    assert upgraded["updatedAt"] > before["updatedAt"]
    assert not any(names_it(site.client.get(f"/people.{ending}").text) for ending in ("json", "opml"))
    site.restrict("person", f"nobody@{network.one.name}")  # which builds the listing again
    assert site.json("/people.json") == upgraded
    mod.post("/admin/hidden/1/undo")
    assert site.json("/people.json")["people"] == before["people"]
    site.rule("restore", network.three)
    assert site.status(network.three) == "listed"
