"""MCP tools for previews and an account's feeds. A tool with a REST route returns the same JSON."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from app.directory.shapes import Window
from app.directory.trends.score import DEFAULT_WINDOW
from app.feeds.previews import PREVIEW_ITEMS
from app.models.timeline import MAX_SUBSCRIPTIONS
from app.protocol.json_types import Count, NonEmpty, Positive, Shape, Timestamp, about, timestamp
from app.timeline.opml import TOO_LARGE
from app.timeline.popular import MAX_POPULAR, MAX_SHARERS_NAMED
from app.web.api import actions
from app.web.api.schemas import ExportResult, ImportResult
from app.web.mcp.directory_tools import (
    DEFAULT_LISTED,
    ArticleOnHub,
    PersonOnHub,
    Sharer,
    article_on_hub,
    people_on_hub,
    sharer,
)
from app.web.mcp.tool import Tool
from app.web.views.timeline import popular_for

_Opml = Annotated[NonEmpty, about(f"The file's text, not its path or address. {TOO_LARGE}")]
_PopularLimit = Annotated[Positive, Meta(description="How many, at most.", le=MAX_POPULAR)]

_SUGGESTED = 5
_FAILURES = (
    "On no_feed or robots_disallowed, try the feed's own address; on fetch_failed, the reason says when"
    " to call again."
)


class PopularArticle(ArticleOnHub, kw_only=True):
    followed_count: Annotated[Count, about("How many of the people followed shared it within the window.")]
    last_shared_at: Timestamp
    shared_by: Annotated[list[Sharer], about(f"The latest {MAX_SHARERS_NAMED} of them.")]


class Popular(Shape):
    window: Window
    articles: list[PopularArticle]
    people_to_follow: list[PersonOnHub]


def _import(user_id: int, opml: _Opml) -> ImportResult:
    return actions.import_feeds(user_id, opml)


def _export(user_id: int) -> ExportResult:
    return ExportResult(actions.export_feeds(user_id).decode())


def _popular(user_id: int, window: Window = DEFAULT_WINDOW, limit: _PopularLimit = DEFAULT_LISTED) -> Popular:
    followed = popular_for(user_id, window)
    articles = [
        PopularArticle(
            **asdict(article_on_hub(each.article)),
            followed_count=each.people_count,
            last_shared_at=timestamp(each.last_shared_at),
            shared_by=list(map(sharer, each.sharers)),
        )
        for each in followed.popular(followed.ranking[:limit])
    ]
    suggestions = followed.suggestions(_SUGGESTED)
    reasons = {each.person.id: each.reason for each in suggestions}
    return Popular(window, articles, people_on_hub([each.person for each in suggestions], reasons))


PREVIEW_TOOL = Tool(
    name="preview_web_feed",
    title="Preview a web feed",
    description=(
        "Find the RSS, Atom or JSON feed of a blog, news site, podcast or weather-alert service, and show its"
        f" first {PREVIEW_ITEMS} items as headlines, excerpts and links. Follows nothing. {_FAILURES}"
    ),
    run=actions.preview_feed,
    open_world=True,
)

ACCOUNT_TOOLS = (
    Tool(
        name="list_web_feeds",
        title="List followed feeds",
        description=(
            "List every feed that the account follows, with its id, folder and state. The state is about the"
            " hub's fetching: unread means not fetched yet, and says nothing of what the person has seen."
        ),
        run=actions.list_feeds,
    ),
    Tool(
        name="follow_web_feed",
        title="Follow a web feed",
        description=(
            "Follow a feed, given its address or its site's, or a listed person, given as handle@server."
            " Following again changes nothing but the"
            f" title, if one is given. An account can follow {MAX_SUBSCRIPTIONS:,} feeds. {_FAILURES}"
        ),
        run=actions.follow_feed,
        read_only=False,
        open_world=True,
    ),
    Tool(
        name="unfollow_web_feed",
        title="Unfollow a web feed",
        description=(
            "Stop following one feed. Its items leave the timeline, and its own title and folder are"
            " forgotten. Take the id or feedUrl from list_web_feeds: a site's address is not enough."
        ),
        run=actions.unfollow_feed,
        read_only=False,
        destructive=True,
    ),
    Tool(
        name="get_web_feed_items",
        title="Read the timeline",
        description=(
            "Get the newest items of all followed feeds, one for each article however many feeds carry it."
            " While a result has a cursor, pass it back for older items. Nothing is marked as seen. An"
            " item can arrive a day late, below newer ones, so to get only what is new, keep a result's"
            " latest and pass it as since next time, with every page."
        ),
        run=actions.read_items,
    ),
    Tool(
        name="get_web_feed_headlines",
        title="Read the timeline's headlines",
        description=(
            "The same items as get_web_feed_items, with the same arguments and paging, but only each one's"
            " title, link, feed and date. Prefer it for scanning many items: it is far shorter."
        ),
        run=actions.read_headlines,
    ),
    Tool(
        name="import_opml",
        title="Import OPML",
        description=(
            "Follow every feed in another reader's OPML export, keeping its folders. Nothing is unfollowed."
            " New feeds are read in the background, and list_web_feeds shows them as unread until then."
        ),
        run=_import,
        read_only=False,
        open_world=True,
    ),
    Tool(
        name="export_opml",
        title="Export OPML",
        description="Get the followed feeds and their folders as OPML 2.0, for another reader to import.",
        run=_export,
    ),
    Tool(
        name="get_popular_among_followed",
        title="See what followed people share most",
        description=(
            "Get the articles that the people whom the account follows shared most, with who shared each, and"
            " a few others who share the same. To follow one, give handle@server to follow_web_feed."
        ),
        run=_popular,
    ),
)
