import json
from datetime import datetime, timedelta

import pytest

from app.directory.webhook import send_notifications
from app.moderation.actions import CollisionError
from tests.directory.inspection import article, during_next_read, flag_of, health, read_after
from tests.maintenance.populated import rows
from tests.web.sample_site import words


def test_a_rejection_holds_until_requested_at_changes(site, reader):
    site.nudge(reader)
    site.rule("reject", reader, "Nobody shares yet")
    reader.profile["name"] = "Better"
    assert "requestedAt" in site.nudge(reader.publish()).json["reason"]
    reader.record["requestedAt"] = "2026-10-13T00:00:00.000Z"
    assert site.nudge(reader.publish()).status_code == 202
    assert "reason" not in site.json(f"/status/{reader.name}.json")


def test_a_blocked_domain_is_not_even_read(site, web, reader):
    site.restrict("block", "one.test")
    assert (site.nudge(reader).json["error"], web.requests) == ("blocked", [])


def test_nobody_can_claim_anothers_shares_url(site, web, listed):
    thief = site.reader("thief.test")
    thief.record["sharesUrl"] = listed.shares_url
    reason = site.nudge(thief.publish()).json["reason"]
    assert 'server.json: "server"' in reason
    assert 'shares.json: "server"' in reason


@pytest.mark.parametrize("document", ["record", "profile", "roster"])
def test_a_document_may_redirect_only_within_its_host(site, web, document):
    reader = site.reader()
    url, content = getattr(reader, f"{document}_url"), getattr(reader, document)
    host = url.split("/")[2]
    away = web.serve(f"https://www.{host}/moved", content)
    web.serve(url, status=301, Location=away)
    assert (site.nudge(reader).status_code, web.requests_for(away)) == (422, [])
    web.serve(url, status=302, Location=web.serve(f"https://{host}/moved", content))
    assert site.nudge(reader).status_code == 202


@pytest.mark.parametrize(("document", "limit"), [("profile", 256 << 10), ("roster", 16 << 20)])
def test_size_limits(site, web, reader, document, limit):
    for size, status in ((limit + 1, 422), (limit, 202)):
        web.serve(getattr(reader, f"{document}_url"), json.dumps(getattr(reader, document)).ljust(size))
        assert site.nudge(reader).status_code == status


def test_a_nudge_shows_at_once_reads_no_feed_and_does_not_postpone_the_crawl(site, web, listed):
    site.wait(hours=23)
    listed.profile["name"] = "Renamed"
    web.requests.clear()
    site.nudge(listed.publish())
    assert site.json(f"/servers/{listed.name}.json")["name"] == "Renamed"
    assert (web.requests_for(listed.feed_url("alice")), read_after(site, minutes=59)) == ([], [])
    assert listed.feed_url("alice") in read_after(site, minutes=1)


def test_a_changed_roster_makes_the_server_due_half_an_hour_after_its_last_crawl(site, listed):
    due = site.now + timedelta(minutes=30)
    site.wait(minutes=10)
    listed.roster["updatedAt"] = "2026-10-13T00:00:00.000Z"
    assert datetime.fromisoformat(site.nudge(listed.publish()).json["nextCrawlAt"]) == due
    assert "will be read in 20 minutes" in words(site.client.get(f"/status/{listed.name}.html"))
    assert read_after(site, minutes=19) == []
    assert listed.feed_url("alice") in read_after(site, minutes=1)
    site.nudge(listed)
    assert read_after(site, hours=23) == []
    assert datetime.fromisoformat(site.nudge(listed.share("bob")).json["nextCrawlAt"]) == site.now
    assert site.handles() == ["alice", "bob"]


def test_a_change_during_a_crawl_gets_another(site, web, listed):
    during_next_read(web, listed.feed_url("alice"), lambda: site.nudge(listed.share("bob")))
    read_after(site, days=1)
    assert listed.feed_url("alice") in read_after(site, minutes=30)
    assert read_after(site, hours=23) == []


@pytest.mark.parametrize("verb", ["approve", "reject"])
def test_leaving_erases_the_profile(site, reader, verb):
    reader.profile |= {"name": "Lakeside", "operator": "Greta", "links": [{"url": "https://greta.test/"}]}
    site.nudge(reader.publish())
    site.rule(verb, reader, "No")
    reader.record["listed"] = False
    site.nudge(reader.publish())
    stored = str(rows(site.hub.db)).lower()
    assert (reader.name in stored, "lakeside" in stored, "greta" in stored) == (True, False, False)


