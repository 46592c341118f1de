"""The JSON shapes of the public documents."""

import json
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from app.directory.topics import topic_slug
from app.models.directory import Server
from app.protocol.fields import VERSION, JsonObject, present
from app.protocol.times import timestamp


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def opening(updated_at: datetime, **fields: object) -> str:
    """A document up to where its next field would begin."""
    return to_json(present(version=VERSION, updatedAt=timestamp(updated_at), **fields))[:-1] + ","


def server_shape(server: Server) -> JsonObject:
    return present(
        server=server.name,
        sharesUrl=server.shares_url,
        name=server.title,
        description=server.description,
        operator=server.operator,
        website=server.website,
        links=server.links,
        avatarUrl=server.avatar_url,
        health=server.health,
        peopleCount=server.people_count,
    )


def person_shape(server: str, person: Any, feeds: Iterable[Any]) -> JsonObject:
    """`person` and `feeds` are models, or rows of their tables."""
    return present(
        server=server,
        handle=person.handle,
        displayName=person.display_name,
        bio=person.bio,
        website=person.website,
        links=person.links,
        avatarUrl=person.avatar_url,
        feeds=[
            present(
                basename=feed.basename,
                title=feed.title,
                description=feed.description,
                xml=feed.xml_url,
                html=feed.html_url,
            )
            for feed in feeds
        ],
    )


def article_shape(
    key: str, wording: Any, people: int, servers: int, language: str | None = None
) -> JsonObject:
    """`wording` has the fields of `trends.summary.Wording`."""
    return present(
        articleKey=key,
        url=wording.url,
        title=wording.title,
        excerpt=wording.excerpt,
        imageUrl=wording.image_url,
        language=language or None,
        peopleCount=people,
        serverCount=servers,
    )


def topic_shape(name: str, people: int) -> JsonObject:
    return {"topic": topic_slug(name), "name": name, "peopleCount": people}
