"""The operator's file: the server, its people, and where each one's shares are read."""

import re
import tomllib
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ada_url import URL

from app.parsing.decoding import decode
from app.protocol import profile, roster
from app.protocol.fields import MAX_LINK_LABEL, MAX_LINKS, Link
from app.protocol.names import BadServerNameError, server_name
from app.protocol.record import bare_origin
from app.protocol.urls import origin_of, publisher_of, web_url
from app.publishing.kinds import KINDS, MINIFLUX
from app.publishing.toml_table import ConfigError, Table, nearest

DEFAULT_TIMEOUT = 20
MAX_TOPIC = 80
MAX_AVATAR_BYTES = 2 * 1024 * 1024
# No SVG, which could run script on the operator's origin.
AVATAR_TYPES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif")
SHARE_CHOICES = ("starred", "shared")

_ABOUT = ("name", "website", "links", "avatar")
_SERVER_ONLY = ("server", "folder", "hubs", "listed", "shares_url", "description", "operator", "upload")
_SOURCE_KEYS = ("kind", "url", "topic", "timeout")
_MINIFLUX_KEYS = ("token", "token_env", "share", "categories")
_TAG_KEYS = ("tags", "hide_tags")


@dataclass(frozen=True)
class Source:
    place: str  # in the file, as in people.ada.sources[1]
    kind: str
    url: str = field(repr=False)
    topic: str | None = None
    timeout: int = DEFAULT_TIMEOUT
    token: str | None = field(default=None, repr=False)
    token_env: str | None = field(default=None, repr=False)
    share: str | None = None
    categories: tuple[str, ...] = ()
    tags: tuple[str, ...] | None = None  # the only ones to publish
    hide_tags: tuple[str, ...] = ()


class About(NamedTuple):
    """What a server and a person both have."""

    name: str
    website: str | None = None
    links: tuple[Link, ...] = ()
    avatar: Path | None = None


@dataclass(frozen=True)
class Person:
    handle: str
    about: About
    bio: str | None
    sources: list[Source]


@dataclass(frozen=True)
class Config:
    file: Path
    server: str
    shares_url: str
    folder: Path
    listed: bool
    about: About
    description: str | None
    operator: str | None
    hubs: list[str]
    upload: str | None = field(repr=False)
    people: list[Person]

    @property
    def state_file(self) -> Path:
        return self.file.with_name(f"{self.file.name}.state")


def load_config(file: Path) -> Config:
    try:
        return _config(Table(tomllib.loads(decode(file.read_bytes()))), file.absolute())
    except FileNotFoundError as error:
        raise ConfigError(f"{file} does not exist; rssnetwork publish --init {file} writes one.") from error
    except tomllib.TOMLDecodeError as error:
        mend = "Text goes in straight quotes, and in 'single' ones if it holds a backslash."
        raise ConfigError(f"{file} is not valid TOML: {error}. {mend}") from error
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from error


def allowed_handle(typed: str) -> str:
    """The handle itself if the protocol allows it, or else one like it."""
    if roster.is_handle(typed):
        return typed
    plain = unicodedata.normalize("NFKD", typed.casefold()).encode("ascii", "ignore").decode()
    handle = "-".join(re.findall("[a-z0-9]+", plain))[: roster.MAX_HANDLE] or "reader"
    return handle if roster.is_handle(handle) else f"{handle}-1"


def hub_origin(typed: str) -> str | None:
    href = web_url(typed if "://" in typed else f"https://{typed}")
    return href and origin_of(href)


def source_url(typed: str) -> str | None:
    """Unlike a published address, it keeps any user name and password."""
    return URL(typed).href if re.match("(?i)https?://", typed) and URL.can_parse(typed) else None


def _config(top: Table, file: Path) -> Config:
    top.allow((*_SERVER_ONLY, *_ABOUT, "people"))
    try:
        server = server_name(top.required("server", 'add a line such as server = "reader.example.org"'))
    except BadServerNameError:
        top.refuse("server", "must be a host name such as reader.example.org, with no port, path or IP.")
    shares_url = bare_origin(top.text("shares_url") or f"https://{server}") or top.refuse(
        "shares_url", "must be an origin such as https://shares.example.org, with no path, port or IP."
    )
    folder = _path(file, top.required("folder", 'say where to write, as in folder = "public"'))
    if file.resolve().is_relative_to(folder) or file.parent.resolve().is_relative_to(folder):
        top.refuse("folder", 'holds this file, whose tokens would be served too; use one such as "public".')
    hubs = [
        hub_origin(hub) or top.refuse("hubs", "must hold addresses such as https://hub.example.org.")
        for hub in top.texts("hubs")
    ]
    people = top.table("people")
    if len(people.values) > roster.MAX_PEOPLE:
        top.refuse("people", f"has too many; a server may list {roster.MAX_PEOPLE:,}.")
    listed = [_person(people, handle, file) for handle in people.values]
    _refuse_a_half_renamed_copy(people, listed)
    name = top.required("name", "say what visitors should call the server", profile.MAX_NAME)
    return Config(
        file=file,
        server=server,
        shares_url=shares_url,
        folder=folder,
        listed=top.switch("listed", True),
        about=_about(top, name, file),
        description=top.text("description", profile.MAX_DESCRIPTION),
        operator=top.text("operator", profile.MAX_OPERATOR),
        hubs=list(dict.fromkeys(hubs)),
        upload=top.text("upload"),
        people=listed,
    )


