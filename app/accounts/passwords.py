"""Password rules and hashes."""

import threading
import unicodedata

from werkzeug.security import check_password_hash, generate_password_hash

from app.errors import HubError

SHORTEST_PASSWORD, LONGEST_PASSWORD = 8, 1024

# One of OWASP's equivalent settings for scrypt: 32 MB a hash, so only two are worked out at a time.
_METHOD = "scrypt:32768:8:3"
_DECOY = f"{_METHOD}$decoy${'0' * 128}"
_hashing = threading.BoundedSemaphore(2)


class AccountError(HubError):
    pass


def check_length(password: str) -> None:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise AccountError(f"A password has {SHORTEST_PASSWORD} to {LONGEST_PASSWORD:,} characters.")


def hash_password(password: str) -> str:
    check_length(password)
    with _hashing:
        return generate_password_hash(_normalised(password), _METHOD)


def matches(password_hash: str | None, password: str) -> bool:
    """With no hash it takes just as long, so that timing does not tell which names exist."""
    against = password_hash or _DECOY
    with _hashing:
        return check_password_hash(against, _normalised(password[: LONGEST_PASSWORD + 1])) and bool(
            password_hash
        )


def _normalised(password: str) -> str:
    """Keyboards differ in how they compose accents."""
    return unicodedata.normalize("NFKC", password.encode(errors="replace").decode())
