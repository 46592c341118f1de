"""Signed-in visitors share the cached public pages, and never anything of each other's."""

import re

import pytest

from tests.web.sample_site import page, public_paths, small_network, submit

_FRESH_EACH_TIME = re.compile(r'(name="(?:csrf_token|nonce)" value=")[^"]+')


@pytest.fixture
def network(site):
    return small_network(site)


def test_a_shared_page_is_what_the_visitor_would_get_without_sharing(site, network, monkeypatch):
    mo = site.signed_in("mo", moderator=True)
    mo.post(f"/reading/people/{network.one.name}/alice/follow", follow_redirects=True)

    def pages():
        return {path: _FRESH_EACH_TIME.sub(r"\1", mo.get(path).text) for path in public_paths(network)}

    shared = pages()
    monkeypatch.setattr("app.web.cache.PublicCache._outline", lambda *_: None)
    assert shared == pages()
    assert "Unfollow" in shared["/"] and "Moderate" in shared["/topics/the-sea"]
    assert not any("<!--slot" in text for text in shared.values())


def test_nothing_of_one_account_reaches_another_or_a_stranger(site, network):
    mo, ada = site.signed_in("mo", moderator=True), site.signed_in("ada")
    mo.post(f"/reading/people/{network.one.name}/alice/follow")  # its notice is still to be shown
    for path in public_paths(network):
        own = mo.get(path)
        secrets = [*re.findall(r'name="(?:csrf_token|nonce)" value="([^"]+)', own.text), "You follow"]
        for other in (ada, site.client):
            text = other.get(path).text
            assert not [each for each in (*secrets, "Unfollow", ">Console<", ">Moderate<") if each in text], (
                path
            )
        if "Sign out" in own.text:
            assert own.headers["Cache-Control"] == "private, no-store"
            assert "Sign out" in ada.get(path).text and "Sign out" not in site.client.get(path).text


def test_each_visitors_form_on_a_shared_page_acts_for_them(site, network):
    ada, bo = site.signed_in("ada"), site.signed_in("bo")
    pages = page(ada, "/people"), page(bo, "/people")
    submit(ada, pages[0], "Follow Alice")
    submit(bo, pages[1], "Follow Carol")
    for visitor, handle in ((ada, "alice"), (bo, "carol")):
        actions = page(visitor, "/people").xpath("//form/@action")
        assert [action.split("/")[-2] for action in actions if action.endswith("/unfollow")] == [handle]


def test_the_public_part_is_built_once_for_everyone(site, network):
    ada, bo = site.signed_in("ada"), site.signed_in("bo")
    for visitor in (ada, bo):
        page(visitor, "/reading")
    page(ada, "/trending")
    with site.recording() as queries:
        assert "Why the tide is late" in bo.get("/trending").text
        assert "Why the tide is late" in site.client.get("/trending").text
    assert not any("articles" in sql for sql, _ in queries)


def test_a_moderators_decision_and_a_sign_out_show_at_once(site, network):
    ada = site.signed_in("ada")
    assert "Carol" in ada.get("/people").text
    site.rule("suspend", network.two, "Spam")
    assert "Carol" not in ada.get("/people").text
    stolen = site.app.test_client()
    stolen.set_cookie("rssnetwork", ada.client.get_cookie("rssnetwork").value)
    ada.post("/logout")
    assert "Sign out" not in stolen.get("/people").text


def test_a_missing_page_is_still_the_visitors_own(site, network):
    missing = site.signed_in("ada").get("/people/nowhere.test/nobody")
    assert (missing.status_code, "Sign out" in missing.text) == (404, True)


def test_a_page_that_is_named_like_a_document_does_not_wait_for_itself(site, monkeypatch):
    monkeypatch.setattr("app.web.cache.BUILDS_BY_KEY.timeout", 0)
    ada = site.signed_in("ada")
    for path in ("/people/nowhere.test/nobody.json", "/publishers/x.opml", "/articles/x.opml"):
        assert ada.get(path).status_code == 404


def test_someone_who_follows_one_feed_of_a_person_can_follow_the_rest(site):
    server = site.reader().share("alice")
    server.write_feed("alice", basename="tag-sea", title="Sea")
    site.admit(server.publish())
    ada, path = site.signed_in("ada"), f"/people/{server.name}/alice"
    shown = submit(ada, page(ada, path), "Follow Sea")
    assert shown.xpath("//header//form[contains(@action, '/reading/')]/@action") == [f"/reading{path}/follow"]
    ada.post(f"/reading{path}/follow", follow_redirects=True)
    assert len(page(ada, path).xpath("//button[starts-with(., 'Unfollow')]")) == 3


def test_a_strangers_text_cannot_make_a_slot(site):
    server = site.reader()
    server.person("eve").update(displayName="<!--slot 0-->", bio="<!--slot 99-->")
    site.admit(server.publish())
    assert site.signed_in("ada").get("/people").text.count("Sign out") == 1
