"""Typed settings, read from RSSNETWORK_* environment variables."""

import ipaddress
import os
import re
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

from ada_url import URL

from app.errors import HubError

PREFIX = "RSSNETWORK_"
DEFAULT_BIND = "127.0.0.1:8000"


class Route(NamedTuple):
    """Host names that match `pattern` connect to this address instead of their own."""

    pattern: str
    ip: str
    port: int


def _path(text: str) -> Path:
    try:
        return Path(text).expanduser().absolute()
    except RuntimeError as error:
        raise ValueError(f"begins with the home folder of an unknown user: {text!r}") from error


def _text(text: str) -> str:
    if re.search(r"[\x00-\x1f\ud800-\udfff]", text):
        raise ValueError("must be one line of UTF-8 text")
    return text


def _switch(on: str, off: str) -> Callable[[str], bool]:
    def read(text: str) -> bool:
        if text.lower() not in (on, off):
            raise ValueError(f"must be {on} or {off}, not {text!r}")
        return text.lower() == on

    return read


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,4}", text):
        raise ValueError(f"must be a whole number such as 0 or 1, not {text!r}")
    return int(text)


def _megabytes(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,6}", text):
        raise ValueError(f"must be a whole number of megabytes such as 500, not {text!r}")
    return int(text)


def _origin(text: str) -> str:
    url = URL(text) if URL.can_parse(text) else None
    if url is None or url.protocol not in ("http:", "https:") or url.href != f"{url.origin}/":
        raise ValueError("must be an origin with no path, such as https://hub.example.org")
    return url.origin


def _https_url(text: str) -> str:
    url = URL(text) if URL.can_parse(text) else None
    if url is None or url.protocol != "https:" or url.port or url.username or url.password:
        raise ValueError("must be an https address with no port, user name or password")
    return url.href


def _database_url(text: str) -> str:
    scheme, separator, rest = text.partition("://")
    place = re.fullmatch(r"(?:\[[^/]+\]|[^/:?]*)(?::[0-9]{1,5})?(?:[/?].*)?", rest.rpartition("@")[2])
    if separator and place and scheme in ("postgres", "postgresql", "postgresql+psycopg"):
        return f"postgresql+psycopg://{rest}"
    if scheme == "sqlite" and re.fullmatch(r"/[^:?]+", rest):
        return f"sqlite:///{_path(rest[1:])}"
    raise ValueError("must be postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE")


def _routes(text: str) -> tuple[Route, ...]:
    routes = []
    for entry in filter(None, map(str.strip, text.split(","))):
        match = re.fullmatch(r"([^=\s]+)=\[?([0-9a-fA-F.:]+)\]?:([0-9]{1,5})", entry)
        if not match or not 0 < int(match[3]) < 65536:
            raise ValueError(f"must be a comma-separated list of HOST-GLOB=IP:PORT, and {entry!r} is not one")
        routes.append(Route(match[1].lower(), str(ipaddress.ip_address(match[2])), int(match[3])))
    return tuple(routes)


def _domains(text: str) -> tuple[str, ...]:
    names = text.lower().replace(",", " ").split()
    for name in names:
        if not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", name):
            raise ValueError(f"must be a comma-separated list of domains, and {name!r} is not one")
    return tuple(names)


def _ca_bundle(text: str) -> Path:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(_path(text))
    except OSError as error:
        raise ValueError(f"must be a readable file of PEM certificates, and {text!r} is not") from error
    return _path(text)


def _about(read: Callable[[str], object], help: str) -> dict[str, object]:
    return {"read": read, "help": help}


@dataclass(frozen=True)
class Settings:
    data_dir: Path = field(
        default_factory=lambda: _path("instance"),
        metadata=_about(_path, "Folder for the SQLite file, its backups and the generated secret key."),
    )
    database_url: str | None = field(
        default=None, repr=False, metadata=_about(_database_url, "A PostgreSQL database, in place of SQLite.")
    )
    base_url: str = field(
        default=f"http://{DEFAULT_BIND}",
        metadata=_about(_origin, "The hub's public origin, used in links and the user agent."),
    )
    site_name: str = field(default="RSS Network", metadata=_about(_text, "The hub's name."))
    contact: str | None = field(
        default=None, metadata=_about(_text, "Where publishers and operators can reach the hub's owner.")
    )
    source_url: str | None = field(
        default=None, metadata=_about(_https_url, "The repository that operators install the command from.")
    )
    signup: bool = field(
        default=True, metadata=_about(_switch("open", "closed"), "Whether visitors may create accounts.")
    )
    trusted_proxies: int = field(default=0, metadata=_about(_count, "How many proxies stand in front."))
    scheduler: bool = field(
        default=True, metadata=_about(_switch("on", "off"), "Whether the site crawls by itself.")
    )
    rate_limits: bool = field(
        default=True, metadata=_about(_switch("on", "off"), "Whether callers are rate-limited.")
    )
    connect_to: tuple[Route, ...] = field(
        default=(), metadata=_about(_routes, "Host names to connect elsewhere, as curl's --connect-to.")
    )
    ca_bundle: Path | None = field(
        default=None, metadata=_about(_ca_bundle, "The certificate authorities to trust.")
    )
    webhook_url: str | None = field(
        default=None, repr=False, metadata=_about(_https_url, "Where to announce what needs a decision.")
    )
    official_domains: tuple[str, ...] = field(
        default=(), metadata=_about(_domains, "More domains that earn the official mark.")
    )
    export_dir: Path | None = field(
        default=None, metadata=_about(_path, "A folder to keep filled with the public documents.")
    )
    server_quota_mb: int = field(
        default=2000, metadata=_about(_megabytes, "How much the shares of one server may take.")
    )
    account_quota_mb: int = field(
        default=500, metadata=_about(_megabytes, "How much the feeds that one account follows may take.")
    )
    unfollowed_quota_mb: int = field(
        default=200, metadata=_about(_megabytes, "How much all the feeds that nobody follows may take.")
    )
    web_feeds_quota_mb: int | None = field(
        default=None, metadata=_about(_megabytes, "How much all web feeds together may take.")
    )
    backups: int = field(default=5, metadata=_about(_count, "How many daily SQLite backups to keep."))

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data_dir / 'hub.sqlite'}"

    @property
    def is_https(self) -> bool:
        return self.base_url.startswith("https:")


def load_settings(environ: Mapping[str, str] = os.environ, bind: str = DEFAULT_BIND) -> Settings:
    """Read the settings; an empty variable counts as unset."""
    values: dict[str, Any] = {"base_url": f"http://{bind}"}
    for setting in fields(Settings):
        name = PREFIX + setting.name.upper()
        if text := environ.get(name, "").strip():
            try:
                values[setting.name] = setting.metadata["read"](text)
            except ValueError as error:
                raise HubError(f"{name}: {error}") from error
    return Settings(**values)
