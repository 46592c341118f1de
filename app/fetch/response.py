"""The response to a fetch, and the validators that make the next request conditional."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from hashlib import sha256
from http.client import responses
from typing import NamedTuple

# Capped, so that a typo in Retry-After cannot stop a site from being fetched for ever.
LONGEST_RETRY_AFTER = timedelta(days=7)

_SAFE_TO_ECHO = re.compile(r"[ -~\x80-\xff]{1,500}")

_NUMBER = re.compile(r"[0-9]++(?>\.[0-9]++)?")
_RATE_LIMIT_PREFIXES = ("RateLimit", "X-RateLimit", "X-Rate-Limit")
# The IETF draft's single header: `"name";r=0;t=30` for each quota, or `remaining=0, reset=30` in draft 7.
_QUOTA_SEPARATOR = re.compile(r",(?!\s*+\w++=)")
_QUOTA_FIELD = re.compile(r"\b(r|t|remaining|reset)=([0-9]++)")
_FIRST_UNIX_TIME = 10**9  # a smaller number is a count of seconds


class Validators(NamedTuple):
    """ETag and Last-Modified for a conditional request, and a body digest to skip parsing if unchanged."""

    etag: str | None = None
    last_modified: str | None = None
    digest: str | None = None

    def conditions(self) -> dict[str, str]:
        headers = {"If-None-Match": self.etag, "If-Modified-Since": self.last_modified}
        return {name: value for name, value in headers.items() if value}

    def unconditional(self) -> "Validators":
        """Keep only the digest: the host must send the document, but an unchanged one is not parsed."""
        return Validators(digest=self.digest)


@dataclass(frozen=True)
class FetchResponse:
    url: str  # the final address, after redirects
    status: int
    headers: Mapping[str, str]
    body: bytes = b""
    cut: bool = False  # the body was truncated at the size limit
    moved_to: str | None = None  # where the leading run of permanent redirects ended
    cookies: Sequence[str] = ()  # its Set-Cookie headers

    @property
    def moved(self) -> bool:
        """Whether there were redirects, all of them permanent."""
        return self.moved_to == self.url

    @property
    def ok(self) -> bool:
        return self.status in (200, 203)

    @property
    def missing(self) -> bool:
        return self.status in (404, 410)

    @property
    def content_type(self) -> str | None:
        return self.headers.get("Content-Type")

    @property
    def error_message(self) -> str:
        """The status as an error message. The host's own reason phrase is untrusted, so it is not used."""
        return f"the server answered {self.status} {responses.get(self.status, '')}".rstrip()

    def validators(self, known: Validators) -> Validators:
        """The validators to keep. A 304 updates only those that it repeats (RFC 9111, section 4.3.4)."""
        etag, modified = self._safe_header("ETag"), self._safe_header("Last-Modified")
        if self.status == 304:
            return Validators(etag or known.etag, modified or known.last_modified, known.digest)
        return Validators(etag, modified, sha256(self.body).hexdigest()[:32])

    def is_unchanged(self, known: Validators) -> bool:
        """Whether the document is unchanged since `known` was stored."""
        if known.digest is None:
            return False
        return self.status == 304 or (self.ok and self.validators(known).digest == known.digest)

    def retry_at(self, now: datetime) -> datetime | None:
        """When a refusal says to come back: by Retry-After (RFC 9110, section 10.2.3), else by its quota."""
        if self.status in (429, 503) and (moment := _after(_wait(self.headers.get("Retry-After"), now), now)):
            return moment
        return self.quota_reset_at(now) if self.status in (403, 429, 503) else None

    def quota_reset_at(self, now: datetime) -> datetime | None:
        """When the host's rate limit resets, if the headers or a 429 say that it is spent."""
        quotas = self._quotas()
        spent = [reset for left, reset in quotas if _NUMBER.fullmatch(left) and float(left) < 1]
        resets = spent or [reset for _, reset in quotas if self.status == 429]
        waits = [wait for reset in resets if (wait := _reset_wait(reset, now)) is not None and wait >= 0]
        return _after(max(waits) + 1, now) if waits else None  # hosts round down, even to 0

    def asks_for_backoff(self, now: datetime) -> bool:
        """Whether the host asks for a back-off, with a 429 or a time to come back."""
        return self.status == 429 or self.retry_at(now) is not None

    def _quotas(self) -> list[tuple[str, str]]:
        """What remains of each rate limit, and its reset, as written."""
        get, quotas = self.headers.get, []
        for prefix in _RATE_LIMIT_PREFIXES:
            if reset := get(f"{prefix}-Reset-After") or get(f"{prefix}-Reset"):
                quotas.append((get(f"{prefix}-Remaining", "").strip(), reset.strip()))
        for quota in _QUOTA_SEPARATOR.split(get("RateLimit", "")[:1000]):
            fields = dict(_QUOTA_FIELD.findall(quota))
            if reset := fields.get("t") or fields.get("reset"):
                quotas.append((fields.get("r") or fields.get("remaining", ""), reset))
        return quotas

    def _safe_header(self, header: str) -> str | None:
        value = self.headers.get(header, "").strip()
        return value if _SAFE_TO_ECHO.fullmatch(value) else None


def _wait(header: str | None, now: datetime) -> float | None:
    """The seconds that a header gives, as a number or as an HTTP or ISO 8601 date."""
    if _NUMBER.fullmatch(text := (header or "").strip()):
        return float(text)
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        with suppress(ValueError, OverflowError):
            moment = parse(text)
            return (moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds()
    return None


def _reset_wait(reset: str, now: datetime) -> float | None:
    """Like `_wait`, but a reset may also be Unix time, in seconds or milliseconds."""
    if _NUMBER.fullmatch(reset) and (number := float(reset)) >= _FIRST_UNIX_TIME:
        return (number / 1000 if number >= 1000 * _FIRST_UNIX_TIME else number) - now.timestamp()
    return _wait(reset, now)


def _after(seconds: float | None, now: datetime) -> datetime | None:
    if seconds is None or seconds <= 0:
        return None
    return now + timedelta(seconds=min(seconds, LONGEST_RETRY_AFTER.total_seconds()))
