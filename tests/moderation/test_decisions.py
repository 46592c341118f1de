from lxml import html

from app.demo.reader_server import Shared
from tests.maintenance.populated import rows
from tests.web.sample_site import TIDES, page, public_paths, submit, texts, words

HTMX = {"HX-Request": "true"}


def apply(site, *names):
    servers = [site.reader(name).share("alice", Shared(TIDES, title="Tides")) for name in names]
    for server in servers:
        site.nudge(server)
        site.wait(hours=1)
    return servers


def seen(mod, view="pending"):
    return page(mod, f"/admin?view={view}").xpath("//input[@form='bulk']/@value")


def test_the_queue_is_oldest_first_with_waiting_time_and_background(site, mod):
    [earlier] = apply(site, "a.spam.test")
    site.rule("reject", earlier, "Adverts only")
    apply(site, "z.test", "b.spam.test")
    earlier.record["requestedAt"] = "later"
    site.nudge(earlier.publish())
    rows = texts(page(mod, "/admin"), "entry-text")
    assert [row.split()[0] for row in rows] == ["z.test", "b.spam.test", "a.spam.test"]
    assert "waiting 2 hours" in rows[0]
    assert "1 other refusal on spam.test" in rows[1]
    assert "turned down before" in rows[2]
    assert "Adverts only" in words(mod.get("/admin/servers/b.spam.test"))


def test_a_sample_is_fetched_only_on_demand(site, web, mod):
    [server] = apply(site, "a.test")
    mod.get("/admin/servers/a.test")
    assert not web.requests_for(server.feed_url("alice"))
    assert "Tides" in words(mod.get("/admin/servers/a.test/sample", headers=HTMX))


def test_every_decision_in_turn(site, mod):
    [server] = apply(site, "a.test")
    state = "pending"
    for verb, after in [
        ("reject", "rejected"),
        ("reopen", "pending"),
        ("approve", "listed"),
        ("suspend", "suspended"),
        ("restore", "listed"),
    ]:
        mod.post("/admin/decide", verb=verb, server=seen(mod, state), preset="A preset", note="Between us")
        status = site.json("/status/a.test.json")
        assert status["status"] == after
        assert status.get("reason") == ("A preset" if verb in ("reject", "suspend") else None)
        assert "Between us" not in site.client.get("/status/a.test.html").text
        state = after
    assert site.crawl().servers == 1
    log = [
        " ".join(line.text_content().split())
        for line in page(mod, f"/admin/log?target={server.name}&source=console").xpath("//ol/li/div/span[1]")
    ]
    assert log == [
        f"mo {action} a.test" for action in ("restored", "suspended", "approved", "reopened", "rejected")
    ]


def test_a_missing_reason_changes_nothing(site, mod):
    [server] = apply(site, "a.test")
    response = mod.post("/admin/decide", verb="reject", server=seen(mod), reason=" \r\n")
    assert response.status_code == 422
    assert "Give a public reason" in words(response)
    assert site.status(server) == "pending"


def test_one_collision_in_a_bulk_decision_stops_no_other(site, mod):
    servers = apply(site, "a.test", "b.test", "c.test")
    before = seen(mod)
    site.rule("reject", servers[1], "Spam")
    text = words(mod.post("/admin/decide", verb="approve", server=before, rows="1", headers=HTMX))
    assert "You approved a.test and c.test." in text
    assert "mod rejected it: “Spam”" in text
    assert [site.status(server) for server in servers] == ["listed", "rejected", "listed"]


def test_a_decision_on_what_has_since_changed_is_refused(site, mod):
    [server] = apply(site, "a.test")
    before = seen(mod)
    site.rule("reject", server, "Spam")
    site.rule("reopen", server)
    assert "changed since you loaded it" in words(
        mod.post("/admin/decide", verb="approve", server=before, follow_redirects=True)
    )
    assert site.status(server) == "pending"


def test_crawl_now_and_its_progress(site, web, network, mod):
    server = network.one
    mod.post(f"/admin/servers/{server.name}/crawl")
    assert "Due" in words(mod.get(f"/admin/servers/{server.name}/crawl"))
    during = []
    web.resources[server.feed_url("bob")].before = lambda: during.append(
        words(mod.get(f"/admin/servers/{server.name}/crawl"))
    )
    assert site.crawl().servers == 1
    assert during[0].startswith("Crawling")
    assert words(mod.get(f"/admin/servers/{server.name}/crawl")) == "Crawled just now: 2 feeds"


def test_a_flag_is_queued_and_cleared(site, network, mod):
    server = network.one
    site.nudge(site.reader(server.name, shares_url="https://elsewhere.test"))
    [value] = seen(mod, "flagged")
    mod.post(f"/admin/servers/{server.name}/unflag", revision=value.partition(":")[2])
    assert seen(mod, "flagged") == []


