"""Password rules and hashes."""

import threading
import unicodedata
from typing import Literal

from werkzeug.security import check_password_hash, generate_password_hash

from app.errors import HubError

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1024
_LONGEST_AS_TYPED = 4 * LONGEST_PASSWORD  # a letter and its accents may come as four code points

# One of OWASP's equivalent settings for scrypt: 32 MB a hash, so only two are worked out at a time.
_METHOD = "scrypt:32768:8:3"
_DECOY = f"{_METHOD}$decoy${'0' * 128}"
_hashing = threading.BoundedSemaphore(2)

_FEWEST_GUESSES = 100_000  # which covers zxcvbn's 30,000 commonest, and their obvious variants
_estimating = threading.Lock()  # zxcvbn keeps a caller's own words in a global


class AccountError(HubError):
    pass


def check_length(password: str) -> None:
    if not SHORTEST_PASSWORD <= len(_normalised(password, "NFC")) <= LONGEST_PASSWORD:
        raise AccountError(f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")


def refuse_common(password: str, name: str) -> None:
    """For a password that someone chooses on the site. The command line skips this check."""
    check_length(password)
    password = _normalised(password)
    # zxcvbn takes seconds over a long run of symbols, and no common password is one.
    if len(password) > (32 if password.isalnum() else 16):
        return
    from zxcvbn import zxcvbn  # its word lists take 14 MB, which most processes never need

    with _estimating:
        guesses = zxcvbn(password, user_inputs=[name])["guesses"]
    if guesses < _FEWEST_GUESSES:
        raise AccountError(
            "That password is among the first that anyone would guess. A few unrelated words make a good one."
        )


def hash_password(password: str) -> str:
    check_length(password)
    with _hashing:
        return generate_password_hash(_normalised(password), _METHOD)


def matches(password_hash: str | None, password: str) -> bool:
    """With no hash it takes just as long, so that timing does not tell which names exist."""
    with _hashing:
        return check_password_hash(password_hash or _DECOY, _normalised(password)) and bool(password_hash)


def _normalised(password: str, form: Literal["NFC", "NFKC"] = "NFKC") -> str:
    """Keyboards differ in how they compose accents. What is too long is cut first: sorting them is slow."""
    return unicodedata.normalize(form, password[: _LONGEST_AS_TYPED + 1].encode(errors="replace").decode())
