"""The feed operations that REST and MCP share. Their signatures give the input and output schemas."""

from typing import cast

import msgspec
from flask import g

from app.feeds.previews import Preview, for_programs
from app.feeds.store import FeedState
from app.limits import LONG_LISTS
from app.parsing.alerts import in_utc
from app.timeline.folders import find_folder
from app.timeline.follow import find_follow, unfollow
from app.timeline.opml import export_opml
from app.timeline.pages import DEFAULT_ITEMS, Entry, TimelinePage, read_timeline
from app.timeline.query import TimelineFilter, parse_latest
from app.timeline.subscriptions import Followed, count_follows, list_follows
from app.web.api import schemas
from app.web.context import hold_until_sent, hub, reads
from app.web.outbound import limited_follow, limited_import, limited_preview

_MAX_SHORT_LIST = 200


def all_follows(user_id: int) -> list[Followed]:
    _hold_list_slot(user_id)
    return list_follows(reads(), user_id)


def preview_feed(url: schemas.TypedUrl) -> Preview:
    return cast(Preview, for_programs(limited_preview(url)))  # already JSON


def list_feeds(user_id: int) -> schemas.FollowList:
    return schemas.FollowList(list(map(_follow, all_follows(user_id))))


def follow_feed(
    user_id: int, url: schemas.FollowTarget, title: schemas.OwnTitle | None = None
) -> schemas.FollowResult:
    return schemas.FollowResult(_follow(limited_follow(user_id, url, title)))


def unfollow_feed(user_id: int, feed: schemas.WhichFeed) -> schemas.UnfollowResult:
    return schemas.UnfollowResult(_follow(unfollow(hub(), user_id, str(feed))))


def read_items(
    user_id: int,
    limit: schemas.ItemLimit = DEFAULT_ITEMS,
    cursor: schemas.Cursor | None = None,
    since: schemas.Since | None = None,
    folder: schemas.Folder | None = None,
    feed: schemas.OneFeed | None = None,
) -> schemas.ItemPage:
    page = _read_page(user_id, limit, cursor, since, folder, feed)
    return schemas.ItemPage(items=list(map(_item, page.entries)), cursor=page.cursor, latest=str(page.latest))


def read_headlines(
    user_id: int,
    limit: schemas.ItemLimit = DEFAULT_ITEMS,
    cursor: schemas.Cursor | None = None,
    since: schemas.Since | None = None,
    folder: schemas.Folder | None = None,
    feed: schemas.OneFeed | None = None,
) -> schemas.HeadlinePage:
    page = _read_page(user_id, limit, cursor, since, folder, feed)
    headlines = list(map(_headline, page.entries))
    return schemas.HeadlinePage(headlines=headlines, cursor=page.cursor, latest=str(page.latest))


def import_feeds(user_id: int, opml: bytes | str) -> schemas.ImportResult:
    imported = limited_import(user_id, opml)
    return schemas.ImportResult(imported.added, [schemas.SkippedFeed(**each) for each in imported.skipped])


def export_feeds(user_id: int) -> bytes:
    _hold_list_slot(user_id)
    return export_opml(reads(), user_id, f"Feeds followed on {hub().settings.site_name}")


def _read_page(
    user_id: int,
    limit: int,
    cursor: str | None,
    since: str | None,
    folder: str | None,
    feed: str | int | None,
) -> TimelinePage:
    filter = TimelineFilter(
        feed=find_follow(reads(), user_id, str(feed)) if feed else None,
        folder=find_folder(reads(), user_id, folder) if folder else (),
        since=parse_latest(since) if since else None,
    )
    return read_timeline(hub(), user_id, filter, limit, cursor)


def _follow(followed: Followed) -> schemas.Follow:
    return schemas.Follow(
        id=followed.id,
        feed_url=followed.url,
        title=followed.title,
        state=FeedState(followed.state),
        folder=followed.folder or None,
        error=followed.error,
        notice=followed.notice,
        person=followed.person.address if followed.person and followed.person.is_followed else None,
        muted=followed.muted,
    )


def _item(entry: Entry) -> schemas.Item:
    """Add the item's own fields to its card, which is stored as JSON."""
    card, source = entry.card, entry.source
    item = schemas.Item(
        card["id"],
        card["title"],
        feed=schemas.Feed(source.id, source.url, source.title),
        official=entry.official,
        people_count=entry.people_count or None,
        remarks=[schemas.ItemRemark(r.server, r.handle, r.name, r.text) for r in entry.remarks] or None,
    )
    return cast(schemas.Item, in_utc(card) | msgspec.to_builtins(item))


def _headline(entry: Entry) -> schemas.Headline:
    return schemas.Headline(
        title=entry.card["title"],
        url=entry.card.get("url"),
        published_at=entry.card.get("publishedAt"),
        people_count=entry.people_count or None,
        feed_title=entry.source.title,
    )


def _hold_list_slot(user_id: int) -> None:
    """Take a slot for a long list, which can be megabytes, until the response has been sent."""
    if g.get("holds_list_slot") or count_follows(reads(), user_id) <= _MAX_SHORT_LIST:
        return
    hub().db.end_snapshot()
    hold_until_sent(LONG_LISTS.slot())
    g.holds_list_slot = True
