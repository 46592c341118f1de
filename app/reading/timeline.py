"""One account's timeline: web feeds' items and listed people's shares, newest first, one card per story."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from sqlalchemy import select

from app.directory.terms import query_terms
from app.directory.visibility import is_visible
from app.hub import Hub
from app.models.base import EPOCH, MILLISECOND
from app.models.directory import Article
from app.models.in_list import among_parameter
from app.models.prepared import Prepared
from app.protocol.fields import JsonObject, present
from app.reading.errors import Fault, ReadingError
from app.reading.followed import Followed, describe
from app.reading.marks import Latest
from app.reading.official import official_mark
from app.reading.sources import Selection, Source
from app.reading.stories import Stories, Story
from app.reading.streams import END, STREAMS, TOP, Copy, Place, Stream

DEFAULT_ITEMS, MAX_ITEMS = 30, 100
_MOST_ROUNDS = 10  # batches of duplicates and hidden rows to skip before giving a short page

# The released cursor is a place alone. With `latest` after it, later pages ignore what arrives meanwhile.
_CURSOR = re.compile(r"([0-9]{1,14})-([01])-([0-9]{1,18})(?:-([0-9.]+))?")
_ARTICLES = Prepared(
    select(Article.key, Article.people_count, Article.language).where(
        among_parameter(Article.key, "keys"), is_visible(Article)
    )
)


@dataclass(frozen=True)
class Entry:
    place: Place
    card: JsonObject
    source: Followed
    official: JsonObject | None
    people_count: int  # how many on the network shared it
    identity: str = ""  # by which it is marked as seen
    is_new: bool = False
    language: str | None = None  # as detected, if the directory has the article

    def shape(self) -> JsonObject:
        feed = {"id": self.source.id, "feedUrl": self.source.url, "title": self.source.title}
        return self.card | present(feed=feed, official=self.official, peopleCount=self.people_count or None)


class _Page(NamedTuple):
    entries: list[Entry]
    cursor: str | None


class TimelinePage(_Page):
    """It unpacks as its entries and cursor."""

    latest: Latest


def read_timeline(
    hub: Hub,
    user_id: int,
    limit: int = DEFAULT_ITEMS,
    cursor: str | None = None,
    follow_id: int | None = None,
    folder: list[str] | None = None,
    *,
    since: str | None = None,
    only_new: bool = False,
    query: str = "",
) -> TimelinePage:
    """`since` is an earlier page's `latest`. Each word of `query` must begin one of a card's."""
    before, latest = _read_cursor(cursor) if cursor else (TOP, None)
    with hub.db.read() as session:
        stories = Stories(session, user_id, hub.now(), latest)
        # A search is for something that one remembers, whichever feed it was in.
        selection = (
            stories.sources.all
            if query and follow_id is None and not folder
            else stories.sources.select(follow_id, folder)
        )
        view = _View(stories, selection, Latest.parse(since) if since else None, only_new, query_terms(query))
        has_no_words = query and not view.terms
        found, last = ({}, None) if has_no_words else view.page(before, min(max(limit, 1), MAX_ITEMS))
        page = TimelinePage(
            _entries(hub, stories, found), last and f"{last.at}-{last.stream}-{last.id}-{stories.latest}"
        )
    page.latest = stories.latest
    return page


def _read_cursor(cursor: str) -> tuple[Copy, Latest | None]:
    match = _CURSOR.fullmatch(cursor)
    if match is None or (match[4] and match[4].count(".") != 2):
        raise ReadingError(
            Fault.BAD_REQUEST, "That is not a cursor. Pass the one from the previous page as it is."
        )
    place = TOP._replace(at=int(match[1]), stream=int(match[2]), id=int(match[3]))
    return place, Latest.parse(match[4]) if match[4] else None


def _entries(hub: Hub, stories: Stories, found: dict[Copy, Story]) -> list[Entry]:
    if not found:
        return []
    cards, new = stories.cards(list(found)), stories.new_among(found.values())
    followed = describe(
        stories.session, {source.id: source for source in map(stories.source_of, found)}.values()
    )
    sources = {each.id: each for each in followed}
    articles = _ARTICLES(stories.session, keys=[copy.story for copy in found])
    counts, languages = {key: count for key, count, _ in articles}, {key: code for key, _, code in articles}
    return [
        Entry(
            place=Place(EPOCH + copy.at * MILLISECOND, copy.stream, copy.id),
            card=cards[copy],
            source=sources[stories.source_of(copy).id],
            official=official_mark(host, hub.settings.official_domains)
            if (host := stories.read_from.get(copy))
            else None,
            people_count=counts.get(copy.story, 0),
            identity=copy.identity,
            is_new=story[0] in new,
            language=languages.get(copy.story) or cards[copy].get("language"),
        )
        for copy, story in found.items()
    ]


@dataclass
class _View:
    stories: Stories
    selection: Selection
    since: Latest | None
    only_new: bool
    terms: list[str]

    def page(self, before: Copy, limit: int) -> tuple[dict[Copy, Story], Copy | None]:
        """Stories by the copy that is shown for each, and the cursor if there may be more."""
        found: dict[Copy, Story] = {}
        count = 3 * limit + 10
        for _ in range(_MOST_ROUNDS):
            copies = sorted(
                (copy for stream in STREAMS for copy in self._newest(stream, before, count)), reverse=True
            )[:count]
            found |= self._first_copies(self._without_duplicates(copies), found)
            if len(found) > limit:
                found = dict(islice(found.items(), limit))
                return found, next(reversed(found))
            if len(copies) < count:
                return found, None
            before, count = copies[-1], min(count * 2, 1000)
        return found, before

    def _without_duplicates(self, copies: list[Copy]) -> list[Copy]:
        """Drop plain duplicates in SQL, in the views where `_first_copies` would drop them anyway."""
        stories, selection = self.stories, self.selection
        if self.terms or self.only_new or stories.latest.follow < stories.sources.last_follow:
            return copies
        repeats: list[set[int]] = []
        for stream, feeds, owners in zip(STREAMS, selection.feed_ids, selection.owners, strict=True):
            ids = [copy.id for copy in copies if copy.stream == stream.number]
            through = stories.latest[stream.number]
            repeats.append(stream.repeats(stories.session, ids, feeds, owners, through) if ids else set())
        return [copy for copy in copies if copy.id not in repeats[copy.stream]]

    def _first_copies(self, copies: list[Copy], found: dict[Copy, Story]) -> dict[Copy, Story]:
        """A story is shown where it first appeared, so it is on one page and re-shares do not move it."""
        stories = self.stories.of(copies)
        firsts = {story[0] for story in found.values()}
        shown = {}
        for copy, story in stories.items():
            # In a search only some of its copies may match, and any of those will do.
            if story[0] not in firsts and (self.terms or copy == next(filter(self._holds, story), None)):
                firsts.add(story[0])
                shown[copy] = story
        if since := self.since:
            shown = {
                copy: story
                for copy, story in shown.items()
                if not any(self._had(since, each) for each in story)
            }
        if self.only_new:
            new = self.stories.new_among(shown.values())
            shown = {copy: story for copy, story in shown.items() if story[0] in new}
        return shown

    def _holds(self, copy: Copy) -> bool:
        source = self.selection.feeds[copy.stream].get(copy.feed_id)
        return source is not None and copy.id > self._floor(source)

    def _had(self, since: Latest, copy: Copy) -> bool:
        source = self.selection.feeds[copy.stream].get(copy.feed_id)
        return source is not None and since.covers(copy, source)

    def _floor(self, source: Source) -> int:
        return max(source.mark if self.only_new else 0, self.since[source.stream] if self.since else 0)

    def _newest(self, stream: Stream, before: Copy, count: int) -> list[Copy]:
        """Only the feeds with the newest heads can reach a page, so the others are not looked at."""
        stories, feeds = self.stories, self.selection.feeds[stream.number]
        heads = stories.sources.heads(stories.session, stream.number, stories.highest[stream.number])
        waiting = (
            (feed_id, head, floor)
            for feed_id, head in heads.items()
            if (source := feeds.get(feed_id))
            and source.since_follow <= stories.latest.follow
            and head.id > (floor := self._floor(source))
        )
        marks: dict[int, int] = {}

        def ask(oldest: int) -> list[Copy]:
            through = stories.latest[stream.number]
            return stream.newest(
                stories.session, marks, through, before, count, stories.viewer, self.terms, oldest
            )

        # `count` feeds are enough if each still has its newest row, and then nothing older need be read.
        older = 0
        for feed_id, head, floor in waiting:
            marks[feed_id] = floor
            older += head.at < before.at
            if older == count:
                copies = ask(head.at)
                copies = copies if len(copies) == count else ask(-END)
                break
        else:
            return ask(-END)

        oldest, asked = copies[-1].at if len(copies) == count else -END, len(marks)
        for feed_id, head, floor in waiting:
            if head.at < oldest:
                break
            marks[feed_id] = floor
        return ask(oldest) if len(marks) > asked else copies