def test_notes_are_never_published(site, network, mod):
    mod.post(f"/admin/servers/{network.one.name}/notes", note="Keep an eye on it")
    assert "Keep an eye on it" in words(mod.get(f"/admin/servers/{network.one.name}"))
    assert not any("Keep an eye" in site.client.get(path).text for path in public_paths(network))


def test_health_names_failing_servers_and_feeds(site, web, network, mod):
    network.two.go_down()
    web.serve(network.one.feed_url("bob"), status=500)
    site.crawl(force=True)
    text = words(mod.get("/admin/health"))
    for part in (
        "3 listed",
        "1 failing server",
        "502 Bad Gateway",
        network.one.feed_url("bob"),
        "3 (1 failed)",
        "scheduler is off",
    ):
        assert part in text
    assert f"/admin/servers/{network.one.name}" in page(mod, "/admin/health").xpath("//li[.//code]//a/@href")


def test_an_application_that_was_rewritten_is_not_approved_unseen(site, mod):
    same, rewritten = apply(site, "a.test", "b.test")
    before = seen(mod)
    rewritten.profile["name"] = "Casino"
    for server in (same, rewritten):
        site.nudge(server.publish())
    text = words(mod.post("/admin/decide", verb="approve", server=before, follow_redirects=True))
    assert "the operator revised it" in text
    assert site.status(same) == "listed"
    assert site.status(rewritten) == "pending"


def test_next_application_goes_through_the_whole_queue(site, mod):
    apply(site, "a.test", "b.test", "c.test")
    nexts = [
        page(mod, f"/admin/servers/{name}.test").xpath("//a[.='Next application']/@href") for name in "abc"
    ]
    assert nexts == [[f"/admin/servers/{name}.test"] for name in "bca"]


def test_a_withdrawn_or_blocked_application_is_shown_as_such(site, mod):
    withdrawn, _ = apply(site, "a.test", "b.spam.test")
    before = page(mod, "/admin/servers/a.test")
    withdrawn.record["listed"] = False
    site.nudge(withdrawn.publish())
    after = submit(mod, before, "Approve")
    assert texts(after, "state") == ["Not registered"]
    assert "the operator withdrew it" in texts(after, "notice")[0]

    site.restrict("block", "spam.test")
    for path in ("/admin", "/admin/servers/b.spam.test"):
        shown = page(mod, path)
        assert "its domain is blocked" in texts(shown, "badge")
        assert shown.xpath("//form[not(@id='bulk')]//button[@value='approve']") == []


def test_an_application_that_was_withdrawn_and_made_again_is_not_approved_unseen(site, mod):
    [server] = apply(site, "a.test")
    before = seen(mod)
    for listed in (False, True):
        server.record["listed"], server.profile["name"] = listed, "Casino"
        site.nudge(server.publish())
    mod.post("/admin/decide", verb="approve", server=before)
    assert site.status(server) == "pending"


def test_crawl_now_does_not_promise_what_retry_after_forbids(site, web, network, mod):
    server = network.one
    web.serve(server.feed_url("bob"), status=429, Retry_After="7200")
    site.crawl(force=True)
    [told] = texts(submit(mod, page(mod, f"/admin/servers/{server.name}"), "Crawl now"), "message")
    assert f"left alone until {site.ago(hours=-2):%Y-%m-%d at %H:%M} UTC" in told


def test_a_suspended_server_can_be_looked_at_and_nothing_is_stored(site, network, mod):
    server = network.one
    site.rule("suspend", server, "Spam")
    server.share("newcomer", Shared("https://news.test/clean", title="All cleaned up"))
    before = rows(site.hub.db)
    [link] = page(mod, f"/admin/servers/{server.name}").xpath("//a[.='Look at it']/@href")
    text = words(mod.get(link))
    assert all(part in text for part in ("3 people", "Counts kelp.", "All cleaned up"))
    assert rows(site.hub.db) == before
    server.go_down()
    assert "could not be read" in words(mod.get(link))


def test_without_script_a_collision_keeps_the_reason_and_the_note(site, mod):
    servers = apply(site, "a.test", "b.test")
    before = seen(mod)
    servers[1].profile["name"] = "Casino"
    site.nudge(servers[1].publish())
    answer = mod.post("/admin/decide", verb="reject", server=before, reason="Adverts", note="Between us")
    assert "You rejected a.test. b.test has changed" in words(answer)
    submit(mod, html.fromstring(answer.text), "Reject anyway")
    assert site.json("/status/b.test.json")["reason"] == "Adverts"
    assert "Between us" in words(mod.get("/admin/log?target=b.test"))


def test_a_server_whose_last_read_failed_is_not_called_healthy(site, network):
    network.two.go_down()
    site.crawl(force=True)
    for path in ("/status/{}.html", "/servers/{}.html"):
        assert "Healthy" in texts(page(site.client, path.format(network.one.name)), "state")
        states = texts(page(site.client, path.format(network.two.name)), "state")
        assert "Failing" in states and "Healthy" not in states
    assert site.json(f"/servers/{network.two.name}.json")["health"] == "ok"
