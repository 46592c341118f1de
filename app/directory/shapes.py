"""The shapes of the public JSON documents. A person's own fields come from `PersonEntry`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from app.directory.state_machine import Health, State
from app.directory.topics import topic_slug
from app.models import directory as models
from app.protocol.documents import PersonEntry
from app.protocol.fields import Links, Version
from app.protocol.json_types import Address, ArticleKey, Count, NonEmpty, Shape, Timestamp, about, fields_of

if TYPE_CHECKING:  # to mypy, a window is any string
    _WindowName = str
else:
    _WindowName = Literal["day", "week", "month"]

ServerName = Annotated[str, Meta(description="A reader server's host name.", examples=["reader.example.org"])]
Window = Annotated[_WindowName, about("The last 24 hours, 7 days or 30 days.")]
Language = Annotated[str, Meta(description="A two-letter code.", pattern="^[a-z]{2}$", examples=["de"])]
TopicName = Annotated[
    NonEmpty, about("Its name in lower case, with - for spaces. Any spelling of the name finds it.")
]
Reason = Annotated[str, about("Why, if there is a public reason.")]
Remark = Annotated[str, about("The sharer's own words about the article, as plain text.")]
UpdatedAt = Annotated[Timestamp, about("Moves only when the document's content does.")]


class Server(Shape, kw_only=True):
    server: ServerName
    shares_url: Annotated[Address, about("The origin that its people's feeds are served from.")]
    name: str
    description: str | None = None
    operator: str | None = None
    website: Address | None = None
    links: Links
    avatar_url: Address | None = None
    health: Annotated[Health, about("While reads fail: stale after a day, unreachable after a week.")]
    people_count: Count


class Person(PersonEntry):
    server: ServerName


class Article(Shape, kw_only=True):
    article_key: ArticleKey
    url: Address
    title: str
    excerpt: str | None = None
    image_url: Address | None = None
    language: Language | None = None
    people_count: Annotated[
        Count, about("How many people shared it; within the window, when it is shown as trending.")
    ]
    server_count: Annotated[Count, about("How many servers those people are on.")]


class Topic(Shape, kw_only=True):
    topic: TopicName
    name: Annotated[str, about("As most domains spell it.")]
    people_count: Count


class Share(Shape, kw_only=True):
    server: ServerName
    handle: str
    shared_at: Timestamp
    remark: Remark | None = None


class Document(Shape, kw_only=True):
    version: Version
    updated_at: UpdatedAt


class ServersDocument(Document, kw_only=True):
    servers: list[Server]


class PeopleDocument(Document, kw_only=True):
    people: list[Person]


class StatusDocument(Document, kw_only=True):
    server: ServerName
    status: State
    reason: Reason | None = None


class TrendingDocument(Document, kw_only=True):
    window: Window
    language: Language | None = None
    articles: Annotated[list[Article], about("Best first.")]


class TopicsDocument(Document, kw_only=True):
    language: Language | None = None
    topics: Annotated[list[Topic], about("Widest first.")]


# A Struct has one base, so these three repeat the fields of Document.
class ServerDocument(Server, kw_only=True):
    version: Version
    updated_at: UpdatedAt
    people: list[Person]


class TopicDocument(Topic, kw_only=True):
    version: Version
    updated_at: UpdatedAt
    language: Language | None = None
    articles: Annotated[list[Article], about("Best first.")]
    people: list[Person]


class ArticleDocument(Article, kw_only=True):
    version: Version
    updated_at: UpdatedAt
    shares: Annotated[list[Share], about("One a person, newest first.")]


def server_shape(server: models.Server) -> Server:
    return Server(
        server=server.name,
        shares_url=server.shares_url,
        name=server.title,
        description=server.description,
        operator=server.operator,
        website=server.website,
        links=server.links,
        avatar_url=server.avatar_url,
        health=Health(server.health),
        people_count=server.people_count,
    )


def person_shape(server: str, person: PersonEntry) -> Person:
    return Person(server, **fields_of(person, PersonEntry))


def article_shape(key: str, text: Any, people: int, servers: int, language: str | None = None) -> Article:
    """`text` is any object with a `url`, `title`, `excerpt` and `image_url`."""
    return Article(
        article_key=key,
        url=text.url,
        title=text.title,
        excerpt=text.excerpt,
        image_url=text.image_url,
        language=language or None,
        people_count=people,
        server_count=servers,
    )


def topic_shape(name: str, people: int) -> Topic:
    return Topic(topic=topic_slug(name), name=name, people_count=people)
