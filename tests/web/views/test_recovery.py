"""After a break-in, a new password ends whatever the intruder made."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.accounts.users import remove_user, set_disabled, set_moderator, set_password, sign_in
from tests.harness import MODERATOR, PASSWORD, Visitor
from tests.maintenance.populated import rows
from tests.web.oauth.app import VERIFIER, App, sign_in_again
from tests.web.sample_site import filled_in, page, submit, texts

NEW_PASSWORD = "seven herons wading"


def reset_link(moderator, name, verb="reset"):
    shown = moderator.post("/admin/accounts", verb=verb, name=name, follow_redirects=True)
    return re.search(r"/reset/[\w-]+", shown.text)[0]


class WaysIn:
    """One of each, made from a moderator's browser."""

    def __init__(self, site, name):
        self.site, self.browser, self.app = site, site.signed_in(name, moderator=True), App(site)
        shown = self.browser.post("/account/tokens", name="Script", follow_redirects=True)
        self.token = re.search(r"rsn_[\w-]+", shown.text)[0]
        shown = self.browser.post("/reading/addresses", follow_redirects=True)
        self.feed = re.search(r"/feeds/[\w-]+\.rss", shown.text)[0]
        self.tokens, self.code = self.app.connect(self.browser), self.app.code(self.browser)
        self.app.refresh(self.tokens)  # so that the first is in its grace
        self.link = reset_link(self.browser, f"friend-of-{name}", "create")

    def working(self):
        client = self.site.client

        def call(token):
            ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
            return client.post("/me/mcp", json=ping, headers={"Authorization": f"Bearer {token}"})

        def exchange(grant_type, **fields):
            return client.post(
                "/oauth/token", data={"grant_type": grant_type, "client_id": self.app.id, **fields}
            )

        answers = {
            "session": self.browser.get("/account"),
            "token": call(self.token),
            "feed": client.get(self.feed),
            "access": call(self.tokens["access_token"]),
            "refresh": exchange("refresh_token", refresh_token=self.tokens["refresh_token"]),
            "code": exchange("authorization_code", code=self.code, code_verifier=VERIFIER),
            "link": client.get(self.link),
        }
        return {kind for kind, answer in answers.items() if answer.status_code == 200}


@pytest.mark.parametrize("how", ["link", "command", "account page"])
def test_a_new_password_ends_every_way_into_that_account(site, how):
    ada, bo = WaysIn(site, "ada"), WaysIn(site, "bo")
    if how == "command":
        told = site.run("users", "password", "ada", stdin=NEW_PASSWORD).stdout
    else:
        owner = Visitor(site.app.test_client()) if how == "link" else sign_in_again(site, "ada")
        path, button = (reset_link(bo.browser, "ada"), "Set") if how == "link" else ("/account", "Change the")
        [told] = texts(
            submit(owner, page(owner, path), button, current=PASSWORD, password=NEW_PASSWORD), "message"
        )
        assert owner.get("/account").status_code == 200
    assert "1 API token, 1 connected app, 1 secret feed address and 1 reset link for another account" in told
    assert (ada.working(), len(bo.working())) == (set(), 7)


def test_unticking_the_box_keeps_what_the_account_lists_and_offers_to_revoke_it(site):
    ada, owner = WaysIn(site, "ada"), sign_in_again(site, "ada")
    refused = submit(owner, page(owner, "/account"), "Change the", current="wrong", revoke="")
    after = submit(owner, refused, "Change the", current=PASSWORD, password=NEW_PASSWORD)
    assert "will go on working" in texts(after, "notice")[0]
    assert ada.working() == {"token", "feed", "access", "refresh", "link"}
    assert "revoke" in filled_in(submit(owner, after, "Revoke now"), "Change the")[1]
    assert ada.working() == set()


@pytest.mark.parametrize("how", ["demoted", "disabled", "removed", "steps down"])
def test_a_moderators_links_end_with_their_rights_unless_they_hand_over(site, how):
    ada = site.signed_in("ada", moderator=True)
    link = reset_link(ada, "jo", "create")
    {
        "demoted": lambda: set_moderator(site.hub, "ada", False, MODERATOR),
        "disabled": lambda: set_disabled(site.hub, "ada", True, MODERATOR),
        "removed": lambda: remove_user(site.hub, "ada", MODERATOR),
        "steps down": lambda: ada.post("/admin/accounts", verb="demote", name="ada", confirmed="yes"),
    }[how]()
    assert ada.get("/admin").status_code != 200
    assert site.client.get(link).status_code == (200 if how == "steps down" else 404)


@pytest.mark.parametrize(
    ("path", "button", "typed"),
    [
        ("/account", "Make a token", {"name": "Late"}),
        ("/account", "Change the password", {"current": PASSWORD, "password": "the intruder's own"}),
        ("/account", "Delete my account", {"current": PASSWORD}),
        ("/reading/addresses", "Make the address", {}),
        (None, "Connect", {}),
        ("/admin/accounts", "Reset link: bo", {}),
        ("/admin/accounts", "Add", {"name": "jo"}),
    ],
)
def test_a_request_that_a_reset_overtakes_stores_nothing(site, monkeypatch, path, button, typed):
    intruder, write, after_reset = site.signed_in("ada", moderator=True), site.hub.db.write, {}
    site.account("bo", moderator=True)
    action, data = filled_in(page(intruder, path or App(site).consent_path()), button, **typed)

    def reset_first(*arguments):
        monkeypatch.setattr(site.hub.db, "write", write)
        with ThreadPoolExecutor(1) as elsewhere:
            elsewhere.submit(set_password, site.hub, "ada", NEW_PASSWORD).result()
            after_reset.update(elsewhere.submit(rows, site.hub.db).result())
        return write(*arguments)

    monkeypatch.setattr(site.hub.db, "write", reset_first)
    assert intruder.client.post(action, data=data).location.startswith("/login")
    assert rows(site.hub.db) == after_reset
    assert sign_in(site.hub, "ada", NEW_PASSWORD)
