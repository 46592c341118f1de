"""Turning the copies in an account's feeds into stories: one for each card, with every copy that it has."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import CARD_COLUMNS, claimed_feeds, share_card
from app.directory.visibility import Hidden, load_hidden
from app.models.directory import Share
from app.models.in_list import among_parameter
from app.models.prepared import Prepared
from app.models.reading import SeenStory, WebItem
from app.parsing.alerts import in_force
from app.parsing.sameness import episode_variant
from app.protocol.fields import JsonObject
from app.protocol.urls import host_of
from app.reading.marks import Latest
from app.reading.sources import Source, sources_of
from app.reading.streams import NO_VARIANT, STREAMS, Copy, highest_ids

Story = list[Copy]  # earliest first

_SHARES = Prepared(CARD_COLUMNS.where(among_parameter(Share.id, "ids")))
_ITEMS = Prepared(
    select(WebItem.id, WebItem.card, WebItem.read_from).where(among_parameter(WebItem.id, "ids"))
)
_SEEN = select(SeenStory.story).where(
    SeenStory.user_id == bindparam("user"), among_parameter(SeenStory.story, "ids")
)


def is_hidden(card: JsonObject, hidden: Hidden) -> bool:
    return hidden.covers_article(card.get("articleKey"), host_of(card["url"]) if "url" in card else None)


def shown_share(card: JsonObject, now: datetime) -> JsonObject:
    """A shared alert that has expired is still shown, as a plain share."""
    return in_force(card, now) or {key: value for key, value in card.items() if key != "alert"}


class Stories:
    """One account's, as they stood at `latest`."""

    def __init__(self, session: Session, user_id: int, now: datetime, latest: Latest | None = None) -> None:
        self.session, self.user_id, self._now = session, user_id, now
        self.sources = sources_of(session, user_id)
        self.viewer = self.sources.viewer(now)
        self.highest = highest_ids(session)
        self.latest = latest or Latest(*self.highest, self.sources.last_follow)
        self.read_from: dict[Copy, str] = {}  # the host that served each item whose card is loaded
        self._cards: dict[Copy, JsonObject] = {}
        self._hidden: Hidden | None = None

    @property
    def hidden(self) -> Hidden:
        # Before Python 3.12, cached_property would run this query under one lock for all accounts.
        if self._hidden is None:
            self._hidden = load_hidden(self.session)
        return self._hidden

    def source_of(self, copy: Copy) -> Source:
        return self.sources.all.feeds[copy.stream][copy.feed_id]

    def of(self, copies: Sequence[Copy]) -> dict[Copy, Story]:
        """The story of each of these that may be shown."""
        by_page: dict[str, list[Copy]] = defaultdict(list)
        shown = self._unhidden(copies)
        pages = {copy.story for copy in shown}
        for stream, feeds, owners in zip(
            STREAMS, self.sources.all.feeds, self.sources.all.owners, strict=True
        ):
            every = stream.copies(self.session, pages, owners, self.viewer) if feeds and pages else []
            for copy in self._not_withheld(every):
                if copy.feed_id in feeds and self.latest.covers(copy, feeds[copy.feed_id]):
                    by_page[copy.story].append(copy)
        stories = {
            copy: story
            for page in by_page.values()
            for story in self._divided(sorted(page))
            for copy in story
        }
        return {copy: stories[copy] for copy in shown if copy in stories}

    def new_among(self, stories: Iterable[Story]) -> set[Copy]:
        """The first copy of each that is new: some copy is beyond its feed's mark, and none has been seen."""
        fresh = [
            story
            for story in stories
            if any(copy.id > self.source_of(copy).mark for copy in story)
            and all(copy.id > self.source_of(copy).follow.seen_through for copy in story)
        ]
        if not fresh:
            return set()
        identities = list({copy.identity for story in fresh for copy in story})
        seen = set(self.session.connection().scalars(_SEEN, {"user": self.user_id, "ids": identities}))
        return {story[0] for story in fresh if seen.isdisjoint(copy.identity for copy in story)}

    def cards(self, copies: Sequence[Copy]) -> dict[Copy, JsonObject]:
        shares, items = (
            {copy.id: copy for copy in copies if copy.stream == stream.number and copy not in self._cards}
            for stream in STREAMS
        )
        for row in _SHARES(self.session, ids=list(shares)) if shares else ():
            self._cards[shares[row[0]]] = shown_share(share_card(row), self._now)
        for id, card, host in _ITEMS(self.session, ids=list(items)) if items else ():
            self._cards[items[id]], self.read_from[items[id]] = in_force(card, self._now) or card, host
        return self._cards

    def _unhidden(self, copies: Sequence[Copy]) -> list[Copy]:
        hidden = self.hidden
        shown = [copy for copy in copies if copy.story not in hidden.articles]
        if not hidden.publishers:
            return shown
        cards = self.cards(shown)
        return [copy for copy in shown if not is_hidden(cards[copy], hidden)]

    def _not_withheld(self, copies: list[Copy]) -> list[Copy]:
        """A person's feed may have been read as a web feed before the directory knew it."""
        claimed = claimed_feeds(self.session, {copy.shares_url for copy in copies if copy.shares_url})
        withheld = {url for url, feed_id in claimed.items() if feed_id is None}
        return [copy for copy in copies if copy.shares_url not in withheld] if withheld else copies

    def _divided(self, page: list[Copy]) -> Iterable[Story]:
        """By variant. A plain link to an episode's page is a copy of that episode if it has its title."""
        variants = {copy.variant for copy in page}
        if len(variants) == 1:
            return [page]
        plain = [copy for copy in page if copy.variant == NO_VARIANT]
        cards, stories = self.cards(plain), defaultdict(list)
        for copy in page:
            episode = episode_variant(cards[copy]["title"]) if copy.variant == NO_VARIANT else None
            stories[episode if episode in variants else copy.variant].append(copy)
        return stories.values()
