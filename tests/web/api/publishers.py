"""Feeds and a small network that between them fill every field of the API."""

from dataclasses import replace
from email.utils import format_datetime

from app.demo.reader_server import Shared

TIDES = "https://news.test/tides"
OPML = """<opml version="1.0"><body><outline text="Food & drink">
  <outline text="Poires ☕" xmlUrl="http://pears.test/feed?a=1&copy=2"/></outline>
  <outline text="Bad" xmlUrl="mailto:a@b.test"/>
</body></opml>"""
PEARS = "https://pears.test/feed?a=1&copy=2"


def blog(site, host="blog.test", posts=3):
    """Post 1 is the newest."""
    items = "".join(
        f"<item><title>Post {n}</title><link>https://{host}/{n}</link>"
        f"<pubDate>{format_datetime(site.ago(hours=n))}</pubDate></item>"
        for n in range(1, posts + 1)
    )
    return site.web.serve(
        f"https://{host}/feed.xml", f"<rss><channel><title>Blog</title>{items}</channel></rss>"
    )


def station(site):
    """A section of an official publisher. Its site's feed is cut short, with an episode that is an alert."""
    feed = f"""<rss xmlns:cap="urn:oasis:names:tc:emergency:cap:1.2" xmlns:dc="http://purl.org/dc/elements/1.1/"
      xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd" xmlns:media="http://search.yahoo.com/mrss/">
    <channel><title>Coast</title><link>https://www.weather.gov/</link><description>By the sea</description>
    <language>en</language><copyright>Public domain</copyright>
    <image><url>https://www.weather.gov/icon.png</url></image>
    <item><title>Tides</title><link>{TIDES}</link><description>High water at noon.</description>
      <dc:creator>Mara</dc:creator><pubDate>{format_datetime(site.ago(days=3))}</pubDate>
      <media:thumbnail url="https://news.test/tides.jpg"/><media:copyright>Mara</media:copyright>
      <enclosure url="https://news.test/tides.mp3" type="audio/mpeg"/><itunes:duration>90</itunes:duration>
      <cap:event>Flood</cap:event><cap:severity>Severe</cap:severity><cap:urgency>Expected</cap:urgency>
      <cap:certainty>Likely</cap:certainty><cap:areaDesc>Harbour</cap:areaDesc>
      <cap:onset>2026-03-04T06:00:00-05:00</cap:onset><cap:ends>2026-03-05T06:00:00-05:00</cap:ends>
      <cap:expires>{site.ago(days=-1).isoformat()}</cap:expires></item>
    <item><title>Cut"""
    site.web.serve("https://www.weather.gov/coast.xml", feed)
    links = "".join(
        f'<link rel="alternate" type="application/rss+xml" title="{name}" href="/{name}.xml">'
        for name in ("coast", "comments")
    )
    return site.web.serve(
        "https://www.weather.gov/tides", f"<!doctype html><html><head>{links}</head></html>"
    )


def network(site):
    """Alice and Bob on one server and Cleo on another shared the tides; the last two, an older story."""
    one, two = site.reader("reader.one.test"), site.reader("reader.two.test")
    about = {"website": "https://one.test/", "links": [{"label": "Home", "url": "https://one.test/home"}]}
    one.profile |= about | {"name": "Harbour", "description": "Sailors", "operator": "Olga"}
    one.person("alice").update(about, bio="Watches the harbour")
    older = Shared("https://news.test/dunes", site.ago(days=3), "Dunes")
    for hours, (server, handle) in enumerate([(one, "alice"), (one, "bob"), (two, "cleo")], 1):
        tides = Shared(TIDES, site.ago(hours=hours), "Tides", "In the harbour.", "https://news.test/t.jpg")
        tides = replace(tides, remark="Late again" if handle == "bob" else None)
        server.share(handle, tides, *([] if handle == "alice" else [older]))
    site.admit(one, two)
    return one, two
