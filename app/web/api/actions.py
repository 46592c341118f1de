"""What a token's holder can do, and the JSON that it gives. REST and MCP both answer with these."""

from app.protocol.fields import JsonObject, present
from app.reading.followed import list_follows
from app.reading.follows import unfollow
from app.reading.opml_transfer import export_opml
from app.reading.timeline import DEFAULT_ITEMS, read_timeline
from app.web.context import hub, reads
from app.web.outbound import limited_follow, limited_import


def list_feeds(user_id: int) -> JsonObject:
    return {"feeds": [followed.shape() for followed in list_follows(reads(), user_id)]}


def follow_feed(user_id: int, url: str, title: str | None = None) -> JsonObject:
    return {"followed": limited_follow(user_id, url, title).shape()}


def unfollow_feed(user_id: int, feed: str | int) -> JsonObject:
    return {"unfollowed": unfollow(hub(), user_id, str(feed)).shape()}


def read_items(user_id: int, limit: int = DEFAULT_ITEMS, cursor: str | None = None) -> JsonObject:
    page = read_timeline(hub(), user_id, limit, cursor)
    return present(items=[entry.shape() for entry in page.entries], cursor=page.cursor)


def import_feeds(user_id: int, opml: bytes | str) -> JsonObject:
    imported = limited_import(user_id, opml)
    return {"added": imported.added, "skipped": imported.skipped}


def export_feeds(user_id: int) -> bytes:
    return export_opml(reads(), user_id, f"Feeds followed on {hub().settings.site_name}")
