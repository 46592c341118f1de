"""Rate limits, and the bound on how many request threads may wait."""

import ipaddress
import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from enum import Enum

from flask import current_app, request
from limits import RateLimitItem, parse_many
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from werkzeug.exceptions import TooManyRequests

from app.words import duration

WAITING_FOR_ONE_PURPOSE = 32
WAITING_ON_ONE_HOST = 24
WAITING_FOR_A_HASH = 12
WAITING_FOR_A_FIRST_COPY = 8
_SWEEP_EVERY_SECONDS = 60


class Limit(Enum):
    NUDGES_BY_CALLER = ("nudges from your address", "20/minute; 200/day")
    NUDGES_BY_SERVER = ("nudges of this server", "6/minute")
    # Counted apart, so that fixing one's documents does not use up the nudge that registers them.
    CHECKS_BY_CALLER = ("checks from your address", "20/minute; 200/day")
    CHECKS_BY_SERVER = ("checks of this server", "10/minute")
    SIGN_INS_BY_CALLER = ("sign-in attempts from your address", "10/minute; 60/hour")
    SIGN_INS_BY_ACCOUNT = ("attempts at this account's password", "10 per 15 minutes")
    # Counted apart, so that a stranger who is guessing cannot stop the owner from changing the password.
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
        self.what, self.rates = what, parse_many(rates)


class Throttle:
    """The counts are this process's own."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled
        self.limiter = MovingWindowRateLimiter(MemoryStorage())
        self._expires_at: dict[tuple[RateLimitItem, str, str], float] = {}
        self._sweep_at = 0.0
        self.waiting: Counter[tuple[str, str | None]] = Counter()
        self.lock = threading.Lock()

    def count(self, limit: Limit, key: str) -> int:
        """Count one use against all of a limit's rates, or against none and return the seconds to wait."""
        with self.lock:
            self._clear_expired()
            windows = [self.limiter.get_window_stats(rate, limit.name, key) for rate in limit.rates]
            if resets := [window.reset_time for window in windows if window.remaining <= 0]:
                return max(math.ceil(max(resets) - time.time()), 1)
            for rate in limit.rates:
                self.limiter.hit(rate, limit.name, key)
                self._expires_at[rate, limit.name, key] = time.time() + rate.get_expiry()
            return 0

    def _clear_expired(self) -> None:
        """MemoryStorage empties a key that has expired, but keeps it and walks over it after every use."""
        if time.monotonic() >= self._sweep_at:
            self._sweep_at, now = time.monotonic() + _SWEEP_EVERY_SECONDS, time.time()
            for counter in [counter for counter, at in self._expires_at.items() if at < now]:
                self.limiter.clear(*counter)
                del self._expires_at[counter]


def caller() -> str:
    """The caller's address. One IPv6 customer has a whole /64."""
    try:
        address = ipaddress.ip_address(request.remote_addr or "")
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.ip_network((int(address), 64), strict=False))
    return str(address)


def spend(limit: Limit, key: object) -> None:
    """Count one use, or raise 429."""
    throttle = _throttle()
    if throttle.enabled and (seconds := throttle.count(limit, str(key))):
        wait = duration(timedelta(seconds=seconds))
        raise TooManyRequests(
            f"There have been too many {limit.what}. Try again in {wait}.", retry_after=seconds
        )


def forgive(limit: Limit, key: object) -> None:
    throttle = _throttle()
    with throttle.lock:
        for rate in limit.rates:
            throttle.limiter.clear(rate, limit.name, str(key))


def waiting_on(purpose: str, host: str) -> AbstractContextManager[None]:
    """Wrap any fetch made for a request, so that slow hosts cannot take the threads that serve pages."""
    limits = {(purpose, None): WAITING_FOR_ONE_PURPOSE, (purpose, host): WAITING_ON_ONE_HOST}
    return _share_of_threads(limits, "The hub is already waiting on too many slow hosts.", 15)


def hashing_passwords() -> AbstractContextManager[None]:
    """Likewise for anything that checks or sets a password, since only two are hashed at a time."""
    return _share_of_threads({("passwords", None): WAITING_FOR_A_HASH}, "Too many people are signing in.", 5)


def waiting_for_first_copy() -> AbstractContextManager[None]:
    """Likewise for a form that was sent again before its answer came."""
    reason = "That was sent twice, and the hub is still working on the first."
    return _share_of_threads({("copies", None): WAITING_FOR_A_FIRST_COPY}, reason, 5)


@contextmanager
def _share_of_threads(
    limits: dict[tuple[str, str | None], int], reason: str, retry_after: int
) -> Iterator[None]:
    throttle, wanted = _throttle(), Counter(limits.keys())
    with throttle.lock:
        if any(throttle.waiting[kind] >= limit for kind, limit in limits.items()):
            raise TooManyRequests(f"{reason} Try again shortly.", retry_after=retry_after)
        throttle.waiting += wanted
    try:
        yield
    finally:
        with throttle.lock:
            throttle.waiting -= wanted


def _throttle() -> Throttle:
    throttle: Throttle = current_app.extensions["throttle"]
    return throttle
