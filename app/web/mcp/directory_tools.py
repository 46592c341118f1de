"""Read-only tools over the directory: search, rankings, topics, and who shared an article."""

from app.directory.browse.articles import sharers_of, stories_by_id
from app.directory.browse.latest import latest
from app.directory.browse.people import people_in_order
from app.directory.browse.rankings import Ranking
from app.directory.browse.search import KINDS, MAX_QUERY, exact_match, search
from app.directory.browse.shared_feeds import feed_addresses
from app.directory.browse.topics import article_ids, find_topic, neighbours
from app.directory.languages import language_code
from app.directory.recogniser import recognise
from app.directory.shapes import topic_shape
from app.directory.stored_lists import TOPICS, stored_list
from app.directory.trends.score import DEFAULT_WINDOW
from app.models.directory import Article
from app.protocol.fields import JsonObject, present, quoted
from app.protocol.times import timestamp
from app.protocol.urls import publisher_of
from app.reading.errors import Fault, ReadingError
from app.web.api import directory_schemas as schemas
from app.web.api.schema_parts import address, list_of, number, one_of, record, text
from app.web.context import hub, reads
from app.web.filters import publisher_name
from app.web.mcp import directory_shapes as shapes
from app.web.mcp.tool import Tool

DEFAULT_MATCHES, MOST_MATCHES = 5, 20
DEFAULT_LISTED, MOST_LISTED = 20, 100


def _search(query: str, limit: int = DEFAULT_MATCHES, page: int = 1, language: str = "") -> JsonObject:
    if exact := exact_match(reads(), query):
        articles = [shapes.article(exact)] if isinstance(exact, Article) else []
        people = [] if isinstance(exact, Article) else shapes.people([exact])
        return {"people": people, "servers": [], "articles": articles}
    # Servers and publishers are indexed by host, and every word must match.
    site = recognise(query)
    words = publisher_of(site.url) if site and site.url and site.is_site else query
    found = search(reads(), words, limit, page, _language(language))
    return present(
        people=shapes.people(found.people, found.reasons),
        servers=list(map(shapes.server, found.servers)),
        articles=[shapes.article(story.article) for story in found.stories],
        topics=[topic_shape(topic.name, topic.people_count) for topic in found.topics] or None,
        totals={kind: found.totals[kind] for kind in KINDS} if found else None,
        nextPage=page + 1 if max(found.totals.values(), default=0) > page * limit else None,
    )


def _trending(
    window: str = DEFAULT_WINDOW,
    limit: int = DEFAULT_LISTED,
    language: str = "",
    order: str = "",
    publisher: str = "",
) -> JsonObject:
    ranking = Ranking(window, _language(language), order == "shared", _publisher(publisher))
    trends = ranking.trends(reads(), hub().now())[:limit]
    return {"window": window, "articles": [shapes.article(trend.article, trend) for trend in trends]}


def _latest(
    limit: int = DEFAULT_LISTED, cursor: str = "", language: str = "", publisher: str = ""
) -> JsonObject:
    found = latest(reads(), limit, cursor, _language(language), _publisher(publisher))
    return present(articles=[shapes.article(story.article) for story in found.stories], cursor=found.cursor)


def _topics(limit: int = DEFAULT_LISTED, language: str = "") -> JsonObject:
    return {"topics": stored_list(reads(), TOPICS, _language(language))[:limit]}


def _topic(topic: str, limit: int = DEFAULT_MATCHES, language: str = "", order: str = "") -> JsonObject:
    found = find_topic(reads(), topic, _language(language))
    if found is None:
        raise ReadingError(
            Fault.NOT_FOUND, f"Nobody shares under {quoted(topic)}. Try list_topics or search_directory."
        )
    stories = stories_by_id(reads(), article_ids(reads(), found, order == "latest")[:limit])
    return topic_shape(found.name, found.people_count) | {
        "people": shapes.people(people_in_order(reads(), found.people[:limit])),
        "articles": [shapes.article(story.article) for story in stories],
        "neighbours": [topic_shape(each.name, each.people_count) for each in neighbours(reads(), found, 8)],
    }


def _who_shared(url: str, limit: int = DEFAULT_LISTED, page: int = 1) -> JsonObject:
    article = _find_article(url.strip())
    if article is None:
        return {"shares": []}
    sharers = sharers_of(reads(), article, page, limit)
    on_page = sharers.items if page <= sharers.last else ()
    feed_urls = feed_addresses(reads(), [share.feed_id for _, share in on_page])
    shares = [
        {
            "server": person.server.name,
            "handle": person.handle,
            "displayName": person.display_name,
            "sharedAt": timestamp(share.shared_at),
            "feedUrl": feed_urls[share.feed_id],
            "pageUrl": shapes.page_of(person),
        }
        for person, share in on_page
        if share.feed_id in feed_urls  # a crawl may just have erased it
    ]
    return present(
        article=shapes.article(article), shares=shares, nextPage=page + 1 if page < sharers.last else None
    )


