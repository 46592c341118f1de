"""The registration record: rssnetwork.json. See the hub's page /docs/protocol#record."""

import re
from dataclasses import dataclass

from app.protocol.fields import DocumentError, FieldReader, quoted
from app.protocol.names import dns_name

RECORD = "rssnetwork.json"
MAX_RECORD_BYTES = 256 * 1024


@dataclass(frozen=True)
class Record:
    shares_url: str | None  # None when the record says `listed: false`
    requested_at: str | None = None  # only ever compared with an earlier one


class RecordError(DocumentError):
    """It keeps a usable `sharesUrl`, so that the other documents' errors can be listed with its own."""

    def __init__(self, problems: list[str], shares_url: str | None) -> None:
        super().__init__(*problems)
        self.shares_url = shares_url


def record_url(server: str) -> str:
    return f"https://{server}/.well-known/{RECORD}"


def read_record(body: bytes, server: str) -> Record:
    reader = FieldReader(RECORD)
    top = reader.open(body, server)
    listed = top.get("listed")
    if not isinstance(listed, bool):
        reader.refuse(top, "listed", "set it to true to join or false to leave, without quotes")
    shares_url = None if listed is False else bare_origin(top.get("sharesUrl"))
    if listed is not False and shares_url is None:
        mend = "set it to a bare https origin such as https://shares.example.org, with no path, port or IP"
        reader.refuse(top, "sharesUrl", mend)
    if reader.errors:
        raise RecordError(reader.errors, shares_url)
    requested_at = top.get("requestedAt")
    return Record(shares_url, None if requested_at is None else quoted(requested_at))


def bare_origin(value: object) -> str | None:
    match = re.fullmatch(r"(?i)https://([^/]+)/?", value.strip()) if isinstance(value, str) else None
    host = dns_name(match[1]) if match else None
    return f"https://{host}" if host else None
