"""Loads and validates the operator's TOML file: the server, its people, and their sources.

Each error is one line that names the key and the fix.
"""

import json
import re
import tomllib
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from ada_url import URL

from app.errors import HubError
from app.parsing.text import decode
from app.protocol import documents
from app.protocol.documents import bare_origin
from app.protocol.fields import MAX_LINK_LABEL, MAX_LINKS, Link, clean
from app.protocol.urls import BadServerNameError, origin_of, publisher_of, server_name, web_url
from app.publisher.kinds import KINDS, MINIFLUX

DEFAULT_TIMEOUT = 20
MAX_TOPIC = 80
MAX_AVATAR_BYTES = 2 * 1024 * 1024
# No SVG, which could run script on the operator's origin.
AVATAR_TYPES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".avif")
SHARE_CHOICES = ("starred", "shared")

_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")

_ABOUT = ("name", "website", "links", "avatar")
_SERVER_ONLY = ("server", "folder", "hubs", "listed", "shares_url", "description", "operator", "upload")
_SOURCE_KEYS = ("kind", "url", "topic", "timeout", "notes")
_MINIFLUX_KEYS = ("token", "token_env", "share", "categories")
_TAG_KEYS = ("tags", "hide_tags")


class ConfigError(HubError):
    """A mistake in the file. The message never repeats a value that could be a token."""


@dataclass(frozen=True)
class Source:
    key_path: str  # as in people.ada.sources[1]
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
    notes: bool = False  # publish the person's notes as remarks


class About(NamedTuple):
    """The profile fields that a server and a person share."""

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
        fix = "Text goes in straight quotes, and in 'single' ones if it holds a backslash."
        raise ConfigError(f"{file} is not valid TOML: {error}. {fix}") from error
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from error


def allowed_handle(typed: str) -> str:
    """The handle itself if the protocol allows it, or else a similar one that it does."""
    if documents.is_handle(typed):
        return typed
    plain = unicodedata.normalize("NFKD", typed.casefold()).encode("ascii", "ignore").decode()
    handle = "-".join(re.findall("[a-z0-9]+", plain))[: documents.MAX_HANDLE] or "reader"
    return handle if documents.is_handle(handle) else f"{handle}-1"


def hub_origin(typed: str) -> str | None:
    href = web_url(typed if "://" in typed else f"https://{typed}")
    return href and origin_of(href)


def source_url(typed: str) -> str | None:
    """A source's http(s) address, or None. Unlike a published one, it keeps any user name and password."""
    return URL(typed).href if re.match("(?i)https?://", typed) and URL.can_parse(typed) else None


def suggestion(word: str, known: Collection[str]) -> str:
    """The fix to suggest for an unknown word: the closest known one, or else all of them."""
    close = get_close_matches(word.lower(), known, 1, cutoff=0.55)
    return f'did you mean "{close[0]}"?' if close else f"use one of {', '.join(known)}."


class Table:
    """One TOML table, with typed getters that raise ConfigError."""

    def __init__(self, values: dict[str, Any], path: str = "") -> None:
        self.values, self.path = values, path

    def name_of(self, key: str) -> str:
        spelled = key if _BARE_KEY.fullmatch(key) else json.dumps(key, ensure_ascii=False)
        return f"{self.path}.{spelled}" if self.path else spelled

    def refuse(self, key: str, problem: str) -> NoReturn:
        raise ConfigError(f"{self.name_of(key)} {problem}")

    def check_keys(self, keys: Collection[str], misplaced: Collection[str] = ()) -> None:
        """Refuse unknown keys.

        `misplaced` are top-level keys, which land in the last table when added at the end of the file.
        """
        for key in self.values:
            if key not in keys and key in misplaced:
                self.refuse(key, "belongs at the top of the file; move it above the first [people…] line.")
            if key not in keys:
                self.refuse(key, f"is not a known key; {suggestion(key, keys)}")

    def text(self, key: str, limit: int = 4096) -> str | None:
        value = self.values.get(key, "")
        if not isinstance(value, str):
            self.refuse(key, "must be text; put it in quotes.")
        text = clean(value.replace("\t", " ")).strip()
        if len(text) > limit:
            self.refuse(key, f"has {len(text):,} characters; shorten it to {limit:,}.")
        return text or None

    def required(self, key: str, fix: str, limit: int = 4096) -> str:
        return self.text(key, limit) or self.refuse(key, f"is missing; {fix}.")

    def url(self, key: str) -> str | None:
        text = self.text(key)
        return text and (
            web_url(text) or self.refuse(key, "must be a whole address, beginning with https://.")
        )

    def boolean(self, key: str, default: bool) -> bool:
        value = self.values.get(key, default)
        return (
            value if isinstance(value, bool) else self.refuse(key, "must be true or false, without quotes.")
        )

    def whole_number(self, key: str, default: int, maximum: int) -> int:
        value = self.values.get(key, default)
        if type(value) is not int or not 0 < value <= maximum:
            self.refuse(key, f"must be a whole number from 1 to {maximum}, without quotes.")
        return value

    def texts(self, key: str) -> list[str]:
        """A list of strings. A single string counts as a list of one."""
        value = self.values.get(key, [])
        texts = value if isinstance(value, list) else [value]
        if not all(isinstance(text, str) and text.strip() for text in texts):
            self.refuse(key, 'must be a list of texts in quotes, as in ["one", "two"].')
        return [text.strip() for text in texts]

    def table(self, key: str) -> "Table":
        value = self.values.get(key, {})
        if not isinstance(value, dict):
            example = self.name_of(key) + ("" if self.path else ".HANDLE")
            self.refuse(key, f"must be a table; begin it with [{example}], in single brackets.")
        return Table(value, self.name_of(key))

    def tables(self, key: str) -> Iterator["Table"]:
        value = self.values.get(key, [])
        for number, each in enumerate(value if isinstance(value, list) else [value], 1):
            if not isinstance(each, dict):
                self.refuse(key, f"must be a list of tables; begin each with [[{self.name_of(key)}]].")
            yield Table(each, f"{self.name_of(key)}[{number}]")


