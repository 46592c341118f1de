"""Small sources, in the shapes that each program writes."""

from datetime import UTC, datetime

LONG_AGO = datetime(2020, 5, 4, 10, tzinfo=UTC)
FRESHRSS = "/api/query.php?user=ada&t=s3cret99&f=rss"


def item(name, date="Mon, 04 May 2020 10:00:00 GMT", extra=""):
    return f"<item><title>{name}</title><link>https://news.test/{name}</link><pubDate>{date}</pubDate>{extra}</item>"


def rss(*items):
    return f'<rss version="2.0"><channel><title>Stars</title>{"".join(items)}</channel></rss>'


def stars(names):
    return rss(*map(item, names))


def atom(*parts):
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>Stars</title>{"".join(parts)}</feed>'


def miniflux_entry(id, category="All", **fields):
    feed = {"password": "hunter22", "cookie": "crumb=1", "category": {"id": len(category), "title": category}}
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
