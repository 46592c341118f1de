"""A blog, a podcast and a weather-alert feed for the demo's visitors to follow."""

from datetime import datetime, timedelta
from email.utils import format_datetime

from app.demo.loopback import LoopbackWeb
from app.protocol.times import timestamp

_POSTS = (
    (
        3,
        "Bread for people with jobs",
        "A loaf that fits around a working day: ten minutes before bed, ten after breakfast.",
    ),
    (30, "The case for one good knife", "I gave away the block of twelve and have not missed any of them."),
    (100, "What to do with a glut of quinces", "They are hard, sour and furry, and worth every minute."),
)
_EPISODES = (
    (
        8,
        "The lighthouse keepers’ logbooks",
        "Two centuries of weather, written down every three hours.",
        "48:12",
    ),
    (
        170,
        "Who decides where a time zone ends?",
        "Railways, stubborn mayors and a farm with two noons.",
        "1:02:40",
    ),
)
_ALERTS = (
    (
        1,
        11,
        "Flood Warning",
        "Severe",
        "Lower Alder Valley",
        "The Alder is expected to top its banks this evening.",
    ),
    (5, 40, "Wind Advisory", "Moderate", "North Coast", "Gusts of up to 80 km/h on exposed roads."),
)


def publish_web_feeds(web: LoopbackWeb, now: datetime) -> list[str]:
    """Returns the sites' names."""
    feeds = {
        "slowkitchen.example": ("rss", _blog(now)),
        "longwave.example": ("rss", _podcast(now)),
        "weather.example": ("atom", _alerts(now)),
    }
    for site, (kind, document) in feeds.items():
        web.serve(f"https://{site}/feed.xml", document)
        link = f'<link rel="alternate" type="application/{kind}+xml" href="/feed.xml">'
        page = f"<!doctype html><title>{site}</title>{link}"
        web.serve(f"https://{site}/", page, Content_Type="text/html")
    return list(feeds)


def _item(site: str, published: datetime, title: str, text: str, extra: str = "") -> str:
    return (
        f"<item><title>{title}</title><link>https://{site}/{published:%Y/%m/%d}</link>"
        f"<pubDate>{format_datetime(published)}</pubDate><description>{text}</description>{extra}</item>"
    )


def _channel(site: str, title: str, description: str, items: list[str]) -> str:
    return (
        '<rss version="2.0" xmlns:itunes="http://www.itunes.com/dtds/podcast-1.0.dtd"><channel>'
        f"<title>{title}</title><link>https://{site}/</link><description>{description}</description>"
        f"<copyright>© {title}</copyright>{''.join(items)}</channel></rss>"
    )


def _blog(now: datetime) -> str:
    site = "slowkitchen.example"
    items = [_item(site, now - timedelta(hours=hours), title, text) for hours, title, text in _POSTS]
    return _channel(site, "Slow Kitchen", "Cooking without a hurry.", items)


def _podcast(now: datetime) -> str:
    site, items = "longwave.example", []
    for hours, title, text, length in _EPISODES:
        audio = f'<enclosure url="https://{site}/{hours}.mp3" type="audio/mpeg"/>'
        audio += f"<itunes:duration>{length}</itunes:duration>"
        items.append(_item(site, now - timedelta(hours=hours), title, text, audio))
    return _channel(site, "Longwave", "A weekly programme about how things came to be.", items)


def _alerts(now: datetime) -> str:
    entries = "".join(
        f"<entry><id>urn:alert:{ago}</id><title>{event} for {area}</title><summary>{text}</summary>"
        f'<link href="https://weather.example/alerts/{ago}"/>'
        f"<updated>{timestamp(now - timedelta(hours=ago))}</updated>"
        f"<cap:event>{event}</cap:event><cap:severity>{severity}</cap:severity>"
        f"<cap:areaDesc>{area}</cap:areaDesc>"
        f"<cap:expires>{timestamp(now + timedelta(hours=left))}</cap:expires></entry>"
        for ago, left, event, severity, area, text in _ALERTS
    )
    return (
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:cap="urn:oasis:names:tc:emergency:cap:1.2">'
        f'<title>Example Weather Service</title><link href="https://weather.example/"/>{entries}</feed>'
    )
