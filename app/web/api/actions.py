"""What a token's holder can do, and the JSON that it gives. REST and MCP both answer with these."""

from typing import cast

from flask import g

from app.reading.filing import find_folder
from app.reading.followed import Followed, count_follows, list_follows
from app.reading.follows import find_follow, unfollow
from app.reading.opml_transfer import export_opml
from app.reading.timeline import DEFAULT_ITEMS, read_timeline
from app.reading.timeline_query import Latest, TimelineFilter
from app.web.api import feed_schemas as schemas
from app.web.cleanup import hold_until_sent
from app.web.context import hub, reads
from app.web.outbound import limited_follow, limited_import, limited_preview
from app.workload import LONG_LISTS

_SHORT_LIST = 200


def all_follows(user_id: int) -> list[Followed]:
    _make_room_for_list(user_id)
    return list_follows(reads(), user_id)


def preview_feed(url: schemas.TypedUrl) -> schemas.Preview:
    return cast(schemas.Preview, limited_preview(url))


def list_feeds(user_id: int) -> schemas.FollowList:
    return {"feeds": list(map(_follow, all_follows(user_id)))}


def follow_feed(
    user_id: int, url: schemas.FollowTarget, title: schemas.OwnTitle | None = None
) -> schemas.FollowResult:
    return {"followed": _follow(limited_follow(user_id, url, title))}


def unfollow_feed(user_id: int, feed: schemas.WhichFeed) -> schemas.UnfollowResult:
    return {"unfollowed": _follow(unfollow(hub(), user_id, str(feed)))}


def read_items(
    user_id: int,
    limit: schemas.ItemLimit = DEFAULT_ITEMS,
    cursor: schemas.Cursor | None = None,
    since: schemas.Since | None = None,
    folder: schemas.Folder | None = None,
    feed: schemas.OneFeed | None = None,
) -> schemas.ItemPage:
    filter = TimelineFilter(
        feed=find_follow(reads(), user_id, str(feed)) if feed else None,
        folder=find_folder(reads(), user_id, folder) if folder else (),
        since=Latest.parse(since) if since else None,
    )
    page = read_timeline(hub(), user_id, filter, limit, cursor)
    items = cast(list[schemas.Item], [entry.shape() for entry in page.entries])
    return {"items": items, **_paging(page.cursor, str(page.latest))}


def read_headlines(
    user_id: int,
    limit: schemas.ItemLimit = DEFAULT_ITEMS,
    cursor: schemas.Cursor | None = None,
    since: schemas.Since | None = None,
    folder: schemas.Folder | None = None,
    feed: schemas.OneFeed | None = None,
) -> schemas.HeadlinePage:
    page = read_items(user_id, limit, cursor, since, folder, feed)
    return {"headlines": list(map(_headline, page["items"])), **_paging(page.get("cursor"), page["latest"])}


def import_feeds(user_id: int, opml: bytes | str) -> schemas.ImportResult:
    imported = limited_import(user_id, opml)
    return {"added": imported.added, "skipped": cast(list[schemas.SkippedFeed], imported.skipped)}


def export_feeds(user_id: int) -> bytes:
    _make_room_for_list(user_id)
    return export_opml(reads(), user_id, f"Feeds followed on {hub().settings.site_name}")


def _follow(followed: Followed) -> schemas.Follow:
    return cast(schemas.Follow, followed.shape())


def _headline(item: schemas.Item) -> schemas.Headline:
    kept = {name: value for name, value in item.items() if name in schemas.Headline.__annotations__}
    return cast(schemas.Headline, kept | {"feedTitle": item["feed"]["title"]})


def _paging(cursor: str | None, latest: str) -> schemas.Paging:
    return {"cursor": cursor, "latest": latest} if cursor else {"latest": latest}


def _make_room_for_list(user_id: int) -> None:
    """A long list can be megabytes, so its slot is held until the answer has been sent."""
    if g.get("holds_list_slot") or count_follows(reads(), user_id) <= _SHORT_LIST:
        return
    hub().db.end_snapshot()
    hold_until_sent(LONG_LISTS.slot())
    g.holds_list_slot = True
