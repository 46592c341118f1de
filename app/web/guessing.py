"""Limits on guessing passwords that do not lock out the account's owner.

A browser that has signed in to an account gets a cookie that proves it, and an allowance of its own which
nobody else can use up (OWASP's "device cookies"). Every other browser is limited by its address, and by a
count that they all share.
"""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from flask import Response, current_app, request
from werkzeug.exceptions import TooManyRequests

from app.accounts.passwords import AccountError
from app.accounts.users import MAX_NAME, find_user
from app.models.accounts import User
from app.web.context import reads
from app.web.throttle import Limit, Spent, caller, caller_network, hashing_passwords, spend, spend_together

BROWSER_LIFETIME = timedelta(days=400)  # the longest that browsers keep a cookie
ACCOUNTS_PER_BROWSER = 10
# Names are hashed to fewer counters than a limit keeps, so no flood of other names can evict one's count.
NAME_COUNTERS = 16_384


@contextmanager
def password_attempt(name: str) -> Iterator[None]:
    """Wrap the check of a password, which raises if it is wrong. Unknown names are counted like any other."""
    user = find_user(reads(), name)
    # With the hash in the key, a new password starts every count afresh, in every process.
    target = hash((name[: MAX_NAME + 1], user and user.password_hash))
    browser, guess = _known_browser(user) if user else None, None
    with hashing_passwords(known=bool(browser)):
        # Counted first and refunded if it is right, so that guesses sent at once cannot pass the limit.
        if browser:
            with suppress(TooManyRequests):  # past its own allowance it is a stranger
                spend(Limit.SIGN_INS_BY_CALLER, (target, browser))
                guess = spend_together({Limit.GUESSES_BY_CALLER: (target, browser)})
        guess, is_wrong = guess or _count_as_stranger(target), False
        try:
            yield
        except AccountError:
            is_wrong = True
            raise
        finally:
            if not is_wrong:
                guess.refund()


def remember_browser(response: Response, user: User, sign_in: str) -> None:
    """The browser's id comes from its sign-in, so a stolen session is worth one allowance and no more."""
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


def _count_as_stranger(target: int) -> Spent:
    spend(Limit.SIGN_INS_BY_CALLER, caller())
    return spend_together(
        {
            Limit.GUESSES_BY_CALLER: (target, caller()),
            Limit.GUESSES_BY_NETWORK: (target, caller_network()),
            Limit.GUESSES_BY_ANYONE: target % NAME_COUNTERS,
        }
    )


def _known_browser(user: User) -> str | None:
    """Whoever knew an earlier password may have any number of browsers, so all those count as one."""
    if entry := _entry_of(user):
        browser = entry.partition(".")[0]
        return browser if hmac.compare_digest(entry, _entry(user, browser)) else "earlier"
    return None


def _entry(user: User, browser: str) -> str:
    """The browser's id, proof of the account, and proof of the password. It names nobody."""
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
