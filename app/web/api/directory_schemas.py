"""The shapes of the protocol's documents and of the nudge."""

from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

from app.directory.states import Health, State
from app.directory.trends.score import WINDOWS
from app.protocol.fields import MAX_LINKS, VERSION
from app.web.schema_parts import Address, ArticleKey, Count, Moment, NonEmpty, about

if TYPE_CHECKING:  # mypy cannot read a Literal that is made of constants
    _Version = int
    _WindowName = str
    _Outcome = str
else:
    _Version = Literal[VERSION]
    _WindowName = Literal[*WINDOWS]
    _Outcome = Literal[*(state.value for state in State if state != State.REJECTED), "withdrawn"]

ServerName = Annotated[str, Meta(description="A reader server's host name.", examples=["reader.example.org"])]
Window = Annotated[_WindowName, about("The last 24 hours, 7 days or 30 days.")]
Language = Annotated[str, Meta(description="A two-letter code.", pattern="^[a-z]{2}$", examples=["de"])]
Order = Annotated[Literal["trending", "shared"], about("shared goes by the number of people alone.")]
Publisher = Annotated[
    NonEmpty, Meta(description="A site's host name, with or without www.", examples=["example.org"])
]
TopicName = Annotated[
    NonEmpty, about("Its name in lower case, with - for spaces. Any spelling of the name finds it.")
]


class Versioned(TypedDict):
    version: _Version


class Document(Versioned):
    updatedAt: Annotated[Moment, about("Moves only when the document's content does.")]


class Link(TypedDict):
    label: str
    url: Address


class Profile(TypedDict):
    server: ServerName
    website: NotRequired[Address]
    links: Annotated[list[Link], Meta(max_length=MAX_LINKS)]
    avatarUrl: NotRequired[Address]


class Server(Profile):
    sharesUrl: Annotated[Address, about("The origin that its people's feeds are served from.")]
    name: str
    description: NotRequired[str]
    operator: NotRequired[str]
    health: Annotated[Health, about("While reads fail: stale after a day, unreachable after a week.")]
    peopleCount: Count


class SharedFeed(TypedDict):
    basename: str
    title: str
    description: NotRequired[str]
    xml: Annotated[Address, about("The address to follow.")]
    html: NotRequired[Address]


class Person(Profile):
    handle: str
    displayName: str
    bio: NotRequired[str]
    feeds: list[SharedFeed]


class Article(TypedDict):
    articleKey: ArticleKey
    url: Address
    title: str
    excerpt: NotRequired[str]
    imageUrl: NotRequired[Address]
    language: NotRequired[Language]
    peopleCount: Annotated[
        Count, about("How many people shared it; within the window, when it is shown as trending.")
    ]
    serverCount: Annotated[Count, about("How many servers those people are on.")]


class Topic(TypedDict):
    topic: TopicName
    name: Annotated[str, about("As most domains spell it.")]
    peopleCount: Count


class Share(TypedDict):
    server: ServerName
    handle: str
    sharedAt: Moment


class ServersDocument(Document):
    servers: list[Server]


class PeopleDocument(Document):
    people: list[Person]


class ServerDocument(PeopleDocument, Server):
    pass


class Standing(TypedDict):
    server: ServerName
    reason: NotRequired[Annotated[str, about("Why, if there is a public reason.")]]


class StatusDocument(Document, Standing):
    status: State


class LanguageDocument(Document):
    language: NotRequired[Language]


class RankedDocument(LanguageDocument):
    articles: Annotated[list[Article], about("Best first.")]


class TrendingDocument(RankedDocument):
    window: Window


class TopicsDocument(LanguageDocument):
    topics: Annotated[list[Topic], about("Widest first.")]


class TopicDocument(RankedDocument, Topic):
    people: list[Person]


class ArticleDocument(Document, Article):
    shares: Annotated[list[Share], about("One a person, newest first.")]


class JsonFeedItem(TypedDict):
    id: ArticleKey
    url: Address
    title: str
    content_text: str
    image: NotRequired[Address]
    language: NotRequired[Language]
    date_published: Annotated[Moment, about("When it was last shared.")]


class TrendingFeed(TypedDict):
    version: Literal["https://jsonfeed.org/version/1.1"]
    title: str
    description: str
    home_page_url: Address
    feed_url: Address
    items: Annotated[list[JsonFeedItem], about("Best first.")]


class KeyVector(TypedDict):
    """Both normalised and key are null when the address has no key."""

    url: str
    normalised: str | None
    key: ArticleKey | None


class Nudge(TypedDict):
    server: ServerName


class Registration(Versioned, Standing):
    status: _Outcome
    warnings: NotRequired[
        Annotated[list[str], about("Each entry that was dropped, and each field that was clipped.")]
    ]
    nextCrawlAt: NotRequired[Annotated[Moment, about("When a listed server's feeds will next be read.")]]
    sharesUpdatedAt: NotRequired[
        Annotated[str, about("The `updatedAt` in a listed server's shares.json, as the hub just read it.")]
    ]


class HubHealth(TypedDict):
    status: Annotated[
        Literal["ok", "degraded"], about("degraded: some work has stalled, but pages still serve.")
    ]
    database: Literal["ok"]
    scheduler: Literal["running", "stalled", "off"]
    backup: NotRequired[Annotated[Literal["overdue"], about("Present while the daily backup keeps failing.")]]
