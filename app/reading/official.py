"""The official mark. It says only which domain served a feed."""

from collections.abc import Collection
from importlib.resources import files

from app.protocol.fields import JsonObject
from app.protocol.names import with_parents

_LINES = files("app.reading").joinpath("official_domains.txt").read_text(encoding="utf-8").splitlines()
OFFICIAL_DOMAINS = frozenset(line for line in _LINES if line and not line.startswith("#"))


def official_domain(host: str, extra: Collection[str] = ()) -> str | None:
    """The listed domain that a host is, or lies under, by whole labels."""
    return next((name for name in with_parents(host) if name in OFFICIAL_DOMAINS or name in extra), None)


def official_mark(host: str, extra: tuple[str, ...]) -> JsonObject | None:
    domain = official_domain(host, extra)
    return {"domain": domain} if domain else None
