"""A hub with something in every table that matters, and ways to compare two hubs."""

from sqlalchemy import select

from app.db.base import Base
from app.demo.reader_server import Shared
from app.timeline.follow import follow

BLOG = "https://blog.test/feed.xml"
DOCUMENTS = (
    "/servers.json",
    "/people.json",
    "/trending.json",
    "/servers/reader.one.test.json",
    "/status/reader.two.test.json",
)
_EVERY_ROW = {
    table.name: select(table).order_by(*table.primary_key)
    for table in Base.metadata.sorted_tables
    if table.name != "hub_state"
}


def serve_blog(web, *titles):
    items = "".join(f"<item><title>{t}</title><link>https://blog.test/{t}</link></item>" for t in titles)
    web.serve(BLOG, f'<rss version="2.0"><channel><title>A blog</title>{items}</channel></rss>')


def live_in(site):
    """Returns the two listed servers."""
    story = Shared("https://news.test/tides", site.ago(hours=1), 'Tides, \\ "tabs" and 潮汐')
    one = site.reader("reader.one.test").share("ada", story)
    two = site.reader("reader.two.test").share("bo", story)
    two.person("bo")["website"] = "not an address"
    site.admit(one, two.publish())
    site.restrict("block", "spam.test")
    serve_blog(site.web, "first")
    follow(site.hub, site.account("reader").id, BLOG)
    return one, two


def documents(site):
    return {path: site.client.get(path).data for path in DOCUMENTS}


def rows(database):
    """Every row but the hub's own counters."""
    with database.read() as session:
        connection = session.connection()
        return {name: connection.execute(query).all() for name, query in _EVERY_ROW.items()}
