"""People, servers and articles as tools give them: the documents' fields, and a page on the hub."""

from app.directory.browse.documents import shape_of
from app.directory.browse.people import feed_counts, first_feeds
from app.directory.shapes import person_shape, server_shape
from app.models.directory import Article, Person, Server, Trend
from app.protocol.fields import JsonObject, present
from app.web.api.directory_schemas import ARTICLE_FIELDS, PERSON_FIELDS, SERVER_FIELDS
from app.web.api.schema_parts import address, list_of, number, record, text
from app.web.context import absolute, reads

FEEDS_A_PERSON = 10

PAGE = {"pageUrl": address("Its page on this hub.")}
ARTICLE = record(ARTICLE_FIELDS | PAGE)
SERVER = record(SERVER_FIELDS | PAGE)
PERSON = record(
    PERSON_FIELDS
    | PAGE
    | {
        "feedCount": number(f"The first {FEEDS_A_PERSON} are listed."),
        "topics?": list_of(text(), "Their main ones."),
        "publishers?": list_of(text(), "The sites that they share most."),
        "reason?": text("Why they are here, if it is for what they shared."),
    }
)


def article(found: Article, trend: Trend | None = None) -> JsonObject:
    return shape_of(found, trend) | {"pageUrl": absolute(f"/articles/{found.key}")}


def server(found: Server) -> JsonObject:
    return server_shape(found) | {"pageUrl": absolute(f"/servers/{found.name}.html")}


def people(found: list[Person], reasons: dict[int, str] | None = None) -> list[JsonObject]:
    ids = [person.id for person in found]
    feeds, counts = first_feeds(reads(), ids, FEEDS_A_PERSON), feed_counts(reads(), ids)
    return [
        person_shape(person.server.name, person, feeds[person.id])
        | {"feedCount": counts[person.id], "pageUrl": page_of(person)}
        | {kind: names for kind, names in person.interests.items() if names}
        | present(reason=(reasons or {}).get(person.id))
        for person in found
    ]


def page_of(person: Person) -> str:
    return absolute(f"/people/{person.server.name}/{person.handle}")
