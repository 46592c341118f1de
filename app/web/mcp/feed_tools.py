"""The tools for web feeds. Each gives what its REST route does."""

from typing import Annotated

from app.models.reading import MAX_SUBSCRIPTIONS
from app.reading.opml_transfer import TOO_LARGE
from app.reading.previews import PREVIEW_ITEMS
from app.web.api import actions
from app.web.api.feed_schemas import ExportResult, ImportResult
from app.web.mcp.tool import Tool
from app.web.schema_parts import NonEmpty, about

_Opml = Annotated[NonEmpty, about(f"The file's text, not its path or address. {TOO_LARGE}")]

_FAILURES = (
    "On no_feed or robots_disallowed, try the feed's own address; on fetch_failed, the reason says when"
    " to call again."
)


def _import(user_id: int, opml: _Opml) -> ImportResult:
    return actions.import_feeds(user_id, opml)


def _export(user_id: int) -> ExportResult:
    return {"opml": actions.export_feeds(user_id).decode()}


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
)
