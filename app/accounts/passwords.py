"""Password rules and hashing."""

import threading
import unicodedata
from typing import Literal

from werkzeug.security import check_password_hash, generate_password_hash

from app.errors import HubError
from app.limits import ConcurrencyLimit

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1024
_MAX_CODE_POINTS = 4 * LONGEST_PASSWORD  # a letter and its accents may come as four code points

# One of OWASP's equivalent settings for scrypt: 32 MB per hash, so only two run at a time.
_METHOD = "scrypt:32768:8:3"
_DECOY = f"{_METHOD}$decoy${'0' * 128}"
_hashing = ConcurrencyLimit(2)

_MIN_GUESSES = 100_000  # covers zxcvbn's 30,000 commonest passwords and their obvious variants
_SITE_WORDS = ("rssnetwork", "rss network", "rss-network")
_ESTIMATED_CHARACTERS = 48
_LOOK_ALIKES = frozenset("@({[<!|$+%")
_zxcvbn_lock = threading.Lock()  # zxcvbn keeps `user_inputs` in a global


class AccountError(HubError):
    pass


def check_password(password: str, name: str) -> None:
    """Raise AccountError if the password is too short, too long or too easy to guess."""
    if not SHORTEST_PASSWORD <= len(_normalised(password, "NFC")) <= LONGEST_PASSWORD:
        raise AccountError(f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")
    if is_common(password, name):
        raise AccountError(
            "That password is among the first that anyone would guess. A few unrelated words make a good one."
        )


def is_common(password: str, name: str) -> bool:
    password = _normalised(password)[:_ESTIMATED_CHARACTERS]
    # zxcvbn tries each way of reading these as letters, which takes seconds. No common password has so many.
    if len(password) > 16 and len(_LOOK_ALIKES.intersection(password)) > 5:
        return False
    from zxcvbn import zxcvbn  # its word lists take 14 MB, which most processes never need

    with _zxcvbn_lock:
        return bool(zxcvbn(password, user_inputs=[name, *_SITE_WORDS])["guesses"] < _MIN_GUESSES)


def hash_password(password: str, name: str) -> str:
    """Validate and hash a new password. Every new password goes through here."""
    check_password(password, name)
    with _hashing.slot():
        return generate_password_hash(_normalised(password), _METHOD)


def matches(password_hash: str | None, password: str) -> bool:
    """Verify a password. With no hash it checks a decoy, so that timing does not reveal which names exist."""
    with _hashing.slot():
        return check_password_hash(password_hash or _DECOY, _normalised(password)) and bool(password_hash)


def _normalised(password: str, form: Literal["NFC", "NFKC"] = "NFKC") -> str:
    """Normalise Unicode, since keyboards compose accents differently.

    Overlong input is truncated first, because sorting combining marks is slow.
    """
    return unicodedata.normalize(form, password[: _MAX_CODE_POINTS + 1].encode(errors="replace").decode())
