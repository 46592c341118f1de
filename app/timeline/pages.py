"""Pages of an account's timeline: web feeds' items and listed people's shares, newest first.

The copies of one story in the account's feeds are grouped into one card.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from app.db.base import EPOCH, MILLISECOND
from app.db.sql import among_parameter, fetch_rows
from app.directory.browse.people import CARD_COLUMNS, directory_feed_ids, share_card, shown_share
from app.directory.visibility import is_card_hidden, is_visible, load_hidden
from app.feeds.errors import ErrorCode, FeedError
from app.feeds.official import Official, official_mark
from app.hub import Hub
from app.models.directory import Article, Person, Server, Share
from app.models.feeds import NO_VARIANT, WebItem
from app.models.timeline import LatestIds, SeenStory
from app.parsing.alerts import in_force
from app.parsing.dedupe import episode_variant
from app.protocol.fields import JsonObject
from app.timeline.query import TOP, Copy, Position, RowKind, TimelineFilter, TimelineQuery, parse_latest
from app.timeline.subscriptions import Followed, describe

DEFAULT_ITEMS, MAX_ITEMS = 30, 100
MAX_REMARKS = 3  # per card
_MAX_BATCHES = 10  # of duplicates and hidden rows to skip before returning a short page

# A position, then `latest`, which lets later pages ignore what arrives meanwhile.
_CURSOR = re.compile(r"([0-9]{1,14})-([01])-([0-9]{1,18})-([0-9]+\.[0-9]+\.[0-9]+)")

Stories = dict[Copy, list[Copy]]  # each story's copies, keyed by the one that is shown

_ARTICLES = select(Article.key, Article.people_count, Article.language).where(
    among_parameter(Article.key, "keys"), is_visible(Article)
)
_SHARES = CARD_COLUMNS.where(among_parameter(Share.id, "ids"))
_REMARKS = (
    select(Share.id, Share.remark, Person.display_name, Server.name, Person.handle)
    .join_from(Share, Person, Person.id == Share.person_id)
    .join(Server, Server.id == Person.server_id)
    .where(among_parameter(Share.id, "ids"), Share.remark.is_not(None))
)
_ITEMS = select(WebItem.id, WebItem.card, WebItem.read_from).where(among_parameter(WebItem.id, "ids"))
_SEEN = select(SeenStory.story).where(
    SeenStory.user_id == bindparam("user"), among_parameter(SeenStory.story, "ids")
)


class SharersRemark(NamedTuple):
    text: str
    name: str
    server: str
    handle: str


@dataclass(frozen=True)
class Entry:
    """One card of a timeline."""

    position: Position
    card: JsonObject
    source: Followed
    official: Official | None
    people_count: int  # how many on the network shared it
    identity: str
    unseen_identity: str | None  # if it is new, the identity by which it is marked as seen
    language: str | None  # as detected, if the directory has the article
    remarks: list[SharersRemark]  # of the followed people who shared it

    @property
    def is_new(self) -> bool:
        return self.unseen_identity is not None

    @property
    def at(self) -> datetime:
        return EPOCH + self.position.at * MILLISECOND


@dataclass(frozen=True)
class TimelinePage:
    entries: list[Entry]
    cursor: str | None
    latest: LatestIds


def read_timeline(
    hub: Hub, user_id: int, filter: TimelineFilter, limit: int = DEFAULT_ITEMS, cursor: str | None = None
) -> TimelinePage:
    before, latest = _parse_cursor(cursor) if cursor else (TOP, None)
    with hub.db.read() as session:
        query = TimelineQuery(session, user_id, filter, hub.now(), latest)
        loader = StoryLoader(query)
        stories, last = _load_page(query, loader, before, min(max(limit, 1), MAX_ITEMS))
        entries = _build_entries(hub, query, loader, stories) if stories else []
    return TimelinePage(entries, last and f"{last.at}-{last.kind}-{last.id}-{query.latest}", query.latest)


def last_arrivals(hub: Hub, user_id: int, filter: TimelineFilter) -> list[Entry]:
    """A page of the shares that reached the hub last, whatever their dates, and as many items."""
    with hub.db.read() as session:
        since = TimelineQuery(session, user_id, filter, hub.now()).before_last_arrivals(MAX_ITEMS)
    filter = replace(filter, since=since)
    page = read_timeline(hub, user_id, filter, MAX_ITEMS)
    rest = read_timeline(hub, user_id, filter, MAX_ITEMS, page.cursor).entries if page.cursor else []
    return page.entries + rest


class StoryLoader:
    """Groups a query's copies into stories, and loads and caches their cards."""

    def __init__(self, query: TimelineQuery) -> None:
        self._query, self._session = query, query.session
        self._cards: dict[Copy, JsonObject] = {}
        self.read_from: dict[Copy, str] = {}  # the host that served each item whose card is loaded

    def load(self, keys: Collection[str]) -> Stories:
        return self.group(self._query.copies(keys)) if keys else {}

    def group(self, copies: list[Copy]) -> Stories:
        """Group copies into stories, keeping the stories that pass the filter.

        Each is shown at its earliest matching copy, so it is on one page and re-shares do not move it.
        """
        hidden, by_key = load_hidden(self._session), defaultdict(list)
        for copy in sorted(self._not_withheld(copies)):
            if copy.key not in hidden.articles:
                by_key[copy.key].append(copy)
        stories = {
            shown: story
            for story in self._by_variant(by_key.values())
            if (shown := next((copy for copy in story if copy.matches), None))
            and not any(copy.was_returned for copy in story)
        }
        if self._query.filter.only_new:
            stories = self.new_among(stories)
        if hidden.publishers:
            cards = self.cards(stories)
            stories = {
                shown: story for shown, story in stories.items() if not is_card_hidden(cards[shown], hidden)
            }
        return stories

    def new_among(self, stories: Stories) -> Stories:
        """The new stories: some copy is past its subscription's marks, and none has been seen."""
        fresh = {
            shown: story
            for shown, story in stories.items()
            if any(copy.is_past_marks for copy in story) and not any(copy.is_caught_up for copy in story)
        }
        if not fresh:
            return fresh
        identities = list({copy.identity for story in fresh.values() for copy in story})
        values = {"user": self._query.user_id, "ids": identities}
        if seen := set(self._session.connection().scalars(_SEEN, values)):
            return {at: story for at, story in fresh.items() if seen.isdisjoint(c.identity for c in story)}
        return fresh

    def cards(self, copies: Collection[Copy]) -> dict[Copy, JsonObject]:
        """Load these copies' cards, and return all cards loaded so far."""
        connection, now = self._session.connection(), self._query.now
        shares, items = (
            {copy.id: copy for copy in copies if copy.kind == kind and copy not in self._cards}
            for kind in RowKind
        )
        for row in fetch_rows(connection, _SHARES, {"ids": list(shares)}) if shares else ():
            self._cards[shares[row[0]]] = shown_share(share_card(row), now)
        for id, card, host in fetch_rows(connection, _ITEMS, {"ids": list(items)}) if items else ():
            self._cards[items[id]], self.read_from[items[id]] = in_force(card, now) or card, host
        return self._cards

    def _not_withheld(self, copies: list[Copy]) -> list[Copy]:
        """Drop items of withheld people's feeds that were read as web feeds before being listed."""
        claimed = directory_feed_ids(self._session, {copy.shares_url for copy in copies if copy.shares_url})
        withheld = {url for url, feed_id in claimed.items() if feed_id is None}
        return [copy for copy in copies if copy.shares_url not in withheld] if withheld else copies

    def _by_variant(self, groups: Iterable[Sequence[Copy]]) -> list[list[Copy]]:
        """Split each key's copies by variant. A plain link with an episode's title joins that episode."""
        stories, mixed = [], []
        for group in groups:
            variants = {copy.variant for copy in group}
            if len(variants) == 1:
                stories.append(list(group))
            else:
                mixed.append((group, variants))
        cards = self.cards([copy for group, _ in mixed for copy in group if copy.variant == NO_VARIANT])
        for group, variants in mixed:
            split = defaultdict(list)
            for copy in group:
                episode = episode_variant(cards[copy]["title"]) if copy.variant == NO_VARIANT else None
                split[episode if episode in variants else copy.variant].append(copy)
            stories += split.values()
        return stories


