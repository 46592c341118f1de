"""The server profile: server.json. See the hub's page /docs/protocol#profile."""

from dataclasses import dataclass

from app.protocol.fields import FieldReader, Link

PROFILE = "server.json"
MAX_PROFILE_BYTES = 256 * 1024
MAX_NAME, MAX_DESCRIPTION, MAX_OPERATOR = 80, 1000, 200


@dataclass(frozen=True)
class Profile:
    title: str  # the document's `name`; everywhere else in the hub, a server's name is its host
    description: str | None
    operator: str | None
    website: str | None
    links: list[Link]
    avatar_url: str | None
    warnings: list[str]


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
