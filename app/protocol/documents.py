"""Reads and validates the protocol's three documents. Each is specified on the hub's /docs/protocol.

- rssnetwork.json, the registration record (#record)
- server.json, the server's profile (#profile)
- shares.json, the roster of people and their feeds (#people)
"""

import re
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from app.protocol.fields import MAX_WARNINGS, DocumentError, FieldReader, JsonObject, Link, Links, quoted
from app.protocol.json_types import Address, Shape, about
from app.protocol.urls import dns_name, web_url

RECORD = "rssnetwork.json"
MAX_RECORD_BYTES = 256 * 1024

PROFILE = "server.json"
MAX_PROFILE_BYTES = 256 * 1024
MAX_NAME, MAX_DESCRIPTION, MAX_OPERATOR = 80, 1000, 200

ROSTER = "shares.json"
MAX_ROSTER_BYTES = 16 * 1024 * 1024
MAX_PEOPLE, MAX_FEEDS = 10_000, 200
MAX_HANDLE, MAX_DISPLAY_NAME, MAX_BIO = 64, 80, 500
MAX_FEED_TITLE, MAX_FEED_DESCRIPTION = 200, 500

_HANDLE = re.compile(rf"[a-z0-9-]{{1,{MAX_HANDLE}}}")
_BASENAME = re.compile(r"saved|(?:tag|cat)-[A-Za-z0-9_-]{1,196}")
# Web servers decode these before resolving "..", so they would lead out of the person's folder.
_ESCAPED_SLASH = re.compile(r"%2f|%5c", re.IGNORECASE)


@dataclass(frozen=True)
class Record:
    shares_url: str | None  # None when the record says `listed: false`
    requested_at: str | None = None  # only ever compared with an earlier one


@dataclass(frozen=True)
class Profile:
    title: str  # the document's `name`; everywhere else in the hub, a server's name is its host
    description: str | None
    operator: str | None
    website: str | None
    links: list[Link]
    avatar_url: str | None
    warnings: list[str]


class FeedEntry(Shape, kw_only=True):
    basename: str
    title: str
    description: str | None = None
    xml_url: Annotated[Address, about("The address to follow.")] = msgspec.field(name="xml")
    html_url: Address | None = msgspec.field(name="html", default=None)


# Each field is published as it is, and all but `feeds` are stored in the column of `people` with that name.
class PersonEntry(Shape, kw_only=True):
    handle: str
    display_name: str
    bio: str | None = None
    website: Address | None = None
    links: Links
    avatar_url: Address | None = None
    feeds: list[Annotated[FeedEntry, msgspec.Meta(title="SharedFeed")]]


PERSON_COLUMNS = tuple(name for name in PersonEntry.__struct_fields__ if name != "feeds")