def _find_article(typed: str) -> Article | None:
    named = recognise(typed)
    if named is None or not named.keys:
        raise ReadingError(
            Fault.BAD_REQUEST,
            f"{quoted(typed)} is neither a web address nor an articleKey. For words, use search_directory.",
        )
    found = exact_match(reads(), named.url if named.is_bare_name and named.url else typed)
    return found if isinstance(found, Article) else None


def _language(typed: str) -> str:
    if typed and not language_code(typed):
        raise ReadingError(
            Fault.BAD_REQUEST, f'"language" is {quoted(typed)}; it must be a two-letter code, such as de.'
        )
    return language_code(typed) or ""


def _publisher(typed: str) -> str:
    if typed and not publisher_name(typed):
        raise ReadingError(
            Fault.BAD_REQUEST, f'"publisher" is {quoted(typed)}; it must be a host name, such as example.org.'
        )
    return publisher_name(typed)


_SHARER = record(
    schemas.SHARE_FIELDS
    | {"displayName": text(), "feedUrl": address("Their feed that has the article.")}
    | shapes.PAGE
)
_ARTICLES, _TOPICS = list_of(shapes.ARTICLE), list_of(record(schemas.TOPIC_FIELDS))
_LANGUAGE = text("Only this language, as a two-letter code.", examples=["de"])
_LIMIT = number("How many, at most.", 1, maximum=MOST_LISTED, default=DEFAULT_LISTED)
_OF_EACH = number("How many of each kind, at most.", 1, maximum=MOST_MATCHES, default=DEFAULT_MATCHES)
_PAGE_ASKED = number("The nextPage of the previous result, with the same limit.", 1, default=1)
_NEXT_PAGE = number("Present when there are more.", 2)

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
        takes={
            "query": text("A few words, handle@server or an address.", minLength=1, maxLength=MAX_QUERY),
            "limit?": _OF_EACH,
            "page?": _PAGE_ASKED,
            "language?": _LANGUAGE,
        },
        gives=record(
            {
                "people": list_of(shapes.PERSON),
                "servers": list_of(shapes.SERVER),
                "articles": _ARTICLES,
                "topics?": _TOPICS,
                "totals?": record(
                    dict.fromkeys(KINDS, number()), description="At 500 or over, there may be more."
                ),
                "nextPage?": _NEXT_PAGE,
            }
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
        takes={
            "window?": schemas.WINDOW,
            "limit?": _LIMIT,
            "language?": _LANGUAGE,
            "order?": schemas.ORDER,
            "publisher?": schemas.PUBLISHER,
        },
        gives=record({"window": schemas.WINDOW, "articles": _ARTICLES}),
        run=_trending,
    ),
    Tool(
        name="get_latest_articles",
        title="Get the latest articles",
        description="Get shared articles, the most recently shared first. Pass cursor back for more.",
        takes={
            "limit?": _LIMIT,
            "cursor?": text("From the previous result."),
            "language?": _LANGUAGE,
            "publisher?": schemas.PUBLISHER,
        },
        gives=record({"articles": _ARTICLES, "cursor?": text("Present when there are older ones.")}),
        run=_latest,
    ),
    Tool(
        name="list_topics",
        title="List topics",
        description="List what people call their shares, the most widely used first. Give one to get_topic.",
        takes={"limit?": _LIMIT, "language?": _LANGUAGE},
        gives=record({"topics": _TOPICS}),
        run=_topics,
    ),
    Tool(
        name="get_topic",
        title="Get a topic",
        description="Get who shares under a topic, its best or latest articles, and its neighbours.",
        takes={
            "topic": schemas.TOPIC | {"maxLength": MAX_QUERY},
            "limit?": _OF_EACH,
            "language?": _LANGUAGE,
            "order?": one_of(["best", "latest"], "Of the articles.", default="best"),
        },
        gives=record(
            schemas.TOPIC_FIELDS
            | {"people": list_of(shapes.PERSON), "articles": _ARTICLES, "neighbours": _TOPICS}
        ),
        run=_topic,
    ),
    Tool(
        name="who_shared_url",
        title="See who shared an article",
        description=(
            "List the people who shared an article, newest first. Any copy of its address will do, with or"
            " without www. or tracking parameters. If nobody has shared it, the list is empty. To follow"
            " one of them, give their feedUrl to follow_web_feed."
        ),
        takes={
            "url": text("The article's url, articleKey or pageUrl.", minLength=1, maxLength=MAX_QUERY),
            "limit?": _LIMIT,
            "page?": _PAGE_ASKED,
        },
        gives=record(
            {
                "article?": shapes.ARTICLE,
                "shares": list_of(_SHARER, "One a person."),
                "nextPage?": _NEXT_PAGE,
            }
        ),
        run=_who_shared,
    ),
)