def _person(people: Table, handle: str, file: Path) -> Person:
    if (allowed := allowed_handle(handle)) != handle:
        rule = f"up to {roster.MAX_HANDLE} of a-z, 0-9 and -, and not “shares”"
        people.refuse(handle, f'is not a handle that the protocol allows ({rule}); use "{allowed}".')
    table = people.table(handle)
    table.allow((*_ABOUT, "bio", "sources"), _SERVER_ONLY)
    about = _about(table, table.text("name", roster.MAX_DISPLAY_NAME) or handle, file)
    return Person(
        handle, about, table.text("bio", roster.MAX_BIO), list(map(_source, table.tables("sources")))
    )


def _refuse_a_half_renamed_copy(people: Table, listed: list[Person]) -> None:
    """Its sources still have the first person's handle, and would be published as theirs."""
    most_sources = 0
    for person in listed:
        table = people.table(person.handle)
        if most_sources > 1 and "sources" not in table.values:
            table.refuse("sources", f"is missing; begin each with [[{table.path}.sources]], or set it to [].")
        most_sources = max(most_sources, len(person.sources))


def _source(table: Table) -> Source:
    table.allow((*_SOURCE_KEYS, *_MINIFLUX_KEYS, *_TAG_KEYS), _SERVER_ONLY)
    kind = table.required("kind", f"use one of {', '.join(KINDS)}").lower()
    if kind not in KINDS:
        table.refuse("kind", f'"{kind[:20]}" is not a known kind; {nearest(kind, KINDS)}')
    example = f"such as {KINDS[kind].example}"
    url = source_url(table.required("url", f"give an address {example}"))
    if url is None:
        table.refuse("url", f"must be a whole address, {example}.")
    if kind == "feed":  # read as that, a known program would pass none of its checks
        kind = next((name for name, each in KINDS.items() if each.address and each.address.search(url)), kind)
    topic, timeout = table.text("topic", MAX_TOPIC), table.whole_number("timeout", DEFAULT_TIMEOUT, 600)
    if kind != MINIFLUX:
        for key in filter(table.values.__contains__, _MINIFLUX_KEYS):
            table.refuse(key, "is for Miniflux only; remove it, since this kind’s url says all.")
        hidden = tuple(table.texts("hide_tags"))
        return Source(table.path, kind, url, topic, timeout, tags=_tags(table), hide_tags=hidden)

    for key in filter(table.values.__contains__, _TAG_KEYS):
        table.refuse(key, "is not for Miniflux; remove it, since only what categories names is published.")
    token, token_env, share = table.text("token"), table.text("token_env"), table.text("share")
    if bool(token) == bool(token_env):
        table.refuse("token", "or token_env must give the person’s API key; set one of the two.")
    if share not in SHARE_CHOICES:
        table.refuse("share", 'must be "starred" or "shared": stars are private, so there is no default.')
    if table.values.get("categories") == []:
        table.refuse("categories", "is empty; name some, or remove it to share from them all.")
    return Source(
        table.path, kind, url, topic, timeout, token, token_env, share, tuple(table.texts("categories"))
    )


def _tags(table: Table) -> tuple[str, ...] | None:
    """True is all of them, and false none."""
    given = table.values.get("tags", True)
    if given in ("true", "false"):
        table.refuse("tags", 'must be true or false, without quotes, or a list such as ["one", "two"].')
    return None if given is True else () if given is False else tuple(table.texts("tags"))


def _about(table: Table, name: str, file: Path) -> About:
    return About(name, table.url("website"), _links(table), _avatar(table, file))


def _links(table: Table) -> tuple[Link, ...]:
    """Each is an address, or a table with a label too."""
    given = table.values.get("links", [])
    entries = [
        each if isinstance(each, dict) else {"url": each}
        for each in (given if isinstance(given, list) else [given])
    ]
    if len(entries) > MAX_LINKS:
        table.refuse("links", f"has {len(entries)} entries; keep {MAX_LINKS} at most.")
    links: list[Link] = []
    for entry in Table({"links": entries}, table.path).tables("links"):
        entry.allow(("label", "url"))
        url = entry.url("url") or entry.refuse("url", "is missing; give the link’s address.")
        links.append(
            {"label": entry.text("label", MAX_LINK_LABEL) or publisher_of(url)[:MAX_LINK_LABEL], "url": url}
        )
    return tuple(links)


def _avatar(table: Table, file: Path) -> Path | None:
    if not (typed := table.text("avatar")):
        return None
    path = _path(file, typed)
    if "://" in typed or path.suffix.lower() not in AVATAR_TYPES:
        table.refuse(
            "avatar", f"must name an image file on this machine, ending in {', '.join(AVATAR_TYPES)}."
        )
    if not path.is_file():
        table.refuse("avatar", f"names {path}, which is not there; paths are relative to this file.")
    if path.stat().st_size > MAX_AVATAR_BYTES:
        table.refuse("avatar", f"is larger than {MAX_AVATAR_BYTES >> 20} MB; use a smaller image.")
    return path


def _path(file: Path, typed: str) -> Path:
    """Relative to the file, and with either kind of slash."""
    path = Path(typed.replace("\\", "/"))
    return (file.parent / (path.expanduser() if typed.startswith("~/") else path)).resolve()
