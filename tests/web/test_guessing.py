"""Guessing passwords is slow, and does not lock out the owner."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from werkzeug.exceptions import TooManyRequests

from app.accounts import users
from app.accounts.users import issue_reset, remove_user
from app.web import rate_limits
from app.web.rate_limits import Limit, hit
from tests.harness import MODERATOR, PASSWORD, Visitor
from tests.processes import PATIENCE, eventually
from tests.web.sample_site import words

COOKIE, NEW_PASSWORD = "rssnetwork-browser", "seven herons wading"
GETS_IN, WRONG, REFUSED = 303, 422, 429


@pytest.fixture
def site(make_site):
    site = make_site(RATE_LIMITS="on")
    site.account("ada")
    return site


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The one that rate limits go by."""
    clock = SimpleNamespace(now=time.monotonic())
    clock.monotonic = lambda: clock.now
    monkeypatch.setattr(rate_limits, "time", clock)
    return clock


class Browser(Visitor):
    def __init__(self, site, address="198.51.100.1"):
        super().__init__(site.app.test_client())
        self.client.environ_base["REMOTE_ADDR"] = address

    def tries(self, password=PASSWORD, name="ada"):
        """And signs out again."""
        status = self.post("/login", name=name, password=password).status_code
        if status == GETS_IN:
            self.post("/logout")
        return status


def known(site, address="198.51.100.1", name="ada"):
    browser = Browser(site, address)
    assert browser.tries(name=name) == GETS_IN
    return browser


def crowd_guesses(site, name="ada"):
    return [Browser(site, f"192.0.2.{n}").tries("wrong", name) for n in range(26)]


def test_one_stranger_never_keeps_the_owner_out(site, clock):
    """All day, over IPv4 and from a whole IPv6 network."""
    addresses = ["203.0.113.5", *(f"2001:db8:1:{n}::1" for n in range(2))]
    wrong = 0
    for _ in range(8):
        for stranger in (Browser(site, address) for address in addresses):
            wrong += [stranger.tries("wrong") for _ in range(11)].count(WRONG)
        assert Browser(site, addresses[0]).tries() == REFUSED
        assert Browser(site).tries() == GETS_IN
        clock.now += 901
    assert wrong == 50 + 70


def test_a_crowd_is_slow_and_keeps_out_only_new_browsers(site, clock):
    owner, wrong = known(site), 0
    for _ in range(9):
        wrong += crowd_guesses(site).count(WRONG)
        assert (owner.tries(), Browser(site).tries()) == (GETS_IN, REFUSED)
        clock.now += 901
    assert wrong == 200
    assert known(site, name=site.account("bo").name)
    clock.now += 86400
    assert Browser(site).tries() == GETS_IN


def test_a_known_browser_gets_in_from_the_strangers_own_address(site):
    owner, stranger = known(site), Browser(site)
    assert [stranger.tries("wrong", f"user{n}") for n in range(10)] == [WRONG] * 9 + [REFUSED]
    assert owner.tries() == GETS_IN


def test_the_limits_do_not_tell_whether_a_name_exists(site):
    assert crowd_guesses(site, " ADA ") == crowd_guesses(site, "nobody") == [WRONG] * 25 + [REFUSED]
    real, absent = (Browser(site).post("/login", name=name, password="x") for name in ("ada", "nobody"))
    assert words(real) == words(absent).replace("nobody", "ada")
    assert real.headers["Retry-After"] == absent.headers["Retry-After"]


def test_a_known_browser_has_one_allowance_for_its_own_accounts_only(site, clock):
    site.account("bo")
    shared, other, bos = known(site), known(site), known(site, name="bo")
    assert shared.tries(name="bo") == GETS_IN
    crowd_guesses(site)
    crowd_guesses(site, "bo")
    assert (bos.tries(), shared.tries(name="bo"), shared.tries()) == (REFUSED, GETS_IN, GETS_IN)
    clock.now += 61
    assert [shared.tries("wrong") for _ in range(11)] == [WRONG] * 10 + [REFUSED]
    assert other.tries() == GETS_IN


def test_only_the_hubs_own_cookie_for_this_very_account_counts(site):
    former = known(site)
    remove_user(site.hub, "ada", MODERATOR)
    site.account("ada")
    real = known(site).client.get_cookie(COOKIE).value
    crowd_guesses(site)
    assert former.tries() == REFUSED
    for forged in ("x" + real, "a.b.c", "é.é.é", "~" * 3000, "."):
        browser = Browser(site, "198.51.100.2")
        browser.client.set_cookie(COOKIE, forged)
        assert browser.tries() == REFUSED


