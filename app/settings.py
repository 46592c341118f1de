"""Typed settings, read from RSSNETWORK_* environment variables."""

import ipaddress
import os
import re
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ada_url import URL

from app.errors import HubError

PREFIX = "RSSNETWORK_"
DEFAULT_BIND = "127.0.0.1:8000"
DEFAULT_WEB_FEEDS_QUOTA_MB = 2000


class Route(NamedTuple):
    """A CONNECT_TO entry: hosts that match `pattern` are reached at this IP address and port."""

    pattern: str
    ip: str
    port: int


class Declaration(NamedTuple):
    """A setting's parser, default and help text."""

    parse: Callable[[str], object]
    default: str  # as it would be typed, or a description if it has no typed form
    help: str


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
    location = re.fullmatch(r"(?:\[[^/]+\]|[^/:?]*)(?::[0-9]{1,5})?(?:[/?].*)?", rest.rpartition("@")[2])
    if separator and location and scheme in ("postgres", "postgresql", "postgresql+psycopg"):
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


def _choice(*choices: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if text.lower() not in choices:
            raise ValueError(f"must be one of {', '.join(choices)}, not {text!r}")
        return text.lower()

    return parse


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


def _setting(parse: Callable[[str], object], default: str, help: str) -> Any:
    return field(
        default_factory=lambda: parse(default), metadata={Declaration: Declaration(parse, default, help)}
    )


def _optional(parse: Callable[[str], object], help: str, unset: str = "none", value: object = None) -> Any:
    """Declare a setting whose default has no typed form. `value` is the default, and `unset` describes it."""
    return field(default=value, metadata={Declaration: Declaration(parse, unset, help)})


@dataclass(frozen=True, repr=False)  # no repr, since some values are secrets
class Settings:
    """Each field is read from the environment variable named PREFIX plus its name in capitals."""

    data_dir: Path = _setting(
        _path, "./instance", "The folder for the SQLite file, its backups and the generated secret key."
    )
    database_url: str | None = _optional(
        _database_url, "A PostgreSQL database, or another SQLite file.", "SQLite in the data folder"
    )
    base_url: str = _optional(
        _origin,
        "The public origin, used in links and the user agent.",
        "the bound address",
        f"http://{DEFAULT_BIND}",
    )
    site_name: str = _setting(_text, "RSS Network", "The hub's name.")
    contact: str | None = _optional(_text, "Where publishers and operators can reach the hub's owner.")
    source_url: str | None = _optional(_https_url, "The repository that operators install the command from.")
    signup: bool = _setting(
        _switch("open", "closed"), "open", "With closed, visitors cannot create accounts."
    )
    sharing: str = _setting(
        _choice("review", "open", "off"),
        "review",
        "New profiles wait for a moderator (review), are public at once (open), or cannot be made (off).",
    )
    trusted_proxies: int = _setting(_count, "0", "The number of reverse proxies in front of the hub.")
    scheduler: bool = _setting(_switch("on", "off"), "on", "With off, only the crawl command crawls.")
    rate_limits: bool = _setting(_switch("on", "off"), "on", "With off, no caller is rate-limited.")
    webhook_url: str | None = _optional(_https_url, "Where to send notices for moderators.")
    official_domains: tuple[str, ...] = _optional(
        _domains, "More domains whose feeds get the official mark.", value=()
    )
    export_dir: Path | None = _optional(_path, "A folder in which to keep the static export up to date.")
    server_quota_mb: int = _setting(_megabytes, "2000", "Storage for one server's shares.")
    account_quota_mb: int = _setting(_megabytes, "500", "Storage for the web feeds that one account follows.")
    unfollowed_quota_mb: int = _setting(_megabytes, "200", "Storage for all feeds that nobody follows.")
    web_feeds_quota_mb: int | None = _optional(
        _megabytes,
        "Storage for all web feeds together.",
        f"{DEFAULT_WEB_FEEDS_QUOTA_MB}, or what they took on upgrading to it",
    )
    backups: int = _setting(_count, "5", "How many daily SQLite backups to keep.")
    connect_to: tuple[Route, ...] = _optional(
        _routes, "Comma-separated HOST-GLOB=IP:PORT, for hosts to reach at another address.", value=()
    )
    ca_bundle: Path | None = _optional(
        _ca_bundle, "A PEM file of the certificate authorities to trust.", "certifi's"
    )

    @property
    def database(self) -> str:
        return self.database_url or f"sqlite:///{self.data_dir / 'hub.sqlite'}"

    @property
    def host(self) -> str:
        """The name of the hub's own server. An IPv6 address cannot be part of `handle@server`."""
        host = (urlsplit(self.base_url).hostname or "").removesuffix(".")
        return "localhost" if ":" in host else host

    @property
    def is_https(self) -> bool:
        return self.base_url.startswith("https:")


DECLARATIONS: dict[str, Declaration] = {
    PREFIX + each.name.upper(): each.metadata[Declaration] for each in fields(Settings)
}


def load_settings(environ: Mapping[str, str] = os.environ, bind: str = DEFAULT_BIND) -> Settings:
    """Read the settings; an empty variable counts as unset."""
    values: dict[str, Any] = {"base_url": f"http://{bind}"}
    for name, declaration in DECLARATIONS.items():
        if text := environ.get(name, "").strip():
            try:
                values[name.removeprefix(PREFIX).lower()] = declaration.parse(text)
            except ValueError as error:
                raise HubError(f"{name}: {error}") from error
    return Settings(**values)
