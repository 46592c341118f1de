"""What a server's documents can cost, from a stranger's application to a listed server's 10,000 people."""

import json
import tracemalloc

import pytest
from sqlalchemy import func, select

from app import limits
from app.demo.reader_server import Shared
from app.directory import dirty, people_sync
from app.directory.registration import nudge, store
from app.directory.registration.check import check_server
from app.models.directory import Person, Share
from app.protocol import fields
from app.protocol.documents import read_roster
from app.protocol.fields import DocumentError, has_more_values
from tests.directory.inspection import article, read_after
from tests.maintenance.populated import rows
from tests.web.sample_site import words


def roster_of(feeds):
    return b'{"version":1,"server":"a.test","users":{"a":{"feeds":[%s0]}}}' % feeds


def crowd(server, count, **entry):
    server.roster["users"] = {f"p{n}": {"displayName": f"P{n}"} | entry for n in range(count)}
    return server.publish()


def count(site, model):
    with site.hub.db.read() as session:
        return session.scalar(select(func.count()).select_from(model))


def test_junk_is_refused_before_it_is_unpacked(monkeypatch):
    monkeypatch.setattr(fields, "MAX_VALUES", 1000)
    body = roster_of(b"[[[[]]]]," * 100_000)
    tracemalloc.start()
    with pytest.raises(DocumentError, match="far more values"):
        read_roster(body, "a.test", "https://a.test")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * len(body)


def test_what_is_inside_strings_is_no_value():
    assert not has_more_values(json.dumps(['[{,\\"' * 500, 1]), 10)
    assert has_more_values(json.dumps([[]] * 4), 10)


def test_endless_faults_end_the_reading(monkeypatch):
    monkeypatch.setattr(fields, "MAX_FAULTS", 1000)
    with pytest.raises(DocumentError, match=r"more than 1,000 entries are faulty.*feeds\[0\]"):
        read_roster(roster_of(b"0," * 2000), "a.test", "https://a.test")


def test_one_large_roster_is_in_memory_at_a_time(site, monkeypatch):
    monkeypatch.setattr(limits.LARGE_ROSTERS, "timeout", 0.01)
    large, small = site.reader("large.test"), site.reader("small.test")
    large.roster["padding"] = "x" * 600_000
    with limits.LARGE_ROSTERS.slot():
        assert (site.nudge(large.publish()).status_code, site.nudge(small).status_code) == (429, 202)
    large.roster["version"] = 2
    assert [site.nudge(large.publish()).status_code for _ in range(2)] == [422, 422]
    large.roster["version"] = 1
    assert site.client.get(f"/register/check?server={large.publish().name}").status_code == 200
    site.admit(large)
    assert site.nudge(large).status_code == 200


def test_an_application_is_stored_as_a_sample_and_read_whole_once_approved(site):
    server, moderator = (
        crowd(site.reader(), 120, displayName="\ufdfa" * 80, bio="\ufdfa" * 500),
        site.signed_in(moderator=True),
    )
    site.nudge(server)
    assert len(str(rows(site.hub.db)).encode()) < 220_000
    assert all(
        "120 people" in words(moderator.get(path)) for path in ("/admin", f"/admin/servers/{server.name}")
    )
    site.rule("approve", server)
    site.crawl()
    assert len(site.handles()) == 120


def test_a_large_server_whose_record_returns_is_read_whole(site, web):
    server = crowd(site.reader(), 250)
    site.admit(server)
    web.serve(server.record_url, status=404)
    read_after(site, days=1)
    server.publish()
    read_after(site, days=1)
    assert len(site.handles()) == 250


def test_one_domain_has_only_so_many_applications(site, monkeypatch):
    monkeypatch.setattr(nudge, "MAX_PENDING_PER_DOMAIN", 2)
    servers = [site.reader(f"s{n}.flood.test") for n in range(3)]
    answers = [site.nudge(server) for server in (*servers, servers[0], site.reader("other.test"))]
    assert [answer.status_code for answer in answers] == [202, 202, 429, 202, 202]
    assert "under flood.test" in answers[2].json["reason"]
    assert "under flood.test" in words(site.client.get(f"/register/check?server={servers[2].name}"))
    site.rule("reject", servers[0], "No")
    assert site.nudge(servers[2]).status_code == 202


def test_a_strangers_nudge_that_finds_nothing_new_outdates_no_cache(site):
    server = site.reader().share("alice", Shared("https://news.test/1"))
    site.admit(server)
    with site.recording() as sent:
        site.nudge(server)
    assert [sql for sql, _ in sent if sql.startswith("UPDATE hub_state")] == []


def test_a_roster_is_written_in_parts_and_shown_all_at_once(site, monkeypatch):
    monkeypatch.setattr(store, "_BYTES_PER_WRITE", 500)
    server = site.reader().share("old", Shared("https://news.test/1"))
    site.admit(server)
    insert, seen = store._insert_unpublished, []

    def watched(*arguments):
        insert(*arguments)
        site.restrict("person", f"nobody{len(seen)}@{server.name}")  # which works out again who is visible
        seen.append(site.handles())

    monkeypatch.setattr(store, "_insert_unpublished", watched)
    crowd(server, 30)
    site.crawl(force=True)
    assert (len(seen) > 3, set(map(tuple, seen))) == (True, {("old",)})
    assert (len(site.handles()), count(site, Person), article(site, "https://news.test/1")) == (30, 30, None)


@pytest.mark.parametrize("what_goes", ["feed", "server"])
def test_many_shares_are_erased_in_parts(site, monkeypatch, what_goes):
    for module in (store, dirty):
        monkeypatch.setattr(module, "SHARES_PER_WRITE", 10)
    monkeypatch.setattr(store, "_SHARE_BYTES_AT_ONCE", 0)
    server = site.reader().share("alice", *(Shared(f"https://news.test/{n}") for n in range(35)))
    site.admit(server)
    server.person("alice")["feeds"].clear()
    server.record["listed"] = what_goes == "feed"
    with site.recording() as sent:
        site.nudge(server.publish())
    assert sum(sql.startswith("DELETE FROM shares") for sql, _ in sent) >= 4
    assert (count(site, Share), count(site, Person), rows(site.hub.db)["articles"]) == (
        0,
        what_goes == "feed",
        [],
    )


def test_someone_who_returns_while_being_erased_gets_all_their_shares_back(site, monkeypatch):
    monkeypatch.setattr(dirty, "SHARES_PER_WRITE", 10)
    server = site.reader().share("alice", *(Shared(f"https://news.test/{n}") for n in range(35)))
    site.admit(server)
    with site.hub.db.write() as session:
        people_sync._remove_people(session, [1], any_shares=True)
        dirty.queue_people_articles(session)
    site.nudge(server)
    site.crawl(force=True)
    assert (site.handles(), count(site, Share)) == (["alice"], 35)


def test_a_check_keeps_only_the_items_that_are_shown(site):
    server = site.reader().share("alice", *(Shared(f"https://news.test/{n}") for n in range(35)))
    [sample] = check_server(site.hub, server.name).samples
    assert (sample.verdict, len(sample.parsed.items), sample.parsed.undated) == ("35 shares", 5, ())