def _config(top: Table, file: Path) -> Config:
    top.check_keys((*_SERVER_ONLY, *_ABOUT, "people"))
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
    if len(people.values) > documents.MAX_PEOPLE:
        top.refuse("people", f"has too many; a server may list {documents.MAX_PEOPLE:,}.")
    persons = [_person(people, handle, file) for handle in people.values]
    _refuse_a_half_renamed_copy(people, persons)
    name = top.required("name", "say what visitors should call the server", documents.MAX_NAME)
    return Config(
        file=file,
        server=server,
        shares_url=shares_url,
        folder=folder,
        listed=top.boolean("listed", True),
        about=_about(top, name, file),
        description=top.text("description", documents.MAX_DESCRIPTION),
        operator=top.text("operator", documents.MAX_OPERATOR),
        hubs=list(dict.fromkeys(hubs)),
        upload=top.text("upload"),
        people=persons,
    )


def _person(people: Table, handle: str, file: Path) -> Person:
    if (allowed := allowed_handle(handle)) != handle:
        rule = f"up to {documents.MAX_HANDLE} of a-z, 0-9 and -, and not “shares”"
        people.refuse(handle, f'is not a handle that the protocol allows ({rule}); use "{allowed}".')
    table = people.table(handle)
    table.check_keys((*_ABOUT, "bio", "sources"), _SERVER_ONLY)
    about = _about(table, table.text("name", documents.MAX_DISPLAY_NAME) or handle, file)
    return Person(
        handle, about, table.text("bio", documents.MAX_BIO), list(map(_source, table.tables("sources")))
    )


def _refuse_a_half_renamed_copy(people: Table, persons: list[Person]) -> None:
    """Catch a person's block that was copied without changing the handle in its `sources` lines.

    Those sources would be published as the first person's.
    """
    max_sources = 0
    for person in persons:
        table = people.table(person.handle)
        if max_sources > 1 and "sources" not in table.values:
            table.refuse("sources", f"is missing; begin each with [[{table.path}.sources]], or set it to [].")
        max_sources = max(max_sources, len(person.sources))


def _source(table: Table) -> Source:
    table.check_keys((*_SOURCE_KEYS, *_MINIFLUX_KEYS, *_TAG_KEYS), _SERVER_ONLY)
    kind = table.required("kind", f"use one of {', '.join(KINDS)}").lower()
    if kind not in KINDS:
        table.refuse("kind", f'"{kind[:20]}" is not a known kind; {suggestion(kind, KINDS)}')
    example = f"such as {KINDS[kind].example}"
    url = source_url(table.required("url", f"give an address {example}"))
    if url is None:
        table.refuse("url", f"must be a whole address, {example}.")
    if kind == "feed":  # a known program read as a plain feed would skip its privacy checks
        kind = next((name for name, each in KINDS.items() if each.address and each.address.search(url)), kind)
    topic, timeout = table.text("topic", MAX_TOPIC), table.whole_number("timeout", DEFAULT_TIMEOUT, 600)
    notes = table.boolean("notes", False)
    if kind != MINIFLUX:
        for key in filter(table.values.__contains__, _MINIFLUX_KEYS):
            table.refuse(key, "is for Miniflux only; remove it, since this kind’s url says all.")
        hidden = tuple(table.texts("hide_tags"))
        return Source(table.path, kind, url, topic, timeout, tags=_tags(table), hide_tags=hidden, notes=notes)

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
    """The tags to publish: None for all (`tags = true`), and empty for none (`tags = false`)."""
    given = table.values.get("tags", True)
    if given in ("true", "false"):
        table.refuse("tags", 'must be true or false, without quotes, or a list such as ["one", "two"].')
    return None if given is True else () if given is False else tuple(table.texts("tags"))


def _about(table: Table, name: str, file: Path) -> About:
    return About(name, table.url("website"), _links(table), _avatar(table, file))


def _links(table: Table) -> tuple[Link, ...]:
    """The `links` key. Each entry is an address, or a table of `url` and `label`."""
    given = table.values.get("links", [])
    entries = [
        each if isinstance(each, dict) else {"url": each}
        for each in (given if isinstance(given, list) else [given])
    ]
    if len(entries) > MAX_LINKS:
        table.refuse("links", f"has {len(entries)} entries; keep {MAX_LINKS} at most.")
    links: list[Link] = []
    for entry in Table({"links": entries}, table.path).tables("links"):
        entry.check_keys(("label", "url"))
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
    """Resolve a path relative to the config file. Either kind of slash is accepted."""
    path = Path(typed.replace("\\", "/"))
    return (file.parent / (path.expanduser() if typed.startswith("~/") else path)).resolve()