def test_a_server_dead_for_ninety_days_is_delisted_until_its_next_nudge(site, listed):
    listed.go_down()
    for days in (83, 1, 1, 1, 1, 1, 1):
        read_after(site, days=days)
    assert site.status(listed) == "listed"
    read_after(site, days=1)
    assert (site.status(listed), read_after(site, days=2)) == ("delisted", [])
    assert (
        site.nudge(site.reader(listed.name, shares_url="https://elsewhere.test")).json["status"] == "listed"
    )
    assert ("retired" in flag_of(site, listed), "elsewhere.test" in flag_of(site, listed)) == (True, True)


@pytest.mark.parametrize(("says_goodbye", "status"), [(False, "listed"), (True, "pending")])
def test_a_moderator_can_retire_only_a_failing_server(site, web, listed, says_goodbye, status):
    with pytest.raises(CollisionError, match="Only a failing server"):
        site.rule("retire", listed)
    listed.go_down()
    read_after(site, days=1)
    site.rule("retire", listed)
    assert (site.status(listed), site.handles()) == ("delisted", [])
    if says_goodbye:
        web.serve(listed.record_url, listed.record | {"listed": False})
        site.nudge(listed)
    assert site.nudge(listed.publish()).json["status"] == status


def test_a_failed_nudge_changes_nothing(site, listed):
    site.wait(hours=23)
    listed.profile["name"], listed.roster["users"] = "New name", []
    assert site.nudge(listed.publish()).status_code == 422
    site.wait(days=3)
    assert site.nudge(listed).status_code == 422
    server = site.json(f"/servers/{listed.name}.json")
    assert (server["name"], server["health"], server["peopleCount"]) == ("Reader", "ok", 1)


def test_a_suspension_during_a_nudge_stands(site, web, listed):
    during_next_read(web, listed.roster_url, lambda: site.rule("suspend", listed, "Spam"))
    assert (site.nudge(listed).json["status"], site.handles()) == ("suspended", [])


def test_leaving_is_noticed_by_the_crawl_and_ends_the_reading(site, listed):
    listed.record["listed"] = False
    listed.publish()
    assert read_after(site, days=1) == [listed.record_url]
    assert (site.status(listed), site.handles(), article(site)) == ("delisted", [], None)
    assert read_after(site, days=1) == []


@pytest.mark.parametrize(("days_away", "status"), [(1, "listed"), (7, "listed"), (8, "delisted")])
def test_a_missing_record_is_looked_for_daily_for_a_week(site, web, listed, days_away, status):
    web.serve(listed.record_url, status=404)
    read_after(site, days=1)
    assert (site.status(listed), article(site)) == ("delisted", None)
    for _ in range(days_away - 1):
        assert read_after(site, hours=23) == []
        assert read_after(site, hours=1) == [listed.record_url]
    listed.publish()
    read_after(site, days=1)
    assert (site.status(listed), bool(article(site))) == (status, status == "listed")
    assert site.nudge(listed).json["status"] == ("listed" if status == "listed" else "pending")


def test_a_record_that_returns_with_another_shares_url_applies_anew(site, web, listed):
    web.serve(listed.record_url, status=410)
    site.nudge(listed)
    site.reader(listed.name, shares_url="https://elsewhere.test")
    read_after(site, days=1)
    assert site.status(listed) == "delisted"
    assert site.nudge(listed).status_code == 202


def vanish_and_return(site, reader):
    site.web.serve(reader.record_url, status=404)
    assert site.nudge(reader).json["status"] == "delisted"
    assert site.nudge(reader.publish()).json["status"] == "listed"


def test_a_changed_shares_url_is_flagged_and_a_404_does_not_shed_the_flag(site, listed):
    vanish_and_return(site, listed)
    assert flag_of(site, listed) is None
    moved = site.reader(listed.name, shares_url="https://elsewhere.test")
    site.nudge(moved)
    assert "https://elsewhere.test" in flag_of(site, moved)
    vanish_and_return(site, moved)
    assert "https://elsewhere.test" in flag_of(site, moved)


@pytest.mark.parametrize("come_back", [vanish_and_return, lambda site, reader: site.nudge(reader.publish())])
def test_a_return_after_thirty_days_is_flagged(site, listed, come_back):
    listed.go_down()
    read_after(site, days=31)
    come_back(site, listed)
    assert "30 days" in flag_of(site, listed)
    assert (health(site, listed), site.handles()) == ("ok", ["alice"])


def test_a_notice_is_sent_until_the_webhook_takes_it(make_site, web):
    hook = web.serve("https://chat.test/hook", status=500)
    site = make_site(WEBHOOK_URL=hook)
    reader = site.reader()
    for status, minutes, calls in ((500, 0, 1), (204, 1, 1), (204, 10, 2), (204, 60, 2)):
        site.nudge(reader)
        web.serve(hook, status=status)
        site.wait(minutes=minutes)
        send_notifications(site.hub)
        assert len(web.requests_for(hook)) == calls
    assert json.loads(web.requests_for(hook)[1].body)["notices"] == [
        f"{reader.name} has applied to be listed."
    ]
