"""Rate limits, and the bound on how many request threads may wait."""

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
from flask import current_app, request
from werkzeug.exceptions import TooManyRequests

from app.limits import ConcurrencyLimit
from app.words import duration

WAITING_FOR_ONE_PURPOSE = 32
WAITING_ON_ONE_HOST = 24
WAITING_FOR_A_HASH = 12
RESERVED_FOR_KNOWN_BROWSERS = 4
MAX_KEYS = 20_000  # for each limit

_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}
_RATE = re.compile(r"(\d+)(?:/| per (\d+) )(minute|hour|day)s?")


class Rate(NamedTuple):
    amount: int
    seconds: int

    @classmethod
    def parse(cls, text: str) -> "Rate":
        """As in "20/minute" or "10 per 15 minutes"."""
        [(amount, units, unit)] = _RATE.findall(text)
        return cls(int(amount), int(units or 1) * _SECONDS[unit])


class Limit(Enum):
    NUDGES_BY_CALLER = ("nudges from your address", "20/minute; 200/day")
    NUDGES_BY_SERVER = ("nudges of this server", "6/minute")
    # Counted apart, so that fixing one's documents does not use up the nudge that registers them.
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
    # For each session, so that nobody who is guessing can stop the owner from changing the password.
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
    SEARCHES = ("searches of your items", "30/minute")
    POPULAR = ("looks at what is popular among your people", "30/minute")
    PRIVATE_FEEDS = ("reads of your private feeds", "120/minute; 5000/day")

    def __init__(self, what: str, rates: str) -> None:
        self.what, self.rates = what, [Rate.parse(rate) for rate in rates.split(";")]


Counts = Mapping[Limit, Hashable]


class _Window:
    """The times of one limit's uses, by key."""

    def __init__(self, rates: list[Rate]) -> None:
        self._rates, self._seconds = rates, max(rate.seconds for rate in rates)
        self.uses: TTLCache[Hashable, array[float]] = TTLCache(MAX_KEYS, self._seconds, time.monotonic)

    def wait(self, key: Hashable, now: float) -> float:
        """The seconds until the key may be used again."""
        uses = self.uses.get(key, ())
        return max((uses[-most] + span - now for most, span in self._rates if len(uses) >= most), default=0)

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


class Throttle:
    """The counts are this process's own."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.windows = {limit: _Window(limit.rates) for limit in Limit}
        self.lock = threading.Lock()


class Spent(NamedTuple):
    counts: Counts
    at: float

    def refund(self) -> None:
        throttle = _throttle()
        with throttle.lock:
            for limit, key in self.counts.items():
                throttle.windows[limit].remove(key, self.at)


def caller(ipv6_prefix: int = 64) -> str:
    """The caller's address. One IPv6 customer has a whole /64."""
    try:
        address = ipaddress.ip_address(request.remote_addr or "")
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), ipv6_prefix), strict=False))
    return str(address)


def caller_network() -> str:
    """The most addresses that one IPv6 customer is commonly given, or the IPv4 address."""
    return caller(48)


def spend(limit: Limit, key: object) -> Spent:
    """Count one use, or raise 429."""
    return spend_together({limit: str(key)})


def spend_together(counts: Counts) -> Spent:
    """Count one use against all of these limits, or against none and raise 429."""
    throttle = _throttle()
    if not throttle.enabled:
        return Spent({}, 0)
    with throttle.lock:
        now = time.monotonic()
        for window in throttle.windows.values():
            window.uses.expire()  # a limit that nobody uses would keep its callers' addresses
        waits = {limit: throttle.windows[limit].wait(key, now) for limit, key in counts.items()}
        slowest = max(waits, key=waits.__getitem__)
        if (seconds := math.ceil(waits[slowest])) > 0:
            wait = duration(timedelta(seconds=seconds))
            raise TooManyRequests(
                f"There have been too many {slowest.what}. Try again in {wait}.", retry_after=seconds
            )
        for limit, key in counts.items():
            throttle.windows[limit].add(key, now)
    return Spent(counts, now)


def thread_limit(size: int, reason: str, retry_after: int) -> ConcurrencyLimit:
    """For a kind of slow request, so that it cannot take the threads that serve pages. Any more get 429."""
    error = partial(TooManyRequests, retry_after=retry_after)
    return ConcurrencyLimit(size, f"{reason} Try again shortly.", timeout=0, error=error)


_SLOW_HOSTS = "The hub is already waiting on too many slow hosts."
_SIGNING_IN = "Too many people are signing in."
_FETCHES_BY_PURPOSE = thread_limit(WAITING_FOR_ONE_PURPOSE, _SLOW_HOSTS, 15)
_FETCHES_BY_HOST = thread_limit(WAITING_ON_ONE_HOST, _SLOW_HOSTS, 15)
_STRANGERS_HASHES = thread_limit(WAITING_FOR_A_HASH, _SIGNING_IN, 5)
_ALL_HASHES = thread_limit(WAITING_FOR_A_HASH + RESERVED_FOR_KNOWN_BROWSERS, _SIGNING_IN, 5)


@contextmanager
def waiting_on(purpose: str, host: str) -> Iterator[None]:
    """Wrap any fetch made for a request."""
    with _FETCHES_BY_HOST.slot((purpose, host)), _FETCHES_BY_PURPOSE.slot(purpose):
        yield


@contextmanager
def hashing_passwords(known: bool = False) -> Iterator[None]:
    """Wrap anything that checks or sets a password, since only two are hashed at a time."""
    with nullcontext() if known else _STRANGERS_HASHES.slot(), _ALL_HASHES.slot():
        yield


def _throttle() -> Throttle:
    throttle: Throttle = current_app.extensions["throttle"]
    return throttle
