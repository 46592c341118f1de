"""Suspending a server in any state, lifting that, and undoing any decision."""

import pytest

from tests.web.sample_site import page, submit, texts, words


def server_that_is(site, standing):
    server = site.reader("a.test").share("alice")
    site.nudge(server)
    if standing == "rejected":
        site.rule("reject", server, "Too new")
    elif standing != "pending":
        site.rule("approve", server)
        site.crawl()
        site.client.post("/report/server/a.test", data={"category": "spam"})
    if standing == "left":
        server.record["listed"] = False
        site.nudge(server.publish())
    elif standing in ("missing", "long missing"):
        site.web.serve(server.record_url, status=404)
        site.nudge(server)
        site.wait(days=8 if standing == "long missing" else 0)
    elif standing == "retired":
        server.go_down()
        site.crawl(force=True)
        site.rule("retire", server)
    return server


def own_page(mod):
    return page(mod, "/admin/servers/a.test")


@pytest.mark.parametrize(
    ("standing", "restored", "after_a_nudge"),
    [
        ("pending", "pending", "pending"),
        ("rejected", "rejected", "pending"),
        ("listed", "listed", "listed"),
        ("left", "delisted", "pending"),
        ("missing", "delisted", "listed"),
        ("long missing", "delisted", "pending"),
        ("retired", "delisted", "listed"),
    ],
)
def test_any_server_is_suspended_until_it_is_put_back_as_it_was(site, mod, standing, restored, after_a_nudge):
    server = server_that_is(site, standing)
    reason = site.json("/status/a.test.json").get("reason")
    submit(mod, own_page(mod), "Suspend", reason="Spam")
    assert "No open reports" in words(mod.get("/admin/reports"))
    for change in ({"listed": False}, None, {"listed": True, "requestedAt": "later"}):
        server.record |= change or {}
        server.publish() if change else site.web.serve(server.record_url, status=404)
        assert site.nudge(server).json["status"] == "suspended"
        site.wait(days=3)
        site.crawl(force=True)
        assert (site.status(server), site.handles()) == ("suspended", [])

    assert f"It will be {restored} again" in own_page(mod).text_content()
    submit(mod, own_page(mod), "Restore")
    assert (site.status(server), site.json("/status/a.test.json").get("reason")) == (restored, reason)
    assert site.nudge(server).json["status"] == after_a_nudge
    site.crawl()
    assert site.handles() == (["alice"] if after_a_nudge == "listed" else [])


def test_a_restored_application_can_be_looked_at_and_approved(site, mod):
    server = server_that_is(site, "pending")
    site.rule("suspend", server, "Spam")
    site.rule("restore", server)
    [link] = own_page(mod).xpath("//a[.='Look at it']/@href")
    assert "Alice" in words(mod.get(link))
    submit(mod, own_page(mod), "Approve")
    site.crawl()
    assert site.handles() == ["alice"]


def test_a_missing_record_dodges_neither_a_report_nor_a_loaded_page(site, mod):
    server = server_that_is(site, "listed")
    loaded = own_page(mod)
    site.web.serve(server.record_url, status=404)
    site.nudge(server)
    site.nudge(server.publish())
    assert "reports on it are still open" in words(mod.get("/admin?view=flagged"))
    site.web.serve(server.record_url, status=404)
    site.nudge(server)
    submit(mod, submit(mod, page(mod, "/admin/reports"), "Dismiss"), "Undo")
    submit(mod, page(mod, "/admin/reports"), "Suspend", reason="Spam")
    assert site.status(server) == "suspended"

    site.rule("restore", server)
    assert "mod restored it" in submit(mod, loaded, "Suspend", reason="Spam").text_content()
    site.nudge(server.publish())
    submit(mod, loaded, "Suspend", reason="Still spam")
    assert site.status(server) == "suspended"


def test_an_approval_is_undone_for_a_day(site, mod):
    server = server_that_is(site, "listed")
    submit(mod, own_page(mod), "Undo")
    assert (site.status(server), site.handles(), site.json("/servers.json")["servers"]) == ("pending", [], [])
    assert own_page(mod).xpath("//button[@value='undo']") == []
    site.rule("approve", server)
    assert site.handles() == ["alice"]
    loaded = own_page(mod)
    site.wait(hours=25)
    assert "no decision of the past day" in texts(submit(mod, loaded, "Undo"), "notice")[0]
    assert "Only a pending server" in submit(mod, loaded, "Reject instead", reason="No").text_content()
    assert site.status(server) == "listed"


def test_undoing_a_restore_remembers_the_reason_and_the_way_back(site):
    server = server_that_is(site, "rejected")
    site.rule("suspend", server, "Spam")
    for verb, reason in (
        ("restore", "Too new"),
        ("undo", "Spam"),
        ("restore", "Too new"),
        ("reopen", None),
        ("undo", "Too new"),
    ):
        site.rule(verb, server)
        assert site.json("/status/a.test.json").get("reason") == reason
    assert site.status(server) == "rejected"


def test_undoing_a_suspension_brings_back_its_reports_and_its_flag(site, mod):
    server = server_that_is(site, "listed")
    site.rule("suspend", server, "Spam")  # closes a report for good
    site.rule("restore", server)
    site.wait(minutes=1)
    site.nudge(site.reader("a.test", shares_url="https://new.a.test").share("alice"))
    site.client.post("/report/server/a.test", data={"category": "abuse", "details": "Threats"})
    site.client.post("/report/person/alice@a.test", data={"category": "privacy", "details": "Not me"})
    submit(mod, own_page(mod), "Suspend", reason="A slip")
    assert "No open reports" in words(mod.get("/admin/reports"))

    submit(mod, own_page(mod), "Undo")

    reports = page(mod, "/admin/reports")
    assert len(reports.xpath("//button[normalize-space()='Dismiss']")) == 2
    assert "Threats" in reports.text_content() and "Not me" in reports.text_content()
    assert "Its sharesUrl changed" in words(mod.get("/admin?view=flagged"))
