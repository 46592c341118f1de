"""Rate limits, bounds on how many request threads may wait, and limits on password guessing.

The guessing limits must not lock out an account's owner. A browser that has signed in to an account gets a
cookie that proves it, and an allowance of its own which nobody else can use up (OWASP's "device cookies").
Every other browser is limited by its IP address, and by one count that they all share.
"""

import hmac
import ipaddress
import math
import re
import threading
import time
from array import array
from bisect import bisect_right
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from datetime import timedelta
from enum import Enum
from functools import partial
from typing import NamedTuple

from cachetools import TTLCache
from flask import Response, current_app, request
from werkzeug.exceptions import TooManyRequests

from app.accounts.passwords import AccountError
from app.accounts.users import MAX_NAME, find_user
from app.formatting import duration
from app.limits import ConcurrencyLimit
from app.models.accounts import User
from app.web.context import reads

WAITING_FOR_ONE_PURPOSE = 32
WAITING_ON_ONE_HOST = 24
WAITING_FOR_A_HASH = 12
RESERVED_FOR_KNOWN_BROWSERS = 4
MAX_KEYS = 20_000  # per limit

BROWSER_LIFETIME = timedelta(days=400)  # the longest that browsers keep a cookie
ACCOUNTS_PER_BROWSER = 10
# Names are hashed to fewer counters than a limit keeps, so no flood of other names can evict one's count.
NAME_COUNTERS = 16_384

_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}
_RATE = re.compile(r"(\d+)(?:/| per (\d+) )(minute|hour|day)s?")


class Rate(NamedTuple):
    amount: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Rate":
        """Parse a rate such as "20/minute" or "10 per 15 minutes"."""
        [(amount, units, unit)] = _RATE.findall(text)
        return cls(int(amount), int(units or 1) * _SECONDS[unit])


class Limit(Enum):
    """Each limit: what it counts, as worded in the 429 message, and its rates."""

    NUDGES_BY_CALLER = ("nudges from your address", "20/minute; 200/day")
    NUDGES_BY_SERVER = ("nudges of this server", "6/minute")
    # Counted separately, so that fixing one's documents does not use up the nudge that registers them.
    CHECKS_BY_CALLER = ("checks from your address", "20/minute; 200/day")
    CHECKS_BY_SERVER = ("checks of this server", "10/minute")
    SIGN_INS_BY_CALLER = ("sign-in attempts from your address", "10/minute; 60/hour")
    # Wrong passwords for one name. A stranger with both an IPv4 address and an IPv6 network gets the sum of
    # the first two, which must stay below the third: that one keeps out the owner's new browsers too.
    GUESSES_BY_CALLER = ("wrong passwords for this name from your address", "10 per 15 minutes; 50/day")
    GUESSES_BY_NETWORK = ("wrong passwords for this name from your network", "14 per 15 minutes; 70/day")
    GUESSES_BY_ANYONE = (
        "wrong passwords for this name, so only a browser that has signed in to it before may try",
        "25 per 15 minutes; 200/day",
    )
    # Per session, so that nobody who is guessing can stop the owner from changing the password.
    CONFIRMATIONS = ("wrong passwords", "10 per 15 minutes")
    SIGN_UPS = ("sign-ups from your address", "5/hour")
    # A hosted assistant registers for all its users from a few addresses.
    CLIENT_REGISTRATIONS = ("app registrations from your address", "20/minute; 500/day")
    CLIENT_DOCUMENTS = ("reads of apps’ descriptions", "10/minute; 200/day")
    TOKEN_EXCHANGES = ("new tokens for this connection", "20/minute; 1000/day")
    REPORTS = ("reports from your address", "5 per 10 minutes; 30/day")
    PREVIEWS = ("previews", "30/minute; 500/day")
    FOLLOWS = ("follows", "60/minute; 2000/day")
    IMPORTS = ("imports", "10/hour")
    SUGGESTIONS = ("searches for people to follow", "60/minute")
    SUGGESTION_FILES = ("OPML files from your address", "20/minute; 300/day")
    PROFILE_CHANGES = ("changes of your profile", "10/minute; 100/day")
    SHARES = ("shares", "30/minute; 500/day")
    UNSHARES = ("removals of shares", "60/minute")
    SHARE_FORMS = ("looks at what a share would be", "60/minute")
    SEARCHES = ("searches of your items", "30/minute")
    POPULAR = ("looks at what is popular among your people", "30/minute")
    PRIVATE_FEEDS = ("reads of your private feeds", "120/minute; 5000/day")

    def __init__(self, what: str, rates: str) -> None:
        self.what, self.rates = what, [Rate.parse(rate) for rate in rates.split(";")]


