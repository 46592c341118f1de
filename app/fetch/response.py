"""The response to a fetch, and the validators that make the next request conditional."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from hashlib import sha256
from http.client import responses
from typing import NamedTuple

# Capped, so that a typo in Retry-After cannot stop a site from being fetched for ever.
LONGEST_RETRY_AFTER = timedelta(days=7)

_SAFE_TO_ECHO = re.compile(r"[ -~\x80-\xff]{1,500}")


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
        """The time given by a 429's or 503's Retry-After header (RFC 9110, section 10.2.3)."""
        if self.status not in (429, 503) or not (text := self.headers.get("Retry-After", "").strip()):
            return None
        if re.fullmatch(r"[0-9]+", text):
            wait = timedelta(seconds=min(float(text), LONGEST_RETRY_AFTER.total_seconds()))
        else:
            try:
                moment = parsedate_to_datetime(text)
                wait = moment.replace(tzinfo=moment.tzinfo or UTC) - now
            except (ValueError, OverflowError):
                return None
        return now + min(wait, LONGEST_RETRY_AFTER) if wait > timedelta() else None

    def asks_for_backoff(self, now: datetime) -> bool:
        """Whether the host asks for a back-off, with a 429 or a Retry-After."""
        return self.status == 429 or self.retry_at(now) is not None

    def _safe_header(self, header: str) -> str | None:
        value = self.headers.get(header, "").strip()
        return value if _SAFE_TO_ECHO.fullmatch(value) else None
