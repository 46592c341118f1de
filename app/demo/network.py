"""Builds the demo's network.

The reader servers in cast.toml go through the real nudge, approval and crawl. A blog, a podcast and a
weather-alert feed are served for visitors to follow.
"""

import random
import secrets
import tomllib
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from email.utils import format_datetime
from html import escape
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple

from app.accounts.users import create_user
from app.audit import Actor, Channel
from app.demo.loopback import LoopbackWeb
from app.demo.reader_server import ReaderServer, Shared
from app.directory.crawl.crawler import Crawler
from app.directory.registration.nudge import nudge
from app.fetch.pool import FetchPool
from app.hub import Hub, system_clock
from app.moderation.actions import moderator_transaction
from app.moderation.decisions import Ruling, decide
from app.moderation.profiles import decide_profile
from app.protocol.json_types import timestamp
from app.settings import Settings
from app.sharing.profiles import set_profile
from app.sharing.shares import share_article
from app.timeline.follow import follow

MODERATOR = Actor(Channel.COMMAND_LINE, "demo")
_SPAM = "Most of what this server shares is advertising or spam."
_CATEGORIES = {  # by publisher
    "longshore.example": ("Rivers and seas",),
    "fieldglass.example": ("Wildlife",),
    "parallax.example": ("Astronomy",),
    "kerbside.example": ("Urbanism", "Transport"),
    "marginalia.example": ("Essays",),
    "benchnotes.example": ("Repair",),
}
_REMARKS = (
    "I came for the pictures and stayed for the footnotes.",
    "The second half changed my mind.",
    "Long, and worth a pot of tea.",
    "I am not convinced by the ending, but the rest is excellent.",
    "Sent this to three people before I had finished it.",
    "Exactly what I was trying to say last week, only better.",
)
# People who share on the hub itself: handle, name, bio, the topic of their shares, and whether approved.
_SHARERS = (
    ("wren", "Wren Okafor", "No server, just opinions about hedges.", "nature", True),
    ("tomas", "Tomás Reyes", "Bus driver. I read at the terminus.", "cities", True),
    ("ilse", "Ilse Brandt", "Retired teacher, new to all this.", "nature", False),
)

# Hours ago, title, text.
_POSTS = (
    (
        3,
        "Bread for people with jobs",
        "A loaf that fits around a working day: ten minutes before bed, ten after breakfast.",
    ),
    (30, "The case for one good knife", "I gave away the block of twelve and have not missed any of them."),
    (100, "What to do with a glut of quinces", "They are hard, sour and furry, and worth every minute."),
)
# Hours ago, title, text, duration.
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
# Hours ago, hours left, event, severity, area, text.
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


@dataclass(frozen=True)
class DemoNetwork:
    moderator: str
    password: str
    sites: list[str]
    newcomer: str


class _Story(NamedTuple):
    url: str
    title: str
    excerpt: str
    topic: str


def build_network(web: LoopbackWeb, settings: Settings) -> DemoNetwork:
    """Serve the demo's servers and feeds on `web`, and fill a hub by registering and crawling them."""
    cast = tomllib.loads(files("app.demo").joinpath("cast.toml").read_text(encoding="utf-8"))
    now, clock_lag = system_clock(), timedelta(days=3)
    _serve_articles(web, (_Story(*story) for story in chain.from_iterable(cast["stories"].values())))
    fates: dict[str, list[ReaderServer]] = {}
    for entry in cast["servers"]:
        at = now - clock_lag if entry.get("fate") == "stale" else now
        server = (
            _serve_lockstep_server(web, entry, at)
            if entry.get("fate") == "lockstep"
            else _serve_reader_server(web, entry, cast["stories"], at)
        )
        fates.setdefault(entry.get("fate", "listed"), []).append(server)

    # The clock starts three days back, so that one server has time to go stale and the queue to wait.
    with closing(Hub(settings, clock=lambda: system_clock() - clock_lag)) as hub:
        _register(hub, fates["rejected"], Ruling("reject", MODERATOR, _SPAM))
        _register(hub, fates["stale"], Ruling("approve", MODERATOR))
        FetchPool([Crawler(hub)]).run()
        fates["stale"][0].go_down()
        for server in fates["pending"]:
            nudge(hub, server.name)
            clock_lag -= timedelta(hours=22)
        clock_lag = timedelta()
        _register(hub, fates["listed"] + fates["lockstep"], Ruling("approve", MODERATOR))
        FetchPool([Crawler(hub)]).run()
        _share_locally(hub, [_Story(*story) for story in cast["stories"]["en"]])
        password = secrets.token_urlsafe(9)
        user = create_user(hub, MODERATOR.name, password, promoted_by=MODERATOR)
        for server in fates["listed"][:3]:
            for handle in list(server.roster["users"])[:2]:
                follow(hub, user.id, f"{handle}@{server.name}")
    return DemoNetwork(MODERATOR.name, password, publish_web_feeds(web, now), fates["unregistered"][0].name)