Counts = Mapping[Limit, Hashable]


class _Window:
    """One limit's sliding window: the times of its hits, by key."""

    def __init__(self, rates: list[Rate]) -> None:
        self._rates, self._seconds = rates, max(rate.seconds for rate in rates)
        self.uses: TTLCache[Hashable, array[float]] = TTLCache(MAX_KEYS, self._seconds, time.monotonic)

    def wait(self, key: Hashable, now: float) -> float:
        """The seconds until the key may be used again."""
        uses = self.uses.get(key, ())
        return max(
            (uses[-amount] + span - now for amount, span in self._rates if len(uses) >= amount), default=0
        )

    def add(self, key: Hashable, now: float) -> None:
        uses = self.uses.get(key, array("d"))
        del uses[: bisect_right(uses, now - self._seconds)]
        uses.append(now)
        self.uses[key] = uses

    def remove(self, key: Hashable, at: float) -> None:
        with suppress(KeyError, ValueError):  # if it was evicted meanwhile
            self.uses[key].remove(at)
            if not self.uses[key]:
                del self.uses[key]


class RateLimiter:
    """The windows of all limits. Counts are per process."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.windows = {limit: _Window(limit.rates) for limit in Limit}
        self.lock = threading.Lock()


class Hit(NamedTuple):
    """A counted hit, which can be refunded."""

    counts: Counts
    at: float

    def refund(self) -> None:
        limiter = _limiter()
        with limiter.lock:
            for limit, key in self.counts.items():
                limiter.windows[limit].remove(key, self.at)


def caller(ipv6_prefix: int = 64) -> str:
    """The caller's IP address, or its network for IPv6, where one customer has a whole /64."""
    try:
        address = ipaddress.ip_address(request.remote_addr or "")
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), ipv6_prefix), strict=False))
    return str(address)


def caller_network() -> str:
    """The caller's IPv4 address, or its /48, the most that one IPv6 customer is commonly given."""
    return caller(48)


def hit(limit: Limit, key: object) -> Hit:
    """Count one hit, or raise 429."""
    return hit_together({limit: str(key)})


def hit_together(counts: Counts) -> Hit:
    """Count one hit against all of these limits, or against none and raise 429."""
    limiter = _limiter()
    if not limiter.enabled:
        return Hit({}, 0)
    with limiter.lock:
        now = time.monotonic()
        for window in limiter.windows.values():
            window.uses.expire()  # or an idle limit would keep its callers' addresses
        waits = {limit: limiter.windows[limit].wait(key, now) for limit, key in counts.items()}
        slowest = max(waits, key=waits.__getitem__)
        if (seconds := math.ceil(waits[slowest])) > 0:
            wait = duration(timedelta(seconds=seconds))
            raise TooManyRequests(
                f"There have been too many {slowest.what}. Try again in {wait}.", retry_after=seconds
            )
        for limit, key in counts.items():
            limiter.windows[limit].add(key, now)
    return Hit(counts, now)


def thread_limit(size: int, reason: str, retry_after: int) -> ConcurrencyLimit:
    """Bound one kind of slow request, so that it cannot take every thread. Requests over `size` get 429."""
    error = partial(TooManyRequests, retry_after=retry_after)
    return ConcurrencyLimit(size, f"{reason} Try again shortly.", timeout=0, error=error)


_SLOW_HOSTS = "The hub is already waiting on too many slow hosts."
_SIGNING_IN = "Too many people are signing in."
_FETCHES_BY_PURPOSE = thread_limit(WAITING_FOR_ONE_PURPOSE, _SLOW_HOSTS, 15)
_FETCHES_BY_HOST = thread_limit(WAITING_ON_ONE_HOST, _SLOW_HOSTS, 15)
_UNKNOWN_BROWSER_HASHES = thread_limit(WAITING_FOR_A_HASH, _SIGNING_IN, 5)
_ALL_HASHES = thread_limit(WAITING_FOR_A_HASH + RESERVED_FOR_KNOWN_BROWSERS, _SIGNING_IN, 5)


