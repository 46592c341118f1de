"""Small sources, in the shapes that each program writes."""

import json
from datetime import UTC, datetime, timedelta

LONG_AGO = datetime(2020, 5, 4, 10, tzinfo=UTC)
FRESHRSS = "/api/query.php?user=ada&t=s3cret99&f=rss"
TTRSS = "/public.php?op=rss&id=-2&key=s3cret99"


def item(name, date="Mon, 04 May 2020 10:00:00 GMT", extra=""):
    return f"<item><title>{name}</title><link>https://news.test/{name}</link><pubDate>{date}</pubDate>{extra}</item>"


def rss(*items):
    return f'<rss version="2.0"><channel><title>Stars</title>{"".join(items)}</channel></rss>'


def stars(names):
    return rss(*map(item, names))


def atom(*parts):
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>Stars</title>{"".join(parts)}</feed>'


def miniflux_entry(id, category="All", feed_url="https://news.test/feed", **fields):
    feed = {
        "feed_url": feed_url,
        "password": "hunter22",
        "cookie": "crumb=1",
        "category": {"id": len(category), "title": category},
    }
    entry = {
        "id": id,
        "title": f"Entry {id}",
        "url": f"https://news.test/{id}",
        "starred": True,
        "share_code": "",
    }
    return (
        entry
        | {"changed_at": "2020-05-04T12:00:00.5+02:00", "content": "<p>Text.</p>", "feed": feed}
        | fields
    )


def miniflux(entries):
    def page(query):
        chosen = [each for each in entries if each["starred"] or "starred" not in query]
        offset = int(query["offset"])
        return {"total": len(chosen), "entries": chosen[offset : offset + int(query["limit"])]}

    return page


def freshrss(*items):
    """Its JSON form. Each item is starred, and is a name or some fields."""
    starred = {"categories": ["user/-/state/com.google/starred", "user/-/state/com.google/read", "Ads"]}
    fields = (each if isinstance(each, dict) else {"title": str(each)} for each in items)
    return {
        "items": [
            starred | {"canonical": [{"href": f"https://news.test/{each['title']}"}]} | each
            for each in fields
        ]
    }


def toot(id, text, **fields):
    """A higher id is newer."""
    at = datetime.now(UTC) - timedelta(hours=1000 - id)
    return {
        "id": str(id),
        "content": text,
        "created_at": at.isoformat(),
        "visibility": "public",
        "spoiler_text": "",
    } | fields


def mastodon(reader, posts):
    def page(query):
        older = [post for post in posts if int(post["id"]) < int(query.get("max_id", 9999))]
        return json.dumps(sorted(older, key=lambda post: -int(post["id"]))[: int(query["limit"])])

    reader.answers |= {"/api/v1/accounts/lookup": {"id": "7"}, "/api/v1/accounts/7/statuses": page}
