"""What the directory's tools take and give."""

from typing import Annotated, Literal, NotRequired, TypedDict

from msgspec import Meta

from app.directory.browse.search import MAX_QUERY
from app.web.api.directory_schemas import Topic, TopicName, Window
from app.web.mcp.directory_shapes import ArticleOnHub, OnHub, PersonOnHub, ServerOnHub, Sharer
from app.web.schema_parts import Address, Count, Moment, NonEmpty, Positive, about

MOST_MATCHES, MOST_LISTED = 20, 100

_Typed = Annotated[NonEmpty, Meta(max_length=MAX_QUERY)]
Query = Annotated[_Typed, about("A few words, handle@server or an address.")]
WhichArticle = Annotated[_Typed, about("The article's url, articleKey or pageUrl.")]
WhichTopic = Annotated[TopicName, Meta(max_length=MAX_QUERY)]
OnlyLanguage = Annotated[str, Meta(description="Only this language, as a two-letter code.", examples=["de"])]
ListLimit = Annotated[Positive, Meta(description="How many, at most.", le=MOST_LISTED)]
MatchLimit = Annotated[Positive, Meta(description="How many of each kind, at most.", le=MOST_MATCHES)]
Page = Annotated[Positive, about("The nextPage of the previous result, with the same limit.")]
Cursor = Annotated[str, about("From the previous result.")]
TopicOrder = Annotated[Literal["best", "latest"], about("Of the articles.")]


class Paged(TypedDict):
    nextPage: NotRequired[Annotated[int, Meta(description="Present when there are more.", ge=2)]]


class Totals(TypedDict):
    """At 500 or over, there may be more."""

    people: Count
    servers: Count
    articles: Count


class Matches(Paged):
    people: list[PersonOnHub]
    servers: list[ServerOnHub]
    articles: list[ArticleOnHub]
    topics: NotRequired[list[Topic]]
    totals: NotRequired[Totals]


class Trending(TypedDict):
    window: Window
    articles: list[ArticleOnHub]


class Latest(TypedDict):
    articles: list[ArticleOnHub]
    cursor: NotRequired[Annotated[str, about("Present when there are older ones.")]]


class Topics(TypedDict):
    topics: list[Topic]


class TopicDetails(Topic):
    people: list[PersonOnHub]
    articles: list[ArticleOnHub]
    neighbours: list[Topic]


class ShareOnHub(Sharer, OnHub):
    sharedAt: Moment
    feedUrl: Annotated[Address, about("Their feed that has the article.")]


class Shares(Paged):
    article: NotRequired[ArticleOnHub]
    shares: Annotated[list[ShareOnHub], about("One a person.")]
