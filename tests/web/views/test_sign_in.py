import pytest
from flask.sessions import SecureCookieSessionInterface
from lxml import html

from app.accounts.users import create_user, issue_reset, remove_user, set_password, sign_in
from app.errors import HubError
from app.settings import PREFIX, load_settings
from app.web.sessions import secret_key
from tests.harness import MODERATOR, PASSWORD, Visitor
from tests.web.sample_site import filled_in, page, texts, words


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
    shown = ada.post("/account/tokens", name="My agent", follow_redirects=True)
    token = shown.text.partition('data-copy="')[2].partition('"')[0]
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


def test_a_form_on_another_site_does_not_replace_the_cookie(site):
    # SameSite=Lax keeps the cookie out of such a request, but the browser would store one from the answer.
    response = site.client.post("/account/password", headers={"Sec-Fetch-Site": "cross-site"})
    assert (response.status_code, response.headers.get("Set-Cookie")) == (303, None)
    assert "Set-Cookie" in site.client.get("/login", headers={"Sec-Fetch-Site": "cross-site"}).headers


def test_a_form_sent_after_signing_out_leads_back_to_a_page_that_can_be_opened(site):
    shown_by_a_post = {"Referer": "http://localhost/account/tokens"}
    for headers in (shown_by_a_post, {}):
        response = site.client.post("/account/tokens", data={"next": "/account#new"}, headers=headers)
        assert response.location == "/login?next=/account"
    challenge = site.client.get("/admin", headers={"HX-Request": "true"})
    assert (challenge.status_code, challenge.www_authenticate.type) == (401, "cookie")


def test_a_tab_left_open_is_no_dead_end(site):
    stale = site.client.post("/login", data={"csrf_token": "old", "next": "/people"})
    assert (stale.status_code, 'href="/login?next=%2Fpeople"' in stale.text) == (400, True)
    assert site.client.post("/logout", data={"csrf_token": "old"}).location == "/"


def test_another_apps_remember_cookie_is_not_read(site):
    headers = {"Cookie": "rssnetwork=old; remember_token=1|é"}
    assert site.app.test_client(use_cookies=False).get("/login", headers=headers).status_code == 200


def test_an_unusable_secret_key_is_named(tmp_path):
    settings = load_settings({f"{PREFIX}DATA_DIR": str(tmp_path)})
    for content in (b"\n", b"\xff" * 32):
        (tmp_path / "secret-key").write_bytes(content)
        with pytest.raises(HubError, match="secret-key is empty or not text"):
            secret_key(settings)


def test_behind_https_only_the_prefixed_cookie_signs_in(make_site):
    site = make_site(BASE_URL="https://hub.test")
    site.account()
    client = site.app.test_client(use_cookies=False)

    def ask(path, cookie):
        return client.get(path, headers={"Cookie": cookie})

    form = client.get("/login")
    action, data = filled_in(html.fromstring(form.text), "Sign in", name="ada", password=PASSWORD)
    answer = client.post(action, data=data, headers={"Cookie": form.headers["Set-Cookie"].partition(";")[0]})
    browser, own = answer.headers.getlist("Set-Cookie")
    assert browser.startswith("__Host-rssnetwork-browser=") and "; Secure; HttpOnly; Path=/" in browser
    own, *attributes = own.split("; ")
    assert own.startswith("__Host-rssnetwork=")
    assert {"Secure", "Path=/"} <= set(attributes)
    assert {"Domain", "Expires"} & {each.partition("=")[0] for each in attributes} == {"Expires"}

    assert "Sign in" in client.get("/").text  # which the cache now holds
    assert "Sign out" in ask("/", own).text
    assert ask("/account", f"rssnetwork=planted; {own}").status_code == 200
    assert ask("/account", own.removeprefix("__Host-")).status_code == 302
    plain = {"_user_id": sign_in(site.hub, "ada", PASSWORD), "_permanent": True}
    plain = SecureCookieSessionInterface().get_signing_serializer(site.app).dumps(plain)
    for name in ("rssnetwork", "__Host-rssnetwork"):
        assert ask("/account", f"{name}={plain}").status_code == 302


def test_the_commonest_passwords_are_refused_wherever_one_is_chosen(site):
    ada, link = site.signed_in(), f"/reset/{issue_reset(site.hub, 'ada', MODERATOR)}"
    for common in (
        "password123",
        "P@ssw0rd",
        "qwertyuiop",
        "12345678901234567890",
        "ｐａｓｓｗｏｒｄ",
        "Bo.Nilsson",
        "1234567890" * 10,
    ):
        assert "would guess" in words(stranger(site).post("/signup", name="bo.nilsson", password=common))
    assert "would guess" in words(ada.post("/account/password", current=PASSWORD, password="iloveyou1"))
    assert "would guess" in words(ada.post(link, password="iloveyou1"))
    for name, rare in (("bo", "kelp tide"), ("cy", "4@8({[<3691!|70$5+%2" * 50)):
        assert stranger(site).post("/signup", name=name, password=rare).status_code == 303


def test_the_reset_page_names_its_own_account_whoever_is_signed_in(site):
    site.account("bo")
    link = f"/reset/{issue_reset(site.hub, 'bo', MODERATOR)}"
    for visitor in (stranger(site), site.signed_in("ada")):
        shown = page(visitor, link)
        assert texts(shown, "lede")[0].startswith("This is for the account bo.")
        assert shown.xpath("//input[@name='username']/@value") == ["bo"]
    assert texts(shown, "notice")[0].startswith("You are signed in as ada")


def test_a_common_password_from_an_earlier_release_signs_in_with_a_warning(site, monkeypatch):
    site.account("bo")
    with monkeypatch.context() as earlier:
        earlier.setattr("app.accounts.passwords.is_common", lambda *_: False)
        create_user(site.hub, "ada", "password1")
    for name, password in (("ada", "password1"), ("bo", PASSWORD)):
        shown = words(stranger(site).post("/login", name=name, password=password, follow_redirects=True))
        assert ("Sign out" in shown, "easy to guess" in shown) == (True, name == "ada")
