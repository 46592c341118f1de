"""What a token's holder can do, and the JSON that it gives. REST and MCP both answer with these."""

from flask import Response, after_this_request, g

from app.protocol.fields import JsonObject, present
from app.reading.filing import find_folder
from app.reading.followed import Followed, list_follows
from app.reading.follows import count_follows, find_follow, unfollow
from app.reading.opml_transfer import export_opml
from app.reading.timeline import DEFAULT_ITEMS, read_timeline
from app.web.context import hub, reads
from app.web.outbound import limited_follow, limited_import
from app.workload import LONG_LISTS

_SHORT_LIST = 200


def all_follows(user_id: int) -> list[Followed]:
    _make_room_for_list(user_id)
    return list_follows(reads(), user_id)


def list_feeds(user_id: int) -> JsonObject:
    return {"feeds": [followed.shape() for followed in all_follows(user_id)]}


def follow_feed(user_id: int, url: str, title: str | None = None) -> JsonObject:
    return {"followed": limited_follow(user_id, url, title).shape()}


def unfollow_feed(user_id: int, feed: str | int) -> JsonObject:
    return {"unfollowed": unfollow(hub(), user_id, str(feed)).shape()}


def read_items(
    user_id: int,
    limit: int = DEFAULT_ITEMS,
    cursor: str | None = None,
    since: str | None = None,
    folder: str | None = None,
    feed: str | int | None = None,
) -> JsonObject:
    follow_id = find_follow(reads(), user_id, str(feed)) if feed else None
    path = find_folder(reads(), user_id, folder) if folder else None
    page = read_timeline(hub(), user_id, limit, cursor, follow_id, path, since=since)
    return present(
        items=[entry.shape() for entry in page.entries], cursor=page.cursor, latest=str(page.latest)
    )


def import_feeds(user_id: int, opml: bytes | str) -> JsonObject:
    imported = limited_import(user_id, opml)
    return {"added": imported.added, "skipped": imported.skipped}


def export_feeds(user_id: int) -> bytes:
    _make_room_for_list(user_id)
    return export_opml(reads(), user_id, f"Feeds followed on {hub().settings.site_name}")


def _make_room_for_list(user_id: int) -> None:
    """A long list can be megabytes, so its slot is held until the answer has been sent."""
    if g.get("holds_list_slot") or count_follows(reads(), user_id) <= _SHORT_LIST:
        return
    hub().db.end_snapshot()
    LONG_LISTS.take()
    g.holds_list_slot = True

    @after_this_request
    def give_back(response: Response) -> Response:
        response.call_on_close(LONG_LISTS.give_back)
        return response