@dataclass(frozen=True)
class Roster:
    people: list[PersonEntry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    handle_by_warning: dict[str, str] = field(default_factory=dict)  # for warnings about one person
    updated_at: str | None = None  # as written


class RecordError(DocumentError):
    """An invalid record. It carries any usable `sharesUrl`, so the other documents can be checked too."""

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
        fix = "set it to a bare https origin such as https://shares.example.org, with no path, port or IP"
        reader.refuse(top, "sharesUrl", fix)
    if reader.errors:
        raise RecordError(reader.errors, shares_url)
    requested_at = top.get("requestedAt")
    return Record(shares_url, None if requested_at is None else quoted(requested_at))


def bare_origin(value: object) -> str | None:
    """An https origin with no path, port or IP address, normalised; None for anything else."""
    match = re.fullmatch(r"(?i)https://([^/]+)/?", value.strip()) if isinstance(value, str) else None
    host = dns_name(match[1]) if match else None
    return f"https://{host}" if host else None


def profile_url(shares_url: str) -> str:
    return f"{shares_url}/{PROFILE}"


def read_profile(body: bytes, server: str, shares_url: str) -> Profile:
    reader = FieldReader(PROFILE)
    top = reader.open(body, server)
    title = reader.text(top.get("name"), "name", MAX_NAME) or ""
    if not title:
        reader.refuse(top, "name", "set it to what visitors should call the server")
    reader.raise_errors()
    return Profile(
        title=title,
        description=reader.text(top.get("description"), "description", MAX_DESCRIPTION),
        operator=reader.text(top.get("operator"), "operator", MAX_OPERATOR),
        website=reader.url(top.get("website"), "website"),
        links=reader.links(top.get("links"), "links"),
        avatar_url=reader.avatar(top.get("avatarUrl"), "avatarUrl", shares_url),
        warnings=reader.warnings,
    )


def roster_url(shares_url: str) -> str:
    return f"{shares_url}/shares/{ROSTER}"


def read_roster(body: bytes, server: str, shares_url: str, max_warnings: int = MAX_WARNINGS) -> Roster:
    reader = FieldReader(ROSTER, max_warnings)
    top = reader.open(body, server)
    if not isinstance(top.get("users"), dict):
        reader.refuse(top, "users", "make it an object keyed by handle, or {} if nobody is sharing")
    reader.raise_errors()

    people: list[PersonEntry] = []
    for handle, entry in top["users"].items():
        where = f"users[{quoted(handle)}]"
        reader.handle = handle if is_handle(handle) else None
        if len(people) == MAX_PEOPLE:
            limit = f"a server may list {MAX_PEOPLE:,} people"
            reader.warn(where, f"and everyone after were dropped: {limit}", always=True)
            break
        if handle == "shares":
            reader.warn(where, "was dropped: that handle is reserved; choose another")
        elif reader.handle is None:
            reader.warn(where, f"was dropped: a handle is 1 to {MAX_HANDLE} of a-z, 0-9 and -")
        elif not isinstance(entry, dict):
            reader.warn(where, f"was dropped: it is {quoted(entry)}; make it an object")
        else:
            people.append(_person(reader, handle, entry, shares_url))
    updated_at = top.get("updatedAt")
    is_time = isinstance(updated_at, str) and re.fullmatch(r"[0-9TZ:.+-]{10,40}", updated_at)
    return Roster(people, reader.warnings, reader.handle_by_warning, updated_at if is_time else None)


def is_handle(text: str) -> bool:
    return text != "shares" and _HANDLE.fullmatch(text) is not None


def is_basename(text: str) -> bool:
    return _BASENAME.fullmatch(text) is not None


def _person(reader: FieldReader, handle: str, entry: JsonObject, shares_url: str) -> PersonEntry:
    where = f"users.{handle}"
    return PersonEntry(
        handle=handle,
        display_name=reader.text(entry.get("displayName"), f"{where}.displayName", MAX_DISPLAY_NAME)
        or handle,
        bio=reader.text(entry.get("bio"), f"{where}.bio", MAX_BIO),
        website=reader.url(entry.get("website"), f"{where}.website"),
        links=reader.links(entry.get("links"), f"{where}.links"),
        avatar_url=reader.avatar(entry.get("avatarUrl"), f"{where}.avatarUrl", shares_url),
        feeds=_feeds(reader, entry.get("feeds"), f"{where}.feeds", f"{shares_url}/shares/{handle}/"),
    )


def _feeds(reader: FieldReader, value: object, where: str, folder: str) -> list[FeedEntry]:
    feeds: dict[str, FeedEntry] = {}
    for index, entry in enumerate(reader.entries(value, where)):
        here = f"{where}[{index}]"
        if len(feeds) == MAX_FEEDS:
            limit = f"a person may list {MAX_FEEDS} feeds"
            reader.warn(here, f"and any after it were dropped: {limit}", always=True)
            break
        feed = _feed(reader, entry, here, folder)
        if feed and feed.basename in feeds:
            reader.warn(here, f'was dropped: "basename" repeats "{feed.basename}"; give each feed its own')
        elif feed:
            feeds[feed.basename] = feed
    return list(feeds.values())


def _feed(reader: FieldReader, entry: object, where: str, folder: str) -> FeedEntry | None:
    if not isinstance(entry, dict):
        reader.warn(where, f"was dropped: it is {quoted(entry)}; make it an object")
        return None
    basename, xml, html = entry.get("basename"), entry.get("xml"), entry.get("html")
    xml_url, html_url = _url_under(xml, folder), _url_under(html, folder)
    if not isinstance(basename, str) or not is_basename(basename):
        problem = f'"basename" is {quoted(basename)}; use saved, tag-<id> or cat-<id>'
    elif xml_url is None:
        problem = f'"xml" is {quoted(xml)}; use an address under {folder}'
    elif html_url is None and html not in (None, ""):
        problem = f'"html" is {quoted(html)}; use an address under {folder}'
    else:
        title = reader.text(entry.get("title"), f"{where}.title", MAX_FEED_TITLE)
        description = reader.text(entry.get("description"), f"{where}.description", MAX_FEED_DESCRIPTION)
        return FeedEntry(
            basename=basename,
            title=title or basename,
            description=description,
            xml_url=xml_url,
            html_url=html_url,
        )
    reader.warn(where, f"was dropped: {problem}")
    return None


def _url_under(value: object, folder: str) -> str | None:
    """The serialised address if it is under `folder`, or else None."""
    href = web_url(value) if isinstance(value, str) else None
    if href and href.startswith(folder) and not _ESCAPED_SLASH.search(href.partition("?")[0]):
        return href
    return None
