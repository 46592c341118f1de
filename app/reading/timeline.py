"""One account's timeline: web feeds' items and listed people's shares, newest first, one card per story."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice

from sqlalchemy import select

from app.directory.visibility import is_visible
from app.hub import Hub
from app.models.base import EPOCH, MILLISECOND
from app.models.bulk import fetch_rows
from app.models.directory import Article
from app.models.in_list import among_parameter
from app.protocol.fields import JsonObject
from app.reading.errors import Fault, ReadingError
from app.reading.followed import Followed, describe
from app.reading.official import Official, official_mark
from app.reading.stories import Stories, StoryLoader
from app.reading.timeline_query import TOP, Latest, Position, TimelineFilter, TimelineQuery

DEFAULT_ITEMS, MAX_ITEMS = 30, 100
_MOST_ROUNDS = 10  # batches of duplicates and hidden rows to skip before giving a short page

# A position and `latest`, by which later pages ignore what arrives meanwhile.
_CURSOR = re.compile(r"([0-9]{1,14})-([01])-([0-9]{1,18})-([0-9]+\.[0-9]+\.[0-9]+)")
_ARTICLES = select(Article.key, Article.people_count, Article.language).where(
    among_parameter(Article.key, "keys"), is_visible(Article)
)


@dataclass(frozen=True)
class Entry:
    position: Position
    card: JsonObject
    source: Followed
    official: Official | None
    people_count: int  # how many on the network shared it
    identity: str
    new_as: str | None  # if it is new, the identity by which it is marked as seen
    language: str | None  # as detected, if the directory has the article

    @property
    def is_new(self) -> bool:
        return self.new_as is not None

    @property
    def at(self) -> datetime:
        return EPOCH + self.position.at * MILLISECOND


@dataclass(frozen=True)
class TimelinePage:
    entries: list[Entry]
    cursor: str | None
    latest: Latest


def read_timeline(
    hub: Hub, user_id: int, filter: TimelineFilter, limit: int = DEFAULT_ITEMS, cursor: str | None = None
) -> TimelinePage:
    before, latest = _read_cursor(cursor) if cursor else (TOP, None)
    with hub.db.read() as session:
        query = TimelineQuery(session, user_id, filter, hub.now(), latest)
        loader = StoryLoader(query)
        stories, last = _page(query, loader, before, min(max(limit, 1), MAX_ITEMS))
        entries = _entries(hub, query, loader, stories) if stories else []
    return TimelinePage(entries, last and f"{last.at}-{last.kind}-{last.id}-{query.latest}", query.latest)


def last_arrivals(hub: Hub, user_id: int, filter: TimelineFilter) -> list[Entry]:
    """A page's worth of the shares that reached the hub last, whatever their dates, and as many items."""
    with hub.db.read() as session:
        since = TimelineQuery(session, user_id, filter, hub.now()).before_last_arrivals(MAX_ITEMS)
    filter = replace(filter, since=since)
    page = read_timeline(hub, user_id, filter, MAX_ITEMS)
    rest = read_timeline(hub, user_id, filter, MAX_ITEMS, page.cursor).entries if page.cursor else []
    return page.entries + rest


def _read_cursor(cursor: str) -> tuple[Position, Latest]:
    match = _CURSOR.fullmatch(cursor)
    if match is None:
        raise ReadingError(
            Fault.BAD_REQUEST, "That is not a cursor. Pass the one from the previous page as it is."
        )
    return Position(*map(int, match.groups()[:3])), Latest.parse(match[4])


def _page(
    query: TimelineQuery, loader: StoryLoader, before: Position, limit: int
) -> tuple[Stories, Position | None]:
    """Its stories, newest first, and where the next page starts if there may be one."""
    found: Stories = {}
    count = 3 * limit + 10
    for _ in range(_MOST_ROUNDS):
        rows = query.newest(before, count)
        candidates = [(position, key) for position, key in rows.items() if key]
        enough = limit + 5 - len(found)  # nearly always, so the others' copies are seldom loaded
        for some in map(dict, (candidates[:enough], candidates[enough:])):
            stories = loader.load(set(some.values()))
            found |= {shown: stories[shown] for shown in sorted(stories, reverse=True) if shown[:3] in some}
            if len(found) > limit:
                found = dict(islice(found.items(), limit))
                return found, Position(*next(reversed(found))[:3])
        if len(rows) < count:
            return found, None
        before, count = min(rows), min(count * 2, 1000)
    return found, before


def _entries(hub: Hub, query: TimelineQuery, loader: StoryLoader, stories: Stories) -> list[Entry]:
    cards, new = loader.cards(stories), loader.new_among(stories)
    sources = describe(query.session, {copy.subscription_id for copy in stories})
    articles = fetch_rows(query.session.connection(), _ARTICLES, {"keys": [copy.key for copy in stories]})
    counts, languages = {key: count for key, count, _ in articles}, {key: code for key, _, code in articles}
    return [
        Entry(
            position=Position(*copy[:3]),
            card=cards[copy],
            source=sources[copy.subscription_id],
            official=official_mark(host, hub.settings.official_domains)
            if (host := loader.read_from.get(copy))
            else None,
            people_count=counts.get(copy.key, 0),
            identity=copy.identity,
            new_as=next((each.identity for each in new.get(copy, ()) if each.is_past_marks), None),
            language=languages.get(copy.key) or cards[copy].get("language"),
        )
        for copy in stories
    ]
