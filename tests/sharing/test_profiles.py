import pytest

from app.accounts.users import remove_user
from tests.harness import MODERATOR
from tests.sharing.sharer import HOST, Sharer, article

TIDES = "https://news.test/tides"


@pytest.fixture
def reviewed(make_site):
    return make_site(BASE_URL=f"https://{HOST}")


def decide(mod, verb, handle="ada", revision=1, **fields):
    return mod.post(
        f"/admin/profiles/{handle}", verb=verb, revision=revision, follow_redirects=True, **fields
    )


@pytest.mark.parametrize("handle", ["Ada", "a b", "shares", "", "a" * 65, "ada\n", "é"])
def test_a_handle_follows_the_protocol(home, handle):
    assert Sharer(home, "ada").set_profile(handle=handle).status_code == 400


def test_a_handle_that_was_public_is_never_given_to_another(home):
    ada, bob = Sharer(home, "ada").join(), Sharer(home, "bob")
    assert bob.set_profile(handle="ada").json["error"] == "conflict"
    ada.share(TIDES)
    ada.join(handle="lovelace")
    assert (home.handles(), article(home, TIDES)["shares"][0]["handle"]) == (["lovelace"], "lovelace")
    assert bob.set_profile(handle="ada").status_code == 409
    ada.call("DELETE", "profile")
    ada.join()
    remove_user(home.hub, ada.user.name, MODERATOR)
    assert {bob.set_profile(handle=each).status_code for each in ("ada", "lovelace")} == {409}


def test_a_profile_waits_in_the_queue_and_is_private_until_approved(reviewed):
    ada, mod = Sharer(reviewed, "ada").join(bio="Seas"), reviewed.signed_in("mo", True)
    ada.share(TIDES, title="Tides", remark="Worth it")
    assert (ada.profile()["status"], reviewed.handles(), article(reviewed, TIDES)) == ("pending", [], None)
    assert reviewed.client.get("/shares/ada/saved.xml").status_code == 404
    assert all(words in mod.get("/admin").text for words in ("Seas", "Tides", "Worth it"))

    assert "Give a reason" in decide(mod, "reject").text
    decide(mod, "reject", reason="Say who you are.")
    assert (ada.profile()["status"], ada.profile()["reason"]) == ("rejected", "Say who you are.")
    assert ada.join(bio="An oceanographer").profile()["status"] == "pending"
    assert "has changed since" in decide(mod, "approve").text
    decide(mod, "approve", revision=3)
    assert (reviewed.handles(), article(reviewed, TIDES)["shares"][0]["remark"]) == (["ada"], "Worth it")
    assert f"ada@{HOST}" in mod.get("/admin/log").text
    assert Sharer(reviewed, "jo", moderator=True).join().profile()["status"] == "listed"


def test_a_handle_that_was_never_public_is_free_again(reviewed):
    Sharer(reviewed, "ada").join().call("DELETE", "profile")
    assert Sharer(reviewed, "bob").set_profile(handle="ada").status_code == 200


def test_a_report_suspends_one_profile_and_no_new_handle_lifts_that(home):
    ada, mod = Sharer(home, "ada").join(), home.signed_in("mo", True)
    Sharer(home, "bob").join()
    ada.share(TIDES)
    home.client.post(f"/report/person/ada@{HOST}", data={"category": "spam"})
    assert "Suspend the profile" in mod.get("/admin/reports").text
    mod.post("/admin/reports/1", resolution="suspend", reason="Spam.")
    assert (home.handles(), article(home, TIDES), ada.send(TIDES).status_code) == (["bob"], None, 403)
    decide(mod, "restore")
    assert article(home, TIDES)
    decide(mod, "suspend", reason="Again.")
    ada.call("DELETE", "profile")
    assert (ada.join(handle="eve").profile()["status"], home.handles()) == ("suspended", ["bob"])


def test_a_hidden_person_cannot_come_back_under_another_handle(home):
    ada = Sharer(home, "ada").join()
    home.restrict("person", f"ada@{HOST}")
    assert (
        home.client.get("/shares/ada/saved.xml").status_code,
        home.json("/shares/shares.json")["users"],
    ) == (404, {})
    assert (ada.join(handle="eve").profile()["status"], home.handles()) == ("pending", [])


def test_the_hubs_own_server_cannot_be_suspended_or_crawled(home):
    Sharer(home, "ada").join()
    mod = home.signed_in("mo", True)
    answer = mod.post("/admin/decide", verb="suspend", server=f"{HOST}:0", reason="x", follow_redirects=True)
    assert "is this hub itself" in answer.text
    assert mod.get(f"/admin/servers/{HOST}", follow_redirects=True).status_code == 200
    assert home.handles() == ["ada"]


def test_the_hubs_feeds_leave_out_what_is_hidden(home):
    ada = Sharer(home, "ada").join()
    key = ada.share(TIDES, title="Tides", remark="Rude", topics=["Slur", "Sea"])["articleKey"]
    ada.share("https://spam.test/a", title="Offer")
    for kind, target in (("remark", f"ada@{HOST}/{key}"), ("topic", "Slur"), ("publisher", "spam.test")):
        home.restrict(kind, target)
    published = home.client.get("/shares/ada/saved.xml").text + home.client.get("/shares/shares.json").text
    assert [word for word in ("Tides", "Sea", "Rude", "Slur", "Offer") if word in published] == [
        "Tides",
        "Sea",
    ]
    assert home.client.get("/shares/ada/tag-slur.xml").status_code == 404