def _parse_cursor(cursor: str) -> tuple[Position, LatestIds]:
    match = _CURSOR.fullmatch(cursor)
    if match is None:
        raise FeedError(
            ErrorCode.BAD_REQUEST, "That is not a cursor. Pass the one from the previous page as it is."
        )
    return Position(*map(int, match.groups()[:3])), parse_latest(match[4])


def _load_page(
    query: TimelineQuery, loader: StoryLoader, before: Position, limit: int
) -> tuple[Stories, Position | None]:
    """One page's stories, newest first, and the position where the next page starts if there may be one."""
    found: Stories = {}
    count = 3 * limit + 10
    for _ in range(_MAX_BATCHES):
        rows = query.newest(before, count)
        candidates = [(position, key) for position, key in rows.items() if key]
        enough = limit + 5 - len(found)  # nearly always suffices, so the rest are seldom loaded
        for batch in map(dict, (candidates[:enough], candidates[enough:])):
            stories = loader.load(set(batch.values()))
            found |= {shown: stories[shown] for shown in sorted(stories, reverse=True) if shown[:3] in batch}
            if len(found) > limit:
                found = dict(islice(found.items(), limit))
                return found, Position(*next(reversed(found))[:3])
        if len(rows) < count:
            return found, None
        before, count = min(rows), min(count * 2, 1000)
    return found, before


def _build_entries(hub: Hub, query: TimelineQuery, loader: StoryLoader, stories: Stories) -> list[Entry]:
    cards, new = loader.cards(stories), loader.new_among(stories)
    sources = describe(query.session, {copy.subscription_id for copy in stories})
    articles = fetch_rows(query.session.connection(), _ARTICLES, {"keys": [copy.key for copy in stories]})
    counts, languages = {key: count for key, count, _ in articles}, {key: code for key, _, code in articles}
    remarks = _load_remarks(query.session, stories)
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
            unseen_identity=next((each.identity for each in new.get(copy, ()) if each.is_past_marks), None),
            language=languages.get(copy.key) or cards[copy].get("language"),
            remarks=remarks.get(copy, []),
        )
        for copy in stories
    ]


def _load_remarks(session: Session, stories: Stories) -> dict[Copy, list[SharersRemark]]:
    """Each story's first few remarks, one per person, in the order that they were shared."""
    ids = [copy.id for story in stories.values() for copy in story if copy.kind == RowKind.SHARE]
    rows = fetch_rows(session.connection(), _REMARKS, {"ids": ids}) if ids else ()
    if not (by_id := {id: SharersRemark(*rest) for id, *rest in rows}):
        return {}
    hidden, found = load_hidden(session), {}
    for shown, story in stories.items():
        remarks = (by_id.get(copy.id) for copy in story if copy.kind == RowKind.SHARE)
        by_person = {f"{each.handle}@{each.server}": each for each in remarks if each}
        visible = [
            each for name, each in by_person.items() if hidden.shown_remark(each.text, name, shown.key)
        ]
        found[shown] = visible[:MAX_REMARKS]
    return found