@contextmanager
def waiting_on(purpose: str, host: str) -> Iterator[None]:
    """Wrap any fetch made for a request."""
    with _FETCHES_BY_HOST.slot((purpose, host)), _FETCHES_BY_PURPOSE.slot(purpose):
        yield


@contextmanager
def hashing_passwords(known: bool = False) -> Iterator[None]:
    """Wrap anything that checks or sets a password, since only two are hashed at a time."""
    with nullcontext() if known else _UNKNOWN_BROWSER_HASHES.slot(), _ALL_HASHES.slot():
        yield


@contextmanager
def password_attempt(name: str) -> Iterator[None]:
    """Wrap a password check, which raises AccountError if it fails. Unknown names count like any other."""
    user = find_user(reads(), name)
    # With the hash in the key, a new password starts every count afresh, in every process.
    target = hash((name[: MAX_NAME + 1], user and user.password_hash))
    browser, guess = _known_browser(user) if user else None, None
    with hashing_passwords(known=bool(browser)):
        # Counted first and refunded if it is right, so that guesses sent at once cannot pass the limit.
        if browser:
            with suppress(TooManyRequests):  # past its own allowance, it counts as an unknown browser
                hit(Limit.SIGN_INS_BY_CALLER, (target, browser))
                guess = hit_together({Limit.GUESSES_BY_CALLER: (target, browser)})
        guess, is_wrong = guess or _hit_as_unknown_browser(target), False
        try:
            yield
        except AccountError:
            is_wrong = True
            raise
        finally:
            if not is_wrong:
                guess.refund()


def remember_browser(response: Response, user: User, sign_in: str) -> None:
    """Set the device cookie.

    The browser's id is derived from its sign-in, so a stolen session is worth only one allowance.
    """
    own = _entry_of(user)
    browser = own.partition(".")[0] if own else _signature("browser", sign_in)
    entries = [_entry(user, browser), *(entry for entry in _entries() if entry != own)]
    response.set_cookie(
        _cookie_name(),
        "~".join(entries[:ACCOUNTS_PER_BROWSER]),
        max_age=BROWSER_LIFETIME,
        secure=request.is_secure,
        httponly=True,
        samesite="Lax",
    )


def _limiter() -> RateLimiter:
    limiter: RateLimiter = current_app.extensions["throttle"]
    return limiter


def _hit_as_unknown_browser(target: int) -> Hit:
    hit(Limit.SIGN_INS_BY_CALLER, caller())
    return hit_together(
        {
            Limit.GUESSES_BY_CALLER: (target, caller()),
            Limit.GUESSES_BY_NETWORK: (target, caller_network()),
            Limit.GUESSES_BY_ANYONE: target % NAME_COUNTERS,
        }
    )


def _known_browser(user: User) -> str | None:
    """The browser's id, if its device cookie has an entry for this account.

    Entries from an earlier password share one id, since whoever knew it may have any number of browsers.
    """
    if entry := _entry_of(user):
        browser = entry.partition(".")[0]
        return browser if hmac.compare_digest(entry, _entry(user, browser)) else "earlier"
    return None


def _entry(user: User, browser: str) -> str:
    """A device cookie entry: the browser's id, and signatures of account and password. It names nobody."""
    account = _signature("account", browser, user.id, user.created_at.timestamp())
    return f"{browser}.{account}.{_signature('password', browser, user.password_hash)}"


def _entry_of(user: User) -> str | None:
    for entry in _entries():
        expected = _entry(user, entry.partition(".")[0])
        if hmac.compare_digest(entry.rpartition(".")[0], expected.rpartition(".")[0]):
            return entry
    return None


def _entries() -> list[str]:
    entries = request.cookies.get(_cookie_name(), "").split("~")[:ACCOUNTS_PER_BROWSER]
    return [entry for entry in entries if entry.isascii() and 0 < len(entry) < 100]


def _signature(*parts: object) -> str:
    return hmac.new(str(current_app.secret_key).encode(), ascii(parts).encode(), "sha256").hexdigest()[:24]


def _cookie_name() -> str:
    return "__Host-rssnetwork-browser" if request.is_secure else "rssnetwork-browser"