def test_after_a_reset_all_earlier_browsers_share_one_allowance(site, clock):
    owner, *burglars = (known(site) for _ in range(4))
    users.set_password(site.hub, "ada", NEW_PASSWORD)
    crowd_guesses(site)
    assert owner.tries(NEW_PASSWORD) == GETS_IN
    clock.now += 61
    assert [each.tries("wrong") for each in burglars for _ in range(5)].count(WRONG) == 10
    assert owner.tries(NEW_PASSWORD) == GETS_IN


def test_a_new_password_starts_the_counts_afresh(site):
    crowd_guesses(site)
    link = issue_reset(site.hub, "ada", MODERATOR)
    assert Browser(site).post(f"/reset/{link}", password=NEW_PASSWORD).status_code == 303
    assert Browser(site).tries(NEW_PASSWORD) == GETS_IN


def test_a_session_without_the_cookie_gets_it_and_always_the_same(site):
    ada, given = Browser(site), set()
    ada.post("/login", name="ada", password=PASSWORD)
    for _ in range(2):
        ada.client.delete_cookie(COOKIE)
        site.wait(days=1)
        ada.get("/account")
        given.add(ada.client.get_cookie(COOKIE).value)
    ada.post("/logout")
    crowd_guesses(site)
    assert (len(given), ada.tries()) == (1, GETS_IN)
    assert ada.get("/").headers.get("Set-Cookie") is None


def test_guesses_in_flight_count_and_leave_a_thread_for_a_known_browser(site, monkeypatch):
    owner, release, matches = known(site), threading.Event(), users.matches

    def slowly(stored, password):
        return matches(stored, password) if password == PASSWORD else not release.wait(PATIENCE)

    monkeypatch.setattr(users, "matches", slowly)
    limits = site.app.extensions["throttle"]

    def counted():
        with limits.lock:
            return [len(uses) for uses in limits.windows[Limit.GUESSES_BY_ANYONE].uses.values()]

    with ThreadPoolExecutor(12) as pool:
        guesses = [pool.submit(Browser(site, f"192.0.2.{n}").tries, "wrong") for n in range(12)]
        try:
            eventually(lambda: counted() == [12])
            assert (Browser(site).tries(), owner.tries()) == (REFUSED, GETS_IN)
        finally:
            release.set()
    assert {guess.result() for guess in guesses} == {WRONG}


def test_a_stolen_session_cannot_stop_the_owner_from_changing_the_password(site):
    owner, thief = Browser(site), Browser(site)
    for browser in (owner, thief):
        browser.post("/login", name="ada", password=PASSWORD)

    def change(browser, current):
        return browser.post("/account/password", current=current, password=NEW_PASSWORD).status_code

    assert [change(thief, "wrong") for _ in range(11)] == [WRONG] * 10 + [REFUSED]
    assert change(owner, PASSWORD) == 303


def test_a_flood_of_names_takes_bounded_memory_and_evicts_no_names_count(site, monkeypatch, clock):
    assert rate_limits.NAME_COUNTERS <= rate_limits.MAX_KEYS
    monkeypatch.setattr(rate_limits, "MAX_KEYS", 8)
    site.app.extensions["throttle"] = rate_limits.RateLimiter(enabled=True)
    monkeypatch.setattr(rate_limits, "NAME_COUNTERS", 8)
    crowd_guesses(site)
    for n in range(60):
        Browser(site, f"203.0.113.{n}").tries("wrong", f"name{n}")
    windows = site.app.extensions["throttle"].windows.values()
    assert max(len(window.uses) for window in windows) == 8
    assert Browser(site).tries() == REFUSED
    clock.now += 86401
    assert Browser(site).tries() == GETS_IN
    assert sum(len(window.uses) for window in windows) == 1


def test_retry_after_is_the_wait_for_the_slowest_rate(site, clock):
    with site.app.app_context():
        for _ in range(6):
            clock.now += 100
            for _ in range(10):
                hit(Limit.SIGN_INS_BY_CALLER, "someone")
        with pytest.raises(TooManyRequests) as refusal:
            hit(Limit.SIGN_INS_BY_CALLER, "someone")
        assert refusal.value.retry_after == pytest.approx(3600 - 500, abs=1)
        clock.now += refusal.value.retry_after + 1
        hit(Limit.SIGN_INS_BY_CALLER, "someone")
