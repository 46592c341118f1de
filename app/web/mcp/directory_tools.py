"""Read-only tools over the directory: search, what is trending, and who shared an article."""

import re

from app.directory.browse.articles import find_article, sharers_of, trends_of
from app.directory.browse.people import feed_counts, first_feeds
from app.directory.browse.search import MAX_QUERY, exact_match, search
from app.directory.browse.shared_feeds import feed_addresses
from app.directory.shapes import article_shape, person_shape, server_shape
from app.directory.trends.score import DEFAULT_WINDOW
from app.models.directory import Article, Person, Server, Trend
from app.protocol.article_key import KEY_PATTERN
from app.protocol.fields import JsonObject, present, quoted
from app.protocol.times import timestamp
from app.protocol.urls import serialise
from app.reading.addresses import looks_like_address
from app.reading.errors import Fault, ReadingError
from app.web.api.directory_schemas import ARTICLE_FIELDS, PERSON_FIELDS, SERVER_FIELDS, SHARE_FIELDS, WINDOW
from app.web.api.schema_parts import address, list_of, number, record, text
from app.web.context import absolute, reads
from app.web.mcp.tool import Tool

DEFAULT_MATCHES, MOST_MATCHES = 5, 20
DEFAULT_LISTED, MOST_LISTED = 20, 100
FEEDS_A_PERSON = 10

_BEFORE_THE_HOST = re.compile(r"^\s*https?://(?:www\.)?", re.I)


def _search(query: str, limit: int = DEFAULT_MATCHES) -> JsonObject:
    exact = _named_by(query.strip())
    if isinstance(exact, Article):
        return {"people": [], "servers": [], "articles": [_article(exact)]}
    if exact:
        return {"people": _people([exact]), "servers": [], "articles": []}
    # Servers and publishers are indexed by host, and every word must match.
    found = search(reads(), _BEFORE_THE_HOST.sub("", query), limit)
    return {
        "people": _people(found.people),
        "servers": [_server(server) for server in found.servers],
        "articles": [_article(story.article) for story in found.stories],
    }


def _trending(window: str = DEFAULT_WINDOW, limit: int = DEFAULT_LISTED) -> JsonObject:
    trends = trends_of(reads(), window)[:limit]
    return {"window": window, "articles": [_article(trend.article, trend) for trend in trends]}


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
            "pageUrl": _page_of(person),
        }
        for person, share in on_page
        if share.feed_id in feed_urls  # a crawl may just have erased it
    ]
    return present(
        article=_article(article), shares=shares, nextPage=page + 1 if page < sharers.last else None
    )


def _find_article(typed: str) -> Article | None:
    href = serialise(typed) or (serialise(f"https://{typed}") if looks_like_address(typed) else None)
    if href is None and not KEY_PATTERN.fullmatch(typed):
        raise ReadingError(
            Fault.BAD_REQUEST,
            f"{quoted(typed)} is neither a web address nor an articleKey. For words, use search_directory.",
        )
    found = _named_by(href or typed)
    return found if isinstance(found, Article) else None


def _named_by(typed: str) -> Person | Article | None:
    """Agents hand back what the tools gave them, so an articleKey or a pageUrl will also do."""
    if KEY_PATTERN.fullmatch(key := typed.removeprefix(absolute("/articles/"))):
        return find_article(reads(), key)
    if page := re.fullmatch(re.escape(absolute("/people/")) + "([^/]+)/([^/]+)", typed):
        return exact_match(reads(), f"{page[2]}@{page[1]}")
    return exact_match(reads(), typed)


def _article(article: Article, trend: Trend | None = None) -> JsonObject:
    counts = trend or article
    shape = article_shape(article.key, article, counts.people_count, counts.server_count)
    return shape | {"pageUrl": absolute(f"/articles/{article.key}")}


def _server(server: Server) -> JsonObject:
    return server_shape(server) | {"pageUrl": absolute(f"/servers/{server.name}.html")}


def _people(people: list[Person]) -> list[JsonObject]:
    ids = [person.id for person in people]
    feeds, counts = first_feeds(reads(), ids, FEEDS_A_PERSON), feed_counts(reads(), ids)
    return [
        person_shape(person.server.name, person, feeds[person.id])
        | {"feedCount": counts[person.id], "pageUrl": _page_of(person)}
        for person in people
    ]


def _page_of(person: Person) -> str:
    return absolute(f"/people/{person.server.name}/{person.handle}")


_PAGE = {"pageUrl": address("Its page on this hub.")}
_ARTICLE = record(ARTICLE_FIELDS | _PAGE)
_PERSON = record(PERSON_FIELDS | _PAGE | {"feedCount": number(f"The first {FEEDS_A_PERSON} are listed.")})
_SHARER = record(
    SHARE_FIELDS | {"displayName": text(), "feedUrl": address("Their feed that has the article.")} | _PAGE
)
_LIMIT = number("How many, at most.", 1, maximum=MOST_LISTED, default=DEFAULT_LISTED)

DIRECTORY_TOOLS = (
    Tool(
        name="search_directory",
        title="Search the directory",
        description=(
            "Search the network's people, servers and shared articles. Every word must match, though case,"
            " accents and word endings may be left off. handle@server finds that person, and an article's"
            " address finds that article. People match by name and biography alone: for those who share"
            " about a topic, give the articles found to who_shared_url. To follow a person, give the xml of"
            " one of their feeds to follow_web_feed."
        ),
        takes={
            "query": text("A few words, handle@server or an address.", minLength=1, maxLength=MAX_QUERY),
            "limit?": number(
                "How many of each kind, at most.", 1, maximum=MOST_MATCHES, default=DEFAULT_MATCHES
            ),
        },
        gives=record(
            {
                "people": list_of(_PERSON),
                "servers": list_of(record(SERVER_FIELDS | _PAGE)),
                "articles": list_of(_ARTICLE),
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
        takes={"window?": WINDOW, "limit?": _LIMIT},
        gives=record({"window": WINDOW, "articles": list_of(_ARTICLE)}),
        run=_trending,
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
            "page?": number("The nextPage of the previous result, with the same limit.", 1, default=1),
        },
        gives=record(
            {
                "article?": _ARTICLE,
                "shares": list_of(_SHARER, "One a person."),
                "nextPage?": number("Present when there are more.", 2),
            }
        ),
        run=_who_shared,
    ),
)
