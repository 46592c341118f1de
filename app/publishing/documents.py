"""Writing the protocol's three documents."""

import json
from typing import NamedTuple

from app.protocol.fields import VERSION, JsonObject, present
from app.publishing.config import About


class FeedListing(NamedTuple):
    basename: str
    title: str
    xml_url: str
    html_url: str | None = None


def encoded(document: JsonObject) -> bytes:
    return json.dumps(document, ensure_ascii=False, indent=2).encode() + b"\n"


def record_document(
    server: str, shares_url: str | None, requested_at: str | None, listed: bool = True
) -> JsonObject:
    return present(
        version=VERSION, server=server, listed=listed, sharesUrl=shares_url, requestedAt=requested_at
    )


def profile_document(
    server: str,
    about: About,
    description: str | None = None,
    operator: str | None = None,
    avatar_url: str | None = None,
) -> JsonObject:
    own = present(name=about.name, description=description, operator=operator)
    return {"version": VERSION, "server": server} | own | _places(about, avatar_url)


def roster_document(server: str, people: dict[str, JsonObject]) -> JsonObject:
    return {"version": VERSION, "server": server, "users": people}


def person_entry(
    about: About, feeds: list[FeedListing], bio: str | None = None, avatar_url: str | None = None
) -> JsonObject:
    own = present(displayName=about.name, bio=bio)
    return own | _places(about, avatar_url) | {"feeds": list(map(feed_entry, feeds))}


def feed_entry(feed: FeedListing) -> JsonObject:
    return present(basename=feed.basename, title=feed.title, xml=feed.xml_url, html=feed.html_url)


def dated(document: JsonObject, updated_at: str) -> JsonObject:
    return {"version": VERSION, "server": document["server"], "updatedAt": updated_at} | document


def _places(about: About, avatar_url: str | None) -> JsonObject:
    return present(website=about.website, links=list(about.links) or None, avatarUrl=avatar_url)
