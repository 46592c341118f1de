"""People, servers and articles as tools give them: the documents' fields, and a page on the hub."""

from typing import Annotated, NotRequired, TypedDict, cast

from app.directory.browse.documents import shape_of
from app.directory.browse.people import feed_counts, first_feeds
from app.directory.shapes import person_shape, server_shape, topic_shape
from app.models.directory import Article, Person, Server, Trend
from app.web.api import directory_schemas as schemas
from app.web.context import absolute, reads
from app.web.schema_parts import Address, Count, about

FEEDS_A_PERSON = 10


class OnHub(TypedDict):
    pageUrl: Annotated[Address, about("Its page on this hub.")]


class ArticleOnHub(schemas.Article, OnHub):
    pass


class ServerOnHub(schemas.Server, OnHub):
    pass


class PersonOnHub(schemas.Person, OnHub):
    feedCount: Annotated[Count, about(f"The first {FEEDS_A_PERSON} are listed.")]
    topics: NotRequired[Annotated[list[str], about("Their main ones.")]]
    publishers: NotRequired[Annotated[list[str], about("The sites that they share most.")]]
    reason: NotRequired[Annotated[str, about("Why they are here, if it is for what they shared.")]]


class Sharer(TypedDict):
    server: schemas.ServerName
    handle: str
    displayName: str


def article(found: Article, trend: Trend | None = None) -> ArticleOnHub:
    return {**cast(schemas.Article, shape_of(found, trend)), "pageUrl": absolute(f"/articles/{found.key}")}


def server(found: Server) -> ServerOnHub:
    return {**cast(schemas.Server, server_shape(found)), "pageUrl": absolute(f"/servers/{found.name}.html")}


def topic(name: str, people_count: int) -> schemas.Topic:
    return cast(schemas.Topic, topic_shape(name, people_count))


def sharer(person: Person) -> Sharer:
    return {"server": person.server.name, "handle": person.handle, "displayName": person.display_name}


def people(found: list[Person], reasons: dict[int, str] | None = None) -> list[PersonOnHub]:
    ids = [person.id for person in found]
    feeds, counts = first_feeds(reads(), ids, FEEDS_A_PERSON), feed_counts(reads(), ids)

    def shaped(person: Person) -> PersonOnHub:
        own = {"feedCount": counts[person.id], "pageUrl": page_of(person)}
        shape = cast(PersonOnHub, person_shape(person.server.name, person, feeds[person.id]) | own)
        for kind in ("topics", "publishers"):
            if names := person.interests.get(kind):
                shape[kind] = names
        if reason := (reasons or {}).get(person.id):
            shape["reason"] = reason
        return shape

    return list(map(shaped, found))


def page_of(person: Person) -> str:
    return absolute(f"/people/{person.server.name}/{person.handle}")
