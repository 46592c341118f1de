from dataclasses import replace
from types import SimpleNamespace

import pytest

from app.maintenance.backups import back_up
from app.sharing.own_server import follow_settings, sync_dirty_profiles
from tests.sharing.sharer import HOST, Sharer, article

TIDES = "https://news.test/tides"
DOCUMENTS = ("/.well-known/rssnetwork.json", "/server.json", "/shares/shares.json")


def restart(site, monkeypatch, **settings):
    monkeypatch.setattr(site.hub, "settings", replace(site.hub.settings, **settings))
    follow_settings(site.hub)
    sync_dirty_profiles(site.hub)


def statuses(site):
    return {site.client.get(path).status_code for path in (*DOCUMENTS, "/shares/ada/saved.xml")}


def test_another_hub_lists_the_same_people_and_shares(home, make_site, web):
    assert statuses(home) == {404}
    ada = Sharer(home, "ada").join(displayName="Ada <b>", bio="Seas\nand skies", website="ada.test")
    ada.share(TIDES, title="Tides & <time>", remark="The <b>second</b> chart ]]>", topics=["Océans"])
    feeds = home.json(DOCUMENTS[2])["users"]["ada"]["feeds"]
    for path in (*DOCUMENTS, *(feed["xml"].removeprefix(f"https://{HOST}") for feed in feeds)):
        body = home.client.get(path).data
        assert b"login-ada" not in body
        web.serve(f"https://{HOST}{path}", body)
    other = make_site()
    assert other.nudge(HOST).json.get("warnings") is None
    other.rule("approve", SimpleNamespace(name=HOST))
    other.crawl()
    assert other.json("/people.json")["people"] == home.json("/people.json")["people"]
    assert article(other, TIDES) == article(home, TIDES)
    assert article(other, TIDES)["title"] == "Tides & <time>"


def test_the_roster_changes_only_with_its_content(home):
    ada = Sharer(home, "ada").join()
    tag = home.client.get(DOCUMENTS[2]).headers["ETag"]
    ada.share(TIDES)
    assert home.client.get(DOCUMENTS[2], headers={"If-None-Match": tag}).status_code == 304
    ada.share(TIDES, topics=["Sea"])
    assert len(home.json(DOCUMENTS[2], headers={"If-None-Match": tag})["users"]["ada"]["feeds"]) == 2
    assert len(home.json(f"/servers/{HOST}.json")["people"][0]["feeds"]) == 2


def test_it_never_fetches_itself(home, web):
    assert home.nudge(HOST).json["error"] == "invalid_server"
    Sharer(home, "ada").join().share(TIDES, title="Tides")
    assert home.nudge(HOST).json["status"] == "listed"
    assert home.preview(f"https://{HOST}/shares/ada/saved.xml")["items"][0]["title"] == "Tides"
    assert home.preview(f"https://{HOST}/shares/nobody/saved.xml")["error"] == "not_found"
    home.client.get("/register/check", query_string={"server": HOST})
    home.wait(days=100)
    home.crawl(force=True)
    assert (web.requests, home.handles()) == ([], ["ada"])


def test_a_server_that_has_the_name_keeps_it(home, monkeypatch):
    restart(home, monkeypatch, sharing="off")
    home.admit(home.reader(HOST).share("eve"))
    restart(home, monkeypatch, sharing="open")
    refusal = Sharer(home, "ada").set_profile()
    assert (refusal.status_code, "registered under its name" in refusal.json["reason"]) == (403, True)
    assert home.handles() == ["eve"]
    assert "registered under its name" in home.signed_in("mo", True).get("/admin/health").text


def test_switching_off_keeps_profiles_and_shows_none(home, monkeypatch):
    ada, bob = Sharer(home, "ada").join(), Sharer(home, "bob")
    ada.share(TIDES)
    bob.follow(f"ada@{HOST}")
    restart(home, monkeypatch, sharing="off")
    assert (statuses(home), home.handles(), article(home, TIDES), bob.items()) == ({404}, [], None, [])
    assert (home.json("/servers.json")["servers"], bob.set_profile().status_code) == ([], 403)
    assert len(ada.shares()) == 1
    restart(home, monkeypatch, sharing="open")
    assert (statuses(home), home.handles(), len(bob.items())) == ({200}, ["ada"], 1)


def test_a_hub_with_no_name_shares_alone_and_keeps_everything_when_it_gets_one(make_site, monkeypatch):
    site = make_site(SHARING="open")
    ada, eve, bob, cy = (Sharer(site, handle) for handle in ("ada", "eve", "bob", "cy"))
    ada.join().share(TIDES, remark="Rude")
    eve.join()
    site.restrict("person", "eve@127.0.0.1")
    site.restrict("remark", f"ada@127.0.0.1/{article(site, TIDES)['articleKey']}")
    bob.follow("ada@127.0.0.1")
    cy.follow(address := site.json("/people.json")["people"][0]["feeds"][0]["xml"])
    assert (len(bob.items()), len(cy.items()), site.client.get(DOCUMENTS[0]).status_code) == (1, 1, 404)
    assert site.client.get("/people/127.0.0.1/ada").status_code == 200
    assert cy.call("DELETE", "web-feeds", query_string={"feed": address}).status_code == 200

    restart(site, monkeypatch, base_url=f"https://{HOST}")
    [person] = site.json("/people.json")["people"]
    assert (person["server"], person["feeds"][0]["xml"]) == (HOST, f"https://{HOST}/shares/ada/saved.xml")
    assert (len(bob.items()), "remark" in article(site, TIDES)["shares"][0]) == (1, False)


@pytest.mark.sqlite_only
def test_a_restore_keeps_out_what_was_erased_since(home, tmp_path):
    home.wait(hours=-0.5)  # the command runs on the real clock
    ada, bob, cy = (Sharer(home, handle).join() for handle in ("ada", "bob", "cy"))
    for name in ("kept", "removed"):
        ada.share(f"https://news.test/{name}", remark="Hasty")
    bob.share("https://news.test/bob")
    back_up(home.hub.db, first := tmp_path / "first.sqlite")
    home.wait(seconds=5)
    ada.unshare("https://news.test/removed")
    ada.share("https://news.test/kept", remark="Considered")
    ada.share("https://news.test/later")
    bob.call("DELETE", "profile")
    cy.set_profile(handle="cyril")
    Sharer(home, "dee").join()
    back_up(home.hub.db, second := tmp_path / "second.sqlite")

    assert home.run("restore", first).returncode == 0
    home.hub.db.commits += 1  # so that the page cache looks again now
    assert (home.handles(), [each["remark"] for each in ada.shares()]) == (["ada", "cyril"], ["Considered"])
    assert [bool(article(home, f"https://news.test/{each}")) for each in ("kept", "removed", "bob")] == [
        True,
        False,
        False,
    ]
    assert bob.set_profile(handle="dee").status_code == 409

    assert home.run("restore", second).returncode == 0
    assert len(ada.shares()) == 2  # what only the first restore took away comes back
