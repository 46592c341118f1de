"""Read-only tools over the directory: search, rankings, topics, and who shared an article."""

from typing import cast

from app.directory.browse.articles import sharers_of, stories_by_id
from app.directory.browse.latest import CURSOR, latest
from app.directory.browse.people import people_in_order
from app.directory.browse.rankings import Ranking
from app.directory.browse.search import KINDS, exact_match, search
from app.directory.browse.shared_feeds import feed_addresses
from app.directory.browse.topics import article_ids, find_topic, neighbours
from app.directory.languages import language_code
from app.directory.recogniser import recognise
from app.directory.stored_lists import TOPICS, stored_list
from app.directory.trends.score import DEFAULT_WINDOW
from app.models.directory import Article
from app.protocol.fields import quoted
from app.protocol.times import timestamp
from app.protocol.urls import publisher_of
from app.reading.errors import Fault, ReadingError
from app.web.api.directory_schemas import Order, Publisher, Topic, Window
from app.web.context import hub, reads
from app.web.filters import publisher_name
from app.web.mcp import directory_results as results
from app.web.mcp import directory_shapes as shapes
from app.web.mcp.tool import Tool

DEFAULT_MATCHES, DEFAULT_LISTED = 5, 20


def _search(
    query: results.Query,
    limit: results.MatchLimit = DEFAULT_MATCHES,
    page: results.Page = 1,
    language: results.OnlyLanguage = "",
) -> results.Matches:
    if exact := exact_match(reads(), query):
        articles = [shapes.article(exact)] if isinstance(exact, Article) else []
        people = [] if isinstance(exact, Article) else shapes.people([exact])
        return {"people": people, "servers": [], "articles": articles}
    # Servers and publishers are indexed by host, and every word must match.
    site = recognise(query)
    words = publisher_of(site.url) if site and site.url and site.is_site else query
    found = search(reads(), words, limit, page, _language(language))
    matches: results.Matches = {
        "people": shapes.people(found.people, found.reasons),
        "servers": list(map(shapes.server, found.servers)),
        "articles": [shapes.article(story.article) for story in found.stories],
    }
    if found.topics:
        matches["topics"] = [shapes.topic(topic.name, topic.people_count) for topic in found.topics]
    if found:
        matches["totals"] = cast(results.Totals, {kind: found.totals[kind] for kind in KINDS})
    if max(found.totals.values(), default=0) > page * limit:
        matches["nextPage"] = page + 1
    return matches


def _trending(
    window: Window = DEFAULT_WINDOW,
    limit: results.ListLimit = DEFAULT_LISTED,
    language: results.OnlyLanguage = "",
    order: Order = "trending",
    publisher: Publisher = "",
) -> results.Trending:
    ranking = Ranking(window, _language(language), order == "shared", _publisher(publisher))
    trends = ranking.trends(reads(), hub().now())[:limit]
    return {"window": window, "articles": [shapes.article(trend.article, trend) for trend in trends]}


def _latest(
    limit: results.ListLimit = DEFAULT_LISTED,
    cursor: results.Cursor = "",
    language: results.OnlyLanguage = "",
    publisher: Publisher = "",
) -> results.Latest:
    if cursor and not CURSOR.fullmatch(cursor):
        raise ReadingError(
            Fault.BAD_REQUEST, '"cursor" is not one that this tool gave. Leave it out for the newest.'
        )
    found = latest(reads(), limit, cursor, _language(language), _publisher(publisher))
    articles = [shapes.article(story.article) for story in found.stories]
    return {"articles": articles, "cursor": found.cursor} if found.cursor else {"articles": articles}


def _topics(limit: results.ListLimit = DEFAULT_LISTED, language: results.OnlyLanguage = "") -> results.Topics:
    return {"topics": cast(list[Topic], stored_list(reads(), TOPICS, _language(language))[:limit])}


def _topic(
    topic: results.WhichTopic,
    limit: results.MatchLimit = DEFAULT_MATCHES,
    language: results.OnlyLanguage = "",
    order: results.TopicOrder = "best",
) -> results.TopicDetails:
    found = find_topic(reads(), topic, _language(language))
    if found is None:
        raise ReadingError(
            Fault.NOT_FOUND, f"Nobody shares under {quoted(topic)}. Try list_topics or search_directory."
        )
    stories = stories_by_id(reads(), article_ids(reads(), found, order == "latest")[:limit])
    return {
        **shapes.topic(found.name, found.people_count),
        "people": shapes.people(people_in_order(reads(), found.people[:limit])),
        "articles": [shapes.article(story.article) for story in stories],
        "neighbours": [shapes.topic(each.name, each.people_count) for each in neighbours(reads(), found, 8)],
    }


def _who_shared(
    url: results.WhichArticle, limit: results.ListLimit = DEFAULT_LISTED, page: results.Page = 1
) -> results.Shares:
    article = _find_article(url.strip())
    if article is None:
        return {"shares": []}
    sharers = sharers_of(reads(), article, page, limit)
    on_page = sharers.items if page <= sharers.last else ()
    feed_urls = feed_addresses(reads(), [share.feed_id for _, share in on_page])
    shares: list[results.ShareOnHub] = [
        {
            **shapes.sharer(person),
            "sharedAt": timestamp(share.shared_at),
            "feedUrl": feed_urls[share.feed_id],
            "pageUrl": shapes.page_of(person),
        }
        for person, share in on_page
        if share.feed_id in feed_urls  # a crawl may just have erased it
    ]
    found: results.Shares = {"article": shapes.article(article), "shares": shares}
    if page < sharers.last:
        found["nextPage"] = page + 1
    return found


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