def publish_web_feeds(web: LoopbackWeb, now: datetime) -> list[str]:
    """Serve the blog, the podcast and the alert feed, and return their host names."""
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


def _share_locally(hub: Hub, stories: list[_Story]) -> None:
    for number, (handle, name, bio, topic, is_approved) in enumerate(_SHARERS):
        user = create_user(hub, f"reader{number + 1}", secrets.token_urlsafe(16))
        set_profile(hub, user.id, handle, name, bio)
        for story, remark in zip(
            (each for each in stories if each.topic == topic), _REMARKS[number:], strict=False
        ):
            share_article(hub, user.id, story.url, remark, [topic.title()])
        if is_approved:
            with moderator_transaction(hub) as session:
                decide_profile(session, hub, Ruling("approve", MODERATOR), handle)


def _serve_articles(web: LoopbackWeb, stories: Iterable[_Story]) -> None:
    """The articles' own pages, from which the hub reads a disputed or missing headline."""
    for story in stories:
        fields = {"title": story.title, "description": story.excerpt}
        tags = (f'<meta property="og:{name}" content="{escape(text)}">' for name, text in fields.items())
        web.serve(story.url, "".join(tags), Content_Type="text/html; charset=utf-8")


def _register(hub: Hub, servers: list[ReaderServer], ruling: Ruling) -> None:
    for server in servers:
        nudge(hub, server.name)
        with moderator_transaction(hub) as session:
            decide(session, ruling, server.name, hub.now())


def _serve_reader_server(
    web: LoopbackWeb,
    entry: dict[str, Any],
    stories: dict[str, Any],
    now: datetime,
) -> ReaderServer:
    server = ReaderServer(web, entry["host"])
    website = f"https://{entry['host'].partition('.')[2]}/"
    server.profile |= {name: entry.get(name) for name in ("name", "description", "operator")}
    server.profile |= {"website": website, "links": [{"label": "House rules", "url": f"{website}rules"}]}
    local = stories.get(entry.get("language", ""), [])
    chances = [(_Story(*story), _share_chance(story[-1], entry["topics"])) for story in stories["en"]]
    chances += [(_Story(*story), 1.0) for story in local]
    for handle, name, bio in entry["people"]:
        server.person(handle).update(displayName=name, bio=bio, website=f"{website}~{handle}")
        by_topic = _choose_shares(handle, server.name, chances, now)
        server.write_feed(handle, *chain.from_iterable(by_topic.values()))
        for topic in entry["topics"]:
            title = f"{name} · {topic.title()}"
            server.write_feed(handle, *by_topic[topic], basename=f"tag-{topic}", title=title)
    return server.publish()


def _serve_lockstep_server(web: LoopbackWeb, entry: dict[str, Any], now: datetime) -> ReaderServer:
    """Serve one of several servers that all share the same articles."""
    server = ReaderServer(web, entry["host"])
    server.profile["name"] = entry["name"]
    lists = (
        Shared(
            f"https://toplists.example/{n}",
            now - timedelta(days=20, hours=n),
            f"The {n} gadgets that you need now",
        )
        for n in range(5, 17)
    )
    return server.share("editor", *lists)


def _share_chance(topic: str, interests: list[str]) -> float:
    """The chance that someone shares a story. Spam stays on the spammer's server."""
    if topic in interests:
        return 0.65
    return 0 if "offers" in (topic, *interests) else 0.12


def _choose_shares(
    handle: str, server: str, chances: list[tuple[_Story, float]], now: datetime
) -> dict[str, list[Shared]]:
    """Pick a person's shares, grouped by topic. The choice is the same on every run."""
    rng, by_topic = random.Random(f"{handle}@{server}"), defaultdict(list)
    for story, probability in chances:
        if rng.random() < probability:
            # Each story has a fixed age, and is shared at a random time since it appeared.
            age = timedelta(hours=random.Random(story.url).choice((10, 20, 40, 90, 150, 400)))
            url, at = f"{story.url}?utm_source={handle}", now - age * rng.uniform(0.1, 1)
            remark = rng.choice(_REMARKS) if story.topic != "offers" and rng.random() < 0.25 else None
            categories = _CATEGORIES.get(story.url.split("/")[2], ())
            by_topic[story.topic].append(
                Shared(url, at, story.title, story.excerpt, categories=categories, remark=remark)
            )
    return by_topic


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
        "<cap:parameter><valueName>eventEndingTime</valueName>"
        f"<value>{timestamp(now + timedelta(hours=left))}</value></cap:parameter>"
        f"<cap:expires>{timestamp(now + timedelta(hours=left))}</cap:expires></entry>"
        for ago, left, event, severity, area, text in _ALERTS
    )
    return (
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:cap="urn:oasis:names:tc:emergency:cap:1.2">'
        f'<title>Example Weather Service</title><link href="https://weather.example/"/>{entries}</feed>'
    )
