"""Read-only MCP tools for the directory: search, rankings, topics, and who shared an article."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta
from msgspec.structs import asdict

from app.directory import shapes
from app.directory.addresses import recognise
from app.directory.browse.articles import CURSOR, Ranking, latest, sharers_of, stories_by_id
from app.directory.browse.documents import shape_of
from app.directory.browse.people import feed_addresses, feed_counts, first_feeds, people_in_order
from app.directory.browse.search import KINDS, MAX_QUERY, exact_match, hub_page, search, server_at
from app.directory.browse.topics import article_ids, find_topic, related_topics
from app.directory.languages import language_code
from app.directory.listings import TOPICS, stored_list
from app.directory.shapes import Remark, TopicName, Window
from app.directory.trends.score import DEFAULT_WINDOW
from app.directory.visibility import load_hidden
from app.feeds.errors import ErrorCode, FeedError
from app.models.directory import Article, Person, Server, Trend
from app.models.topics import Topic
from app.protocol.documents import PERSON_COLUMNS, FeedEntry
from app.protocol.fields import quoted
from app.protocol.json_types import (
    Address,
    Count,
    NonEmpty,
    Positive,
    Shape,
    Timestamp,
    about,
    fields_of,
    timestamp,
)
from app.protocol.urls import publisher_of
from app.web.api.suggestions import suggest
from app.web.context import absolute, hub, reads
from app.web.filters import Order, Publisher, publisher_name
from app.web.mcp.tool import Tool

DEFAULT_MATCHES, MAX_MATCHES = 5, 20
DEFAULT_LISTED, MAX_LISTED = 20, 100
FEEDS_PER_PERSON = 10

_Typed = Annotated[NonEmpty, Meta(max_length=MAX_QUERY)]
Query = Annotated[_Typed, about("A few words, handle@server or an address.")]
WhichArticle = Annotated[_Typed, about("The article's url, articleKey or pageUrl.")]
WhichTopic = Annotated[TopicName, Meta(max_length=MAX_QUERY)]
OnlyLanguage = Annotated[str, Meta(description="Only this language, as a two-letter code.", examples=["de"])]
ListLimit = Annotated[Positive, Meta(description="How many, at most.", le=MAX_LISTED)]
MatchLimit = Annotated[Positive, Meta(description="How many of each kind, at most.", le=MAX_MATCHES)]
Page = Annotated[Positive, about("The nextPage of the previous result, with the same limit.")]
Cursor = Annotated[str, about("From the previous result.")]
TopicOrder = Annotated[Literal["best", "latest"], about("Of the articles.")]
PageUrl = Annotated[Address, about("Its page on this hub.")]
NextPage = Annotated[int, Meta(description="Present when there are more.", ge=2)]


# The ...OnHub shapes add a page on the hub to the fields of the public documents.
class ArticleOnHub(shapes.Article, kw_only=True):
    page_url: PageUrl


class ServerOnHub(shapes.Server, kw_only=True):
    page_url: PageUrl


class PersonOnHub(shapes.Person, kw_only=True):
    feed_count: Annotated[Count, about(f"The first {FEEDS_PER_PERSON} are listed.")]
    page_url: PageUrl
    topics: Annotated[list[str], about("Their main ones.")] | None = None
    publishers: Annotated[list[str], about("The sites that they share most.")] | None = None
    reason: Annotated[str, about("Why they are here, if it is for what they shared.")] | None = None


class Sharer(Shape):
    server: shapes.ServerName
    handle: str
    display_name: str


class ShareOnHub(Sharer):
    shared_at: Timestamp
    feed_url: Annotated[Address, about("Their feed that has the article.")]
    page_url: PageUrl
    remark: Remark | None = None


class Totals(Shape):
    """At 500 or over, there may be more."""

    people: Count
    servers: Count
    articles: Count


class Matches(Shape):
    people: list[PersonOnHub]
    servers: list[ServerOnHub]
    articles: list[ArticleOnHub]
    topics: list[shapes.Topic] | None = None
    totals: Totals | None = None
    next_page: NextPage | None = None


class Trending(Shape):
    window: Window
    articles: list[ArticleOnHub]


class Latest(Shape):
    articles: list[ArticleOnHub]
    cursor: Annotated[str, about("Present when there are older ones.")] | None = None


class Topics(Shape):
    topics: list[shapes.Topic]


class TopicDetails(shapes.Topic, kw_only=True):
    people: list[PersonOnHub]
    articles: list[ArticleOnHub]
    neighbours: list[shapes.Topic]


class Shares(Shape, kw_only=True):
    article: ArticleOnHub | None = None
    shares: Annotated[list[ShareOnHub], about("One a person.")]
    next_page: NextPage | None = None


def article_on_hub(article: Article, trend: Trend | None = None) -> ArticleOnHub:
    return ArticleOnHub(**asdict(shape_of(article, trend)), page_url=absolute(f"/articles/{article.key}"))


def people_on_hub(people: list[Person], reasons: dict[int, str] | None = None) -> list[PersonOnHub]:
    ids = [person.id for person in people]
    feeds, counts = first_feeds(reads(), ids, FEEDS_PER_PERSON), feed_counts(reads(), ids)
    return [
        PersonOnHub(
            server=person.server.name,
            **{name: getattr(person, name) for name in PERSON_COLUMNS},
            feeds=[FeedEntry(**fields_of(feed, FeedEntry)) for feed in feeds[person.id]],
            feed_count=counts[person.id],
            page_url=_page_of(person),
            topics=person.interests.get("topics") or None,
            publishers=person.interests.get("publishers") or None,
            reason=(reasons or {}).get(person.id) or None,
        )
        for person in people
    ]


def sharer(person: Person) -> Sharer:
    return Sharer(person.server.name, person.handle, person.display_name)


def _server_on_hub(server: Server) -> ServerOnHub:
    return ServerOnHub(
        **asdict(shapes.server_shape(server)), page_url=absolute(f"/servers/{server.name}.html")
    )


def _page_of(person: Person) -> str:
    return absolute(f"/people/{person.server.name}/{person.handle}")


def _search(
    query: Query,
    limit: MatchLimit = DEFAULT_MATCHES,
    page: Page = 1,
    language: OnlyLanguage = "",
) -> Matches:
    if exact := exact_match(reads(), query):
        articles = [article_on_hub(exact)] if isinstance(exact, Article) else []
        people = [] if isinstance(exact, Article) else people_on_hub([exact])
        return Matches(people=people, servers=[], articles=articles)
    # Servers and publishers are indexed by host, and every word must match.
    site = recognise(query)
    words = publisher_of(site.url) if site and site.url and site.is_site else query
    if named := hub_page(reads(), query, hub().settings.base_url) or (site and server_at(reads(), site)):
        words = named.name if isinstance(named, Server | Topic) else named
    found = search(reads(), words, limit, page, _language(language))
    return Matches(
        people=people_on_hub(found.people, found.reasons),
        servers=list(map(_server_on_hub, found.servers)),
        articles=[article_on_hub(story.article) for story in found.stories],
        topics=[shapes.topic_shape(topic.name, topic.people_count) for topic in found.topics] or None,
        totals=Totals(**{kind: found.totals[kind] for kind in KINDS}) if found else None,
        next_page=page + 1 if max(found.totals.values(), default=0) > page * limit else None,
    )


def _trending(
    window: Window = DEFAULT_WINDOW,
    limit: ListLimit = DEFAULT_LISTED,
    language: OnlyLanguage = "",
    order: Order = "trending",
    publisher: Publisher = "",
) -> Trending:
    ranking = Ranking(window, _language(language), order == "shared", _publisher(publisher))
    trends = ranking.trends(reads(), hub().now())[:limit]
    return Trending(window, [article_on_hub(trend.article, trend) for trend in trends])


def _latest(
    limit: ListLimit = DEFAULT_LISTED,
    cursor: Cursor = "",
    language: OnlyLanguage = "",
    publisher: Publisher = "",
) -> Latest:
    if cursor and not CURSOR.fullmatch(cursor):
        raise FeedError(
            ErrorCode.BAD_REQUEST, '"cursor" is not one that this tool gave. Leave it out for the newest.'
        )
    found = latest(reads(), limit, cursor, _language(language), _publisher(publisher))
    return Latest([article_on_hub(story.article) for story in found.stories], found.cursor or None)


def _topics(limit: ListLimit = DEFAULT_LISTED, language: OnlyLanguage = "") -> Topics:
    stored = stored_list(reads(), TOPICS, _language(language))
    return Topics(msgspec.convert(stored[:limit], list[shapes.Topic]))


def _topic(
    topic: WhichTopic,
    limit: MatchLimit = DEFAULT_MATCHES,
    language: OnlyLanguage = "",
    order: TopicOrder = "best",
) -> TopicDetails:
    found = find_topic(reads(), topic, _language(language))
    if found is None:
        raise FeedError(
            ErrorCode.NOT_FOUND, f"Nobody shares under {quoted(topic)}. Try list_topics or search_directory."
        )
    stories = stories_by_id(reads(), article_ids(reads(), found, order == "latest")[:limit])
    return TopicDetails(
        **asdict(shapes.topic_shape(found.name, found.people_count)),
        people=people_on_hub(people_in_order(reads(), found.people[:limit])),
        articles=[article_on_hub(story.article) for story in stories],
        neighbours=[
            shapes.topic_shape(each.name, each.people_count) for each in related_topics(reads(), found, 8)
        ],
    )


def _who_shared(url: WhichArticle, limit: ListLimit = DEFAULT_LISTED, page: Page = 1) -> Shares:
    article = _find_article(url.strip())
    if article is None:
        return Shares(shares=[])
    sharers = sharers_of(reads(), article, page, limit)
    on_page = sharers.items if page <= sharers.last else ()
    feed_urls = feed_addresses(reads(), [share.feed_id for _, share in on_page])
    hidden = load_hidden(reads())
    shares = [
        ShareOnHub(
            **asdict(sharer(person)),
            shared_at=timestamp(share.shared_at),
            feed_url=feed_urls[share.feed_id],
            page_url=_page_of(person),
            remark=hidden.shown_remark(share.remark, person.address, article.key),
        )
        for person, share in on_page
        if share.feed_id in feed_urls  # a crawl may just have erased it
    ]
    return Shares(
        article=article_on_hub(article), shares=shares, next_page=page + 1 if page < sharers.last else None
    )


def _find_article(typed: str) -> Article | None:
    named = recognise(typed)
    if named is None or not named.keys:
        raise FeedError(
            ErrorCode.BAD_REQUEST,
            f"{quoted(typed)} is neither a web address nor an articleKey. For words, use search_directory.",
        )
    found = exact_match(reads(), named.url if named.is_bare_name and named.url else typed)
    return found if isinstance(found, Article) else None


def _language(typed: str) -> str:
    if typed and not language_code(typed):
        raise FeedError(
            ErrorCode.BAD_REQUEST, f'"language" is {quoted(typed)}; it must be a two-letter code, such as de.'
        )
    return language_code(typed) or ""


def _publisher(typed: str) -> str:
    if typed and not publisher_name(typed):
        raise FeedError(
            ErrorCode.BAD_REQUEST,
            f'"publisher" is {quoted(typed)}; it must be a host name, such as example.org.',
        )
    return publisher_name(typed)


DIRECTORY_TOOLS = (
    Tool(
        name="search_directory",
        title="Search the directory",
        description=(
            "Search the network's people, servers, topics and shared articles. Every word must match, though"
            " case, accents and word endings may be left off. handle@server finds that person, and an"
            " article's address finds that article. People match by name, biography, feed titles and topics,"
            " and then by having shared a matching article. To follow one, give handle@server to"
            " follow_web_feed."
        ),
        run=_search,
    ),
    Tool(
        name="get_trending_articles",
        title="Get trending articles",
        description=(
            "Get the articles that the network is sharing most, best first. More people, more servers and"
            " newer shares rank higher. It takes two people to trend, so a short window can be empty."
        ),
        run=_trending,
    ),
    Tool(
        name="get_latest_articles",
        title="Get the latest articles",
        description="Get shared articles, the most recently shared first. Pass cursor back for more.",
        run=_latest,
    ),
    Tool(
        name="list_topics",
        title="List topics",
        description="List what people call their shares, the most widely used first. Give one to get_topic.",
        run=_topics,
    ),
    Tool(
        name="get_topic",
        title="Get a topic",
        description="Get who shares under a topic, its best or latest articles, and its neighbours.",
        run=_topic,
    ),
    Tool(
        name="suggest_people",
        title="Suggest people to follow",
        description=(
            "Find the people who share from the sites that someone reads, best first. Give the text of their"
            " reader's OPML export, or some sites' addresses. With an account and neither, it starts from"
            " what the account follows. Nothing is stored or fetched."
        ),
        run=suggest,
    ),
    Tool(
        name="who_shared_url",
        title="See who shared an article",
        description=(
            "List the people who shared an article, newest first. Any copy of its address will do, with or"
            " without www. or tracking parameters. If nobody has shared it, the list is empty. To follow"
            " one of them, give their feedUrl to follow_web_feed."
        ),
        run=_who_shared,
    ),
)
