import pytest

from app.accounts.administration import remove_user
from app.accounts.users import set_password
from tests.harness import MODERATOR, PASSWORD, Visitor
from tests.web.scenery import page, texts, words


def stranger(site):
    return Visitor(site.app.test_client())


def test_with_no_moderator_the_page_names_the_command(site):
    assert "rssnetwork users add NAME --moderator" in words(site.client.get("/login"))
    site.account(moderator=True)
    assert "rssnetwork users add" not in words(site.client.get("/login"))


@pytest.mark.parametrize(("base", "secure"), [("http://hub.test", False), ("https://hub.test", True)])
def test_the_cookie(make_site, base, secure):
    cookie = make_site(BASE_URL=base).client.get("/login").headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite=Lax" in cookie, "Secure" in cookie) == (True, True, secure)


def test_it_leads_back_only_within_the_site(site):
    ada = site.signed_in()
    expected = {"/people?page=2": "/people?page=2"}
    expected |= dict.fromkeys(
        ["//evil.test", "/\\evil.test", "https://evil.test", "/\t/evil.test"], "/reading"
    )
    assert {to: ada.get("/login", query_string={"next": to}).location for to in expected} == expected


def test_attempts_are_throttled_by_account_and_by_caller(make_site, monkeypatch):
    monkeypatch.setattr("app.accounts.users.matches", lambda *_: False)  # real hashing is slow by design
    site = make_site(RATE_LIMITS="on")

    def attempt(name, caller):
        visitor = stranger(site)
        visitor.client.environ_base["REMOTE_ADDR"] = caller
        return visitor.post("/login", name=name, password="wrong").status_code

    assert [attempt("Ada", f"192.0.2.{n}") for n in range(11)] == [422] * 10 + [429]
    assert [attempt(f"user{n}", "192.0.2.99") for n in range(11)] == [422] * 10 + [429]


@pytest.mark.parametrize(
    "end",
    [
        lambda site, ada: ada.post("/logout"),
        lambda site, ada: set_password(site.hub, "ada", "another password"),
        lambda site, ada: remove_user(site.hub, "ada", MODERATOR),
        lambda site, ada: site.wait(days=31),
    ],
    ids=["signing out", "a new password", "removal", "age"],
)
def test_a_copied_cookie_stops_working(site, end):
    ada, thief = site.signed_in(), site.app.test_client()
    thief.set_cookie("rssnetwork", ada.client.get_cookie("rssnetwork").value)
    assert thief.get("/account").status_code == 200
    end(site, ada)
    assert thief.get("/account").location == "/login?next=/account"


def test_signing_up(site, make_site):
    ada = stranger(site)
    assert "8 to 1,024 characters" in words(ada.post("/signup", name="ada", password="short"))
    assert ada.post("/signup", name="Ada", password=PASSWORD, next="/people").location == "/people"
    assert "is taken" in words(stranger(site).post("/signup", name="ADA", password=PASSWORD))
    assert ada.get("/admin").status_code == 403
    assert (
        stranger(make_site(SIGNUP="closed")).post("/signup", name="bo", password=PASSWORD).status_code == 403
    )


def test_changing_the_password_needs_the_old_one_and_keeps_this_session(site):
    ada = site.signed_in()
    assert ada.post("/account/password", current="wrong", password="another password").status_code == 422
    assert ada.post("/account/password", current=PASSWORD, password="another password").status_code == 303
    assert ada.get("/account").status_code == 200
    assert stranger(site).post("/login", name="ada", password="another password").status_code == 303


def test_a_token_is_shown_once_and_only_its_owner_revokes_it(site):
    ada, bo = site.signed_in(), site.signed_in("bo")
    token = ada.post("/account/tokens", name="My agent").text.partition('data-copy="')[2].partition('"')[0]
    account = page(ada, "/account")
    [revoke] = account.xpath("//form[contains(@action, 'revoke')]/@action")
    assert texts(account, "copyable") == []

    def works():
        return (
            site.client.get("/v1/me/web-feeds", headers={"Authorization": f"Bearer {token}"}).status_code
            == 200
        )

    bo.post(revoke)
    assert works()
    ada.post(revoke)
    assert not works()
