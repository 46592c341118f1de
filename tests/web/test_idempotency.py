import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from types import SimpleNamespace

import pytest

from app.accounts.credentials import list_tokens
from app.web import forms
from app.web.forms import DUPLICATE_SECONDS, WAITING_DUPLICATES
from app.web.sessions import COOKIE
from tests.harness import PASSWORD, Visitor
from tests.maintenance.populated import BLOG, serve_blog
from tests.processes import PATIENCE
from tests.web.sample_site import filled_in, page, small_network, words

BROWSER = {"Accept": "text/html"}


@pytest.fixture
def clock(monkeypatch):
    """For a site that is made afterwards."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr("app.web.forms.time", clock)
    monkeypatch.setattr("app.web.forms.time", clock)
    return clock


def token_names(site):
    with site.hub.db.read() as session:
        return [token.name for token in list_tokens(session, 1)]


def test_copies_wait_for_the_first_but_only_so_many(site, web):
    ada, fetching, go_on = site.signed_in(), threading.Event(), threading.Event()
    serve_blog(web, "first")
    web.resources[BLOG].before = lambda: (fetching.set(), go_on.wait(PATIENCE))
    action, data = filled_in(page(ada, "/reading/feeds"), "Follow", url=BLOG)
    headers = {"Cookie": f"{COOKIE}={ada.client.get_cookie(COOKIE).value}"}

    def send():
        return site.app.test_client(use_cookies=False).post(action, data=data, headers=headers).status_code

    with ThreadPoolExecutor(WAITING_DUPLICATES.size + 2) as pool:
        copies = [pool.submit(send)]
        assert fetching.wait(PATIENCE)
        copies += [pool.submit(send) for _ in range(WAITING_DUPLICATES.size + 1)]
        first_answer = next(as_completed(copies))
        go_on.set()
    assert first_answer.result() == 429
    assert sorted(copy.result() for copy in copies) == [303] * (WAITING_DUPLICATES.size + 1) + [429]


def test_other_fields_or_a_later_moment_make_a_new_act(make_site, clock):
    site = make_site(SITE_NAME="On its own clock")
    ada = site.signed_in()
    form = page(ada, "/account")
    for name, later in (("One", 0), ("Two", 0), ("Two", DUPLICATE_SECONDS - 1), ("Two", DUPLICATE_SECONDS)):
        clock.now = later
        action, data = filled_in(form, "Make a token", name=name)
        ada.client.post(action, data=data)
    assert token_names(site) == ["One", "Two", "Two"]


def test_a_refused_form_is_really_tried_again(site, web):
    ada = site.signed_in()
    action, data = filled_in(page(ada, "/reading/feeds"), "Follow", url="alice@reader.one.test")
    assert ada.client.post(action, data=data).status_code == 404
    small_network(site)
    assert ada.client.post(action, data=data).status_code == 303


def test_a_copy_from_another_browser_gets_neither_answer_nor_cookie(site):
    ada, bo = site.signed_in(), site.signed_in("bo")
    action, data = filled_in(page(ada, "/account"), "Make a token", name="Mine")
    ada.client.post(action, data=data)
    for other in (site.client, bo.client):
        other.post(action, data=data)
        assert "rsn_" not in other.get("/account", follow_redirects=True).text
    assert (site.client.get("/account").status_code, token_names(site)) == (302, ["Mine"])


def test_a_refusal_is_shown_once_at_its_form_to_its_sender_alone(site):
    ada, other = Visitor(site.app.test_client()), site.signed_in("bo")
    headers = BROWSER | {"Referer": "http://127.0.0.1:8000/login?next=/people&refused=earlier"}
    address = ada.post("/login", headers, name="ada", password="wrong").location
    assert address.rpartition("=")[0] == "/login?next=/people&refused"
    assert other.get(address).location == "/login?next=/people"
    shown = ada.get(address)
    assert (shown.status_code, "do not match" in shown.text, 'value="ada"' in shown.text) == (422, True, True)
    assert shown.headers["Cache-Control"] == "private, no-store"
    assert ada.get(address).location == "/login?next=/people"


@pytest.mark.parametrize("referrer", ["https://evil.test/login", "http://127.0.0.1:8000//evil.test", ""])
def test_a_refusal_never_leads_off_the_site(site, referrer):
    answer = site.signed_in().post("/account/tokens", BROWSER | {"Referer": referrer}, name="")
    assert answer.location.startswith("/account?refused=")


def test_with_several_workers_a_refusal_is_answered_at_once(site):
    ada = Visitor(site.app.test_client())
    data = {"csrf_token": ada.token(), "name": "ada", "password": PASSWORD}
    assert ada.client.post("/login", data=data, headers=BROWSER, multiprocess=True).status_code == 422


def test_an_error_page_gives_back_what_was_typed_but_no_password(site):
    mod = site.signed_in(moderator=True)
    answer = mod.post("/admin/hidden", kind="person", target="nobody", note="A long story", password="hush")
    assert ("A long story" in words(answer), "hush" in answer.text) == (True, False)


def test_refusals_expire_and_stay_within_their_capacity(make_site, clock, monkeypatch):
    monkeypatch.setattr(forms, "CAPACITY_BYTES", 60_000)
    ada = make_site(SITE_NAME="With little room for refusals").signed_in()
    action, data = filled_in(page(ada, "/account"), "Make a token", name="One")

    def refuse():
        return ada.client.post(action, data=data.to_dict() | {"csrf_token": ""}, headers=BROWSER).location

    first, *_, last_but_one, last = (refuse() for _ in range(30))
    assert [ada.client.get(each).status_code for each in (first, last_but_one)] == [302, 400]
    clock.now = forms.REFUSAL_SECONDS
    assert ada.client.get(last).location == "/account"


def test_an_answer_that_is_too_large_to_keep_is_still_given(make_site, monkeypatch):
    monkeypatch.setattr(forms, "CAPACITY_BYTES", 100)
    monkeypatch.setattr(forms, "CAPACITY_BYTES", 100)
    site = make_site(SITE_NAME="With no room for answers")
    ada = site.signed_in()
    action, data = filled_in(page(ada, "/account"), "Make a token", name="One")
    assert (
        ada.client.post(action, data=data.to_dict() | {"csrf_token": ""}, headers=BROWSER).status_code == 400
    )
    assert ada.client.post(action, data=data, headers=BROWSER).status_code == 303
    assert token_names(site) == ["One"]
