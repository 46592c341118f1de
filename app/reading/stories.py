"""Grouping the copies in an account's feeds into stories, one for each card."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from sqlalchemy import bindparam, select

from app.directory.browse.shared_feeds import CARD_COLUMNS, claimed_feeds, share_card
from app.directory.visibility import Hidden, load_hidden
from app.models.bulk import fetch_rows
from app.models.directory import Share
from app.models.in_list import among_parameter
from app.models.reading import NO_VARIANT, SeenStory, WebItem
from app.parsing.alerts import in_force
from app.parsing.sameness import episode_variant
from app.protocol.fields import JsonObject
from app.protocol.urls import host_of
from app.reading.timeline_query import Copy, Kind, TimelineQuery

Stories = dict[Copy, list[Copy]]  # all of each story's copies, by the one that is shown

_SHARES = CARD_COLUMNS.where(among_parameter(Share.id, "ids"))
_ITEMS = select(WebItem.id, WebItem.card, WebItem.read_from).where(among_parameter(WebItem.id, "ids"))
_SEEN = select(SeenStory.story).where(
    SeenStory.user_id == bindparam("user"), among_parameter(SeenStory.story, "ids")
)


def is_hidden(card: JsonObject, hidden: Hidden) -> bool:
    return hidden.covers_article(card.get("articleKey"), host_of(card["url"]) if "url" in card else None)


def shown_share(card: JsonObject, now: datetime) -> JsonObject:
    """A shared alert that has expired is still shown, as a plain share."""
    return in_force(card, now) or {key: value for key, value in card.items() if key != "alert"}


class StoryLoader:
    def __init__(self, query: TimelineQuery) -> None:
        self._query, self._session = query, query.session
        self._cards: dict[Copy, JsonObject] = {}
        self.read_from: dict[Copy, str] = {}  # the host that served each item whose card is loaded

    def load(self, keys: Collection[str]) -> Stories:
        return self.group(self._query.copies(keys)) if keys else {}

    def group(self, copies: list[Copy]) -> Stories:
        """The stories of these copies that pass the filter.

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
            and not any(copy.was_given for copy in story)
        }
        if self._query.filter.only_new:
            stories = self.new_among(stories)
        if hidden.publishers:
            cards = self.cards(stories)
            stories = {
                shown: story for shown, story in stories.items() if not is_hidden(cards[shown], hidden)
            }
        return stories

    def new_among(self, stories: Stories) -> Stories:
        """A story is new if some copy is past its feed's marks, and none has been seen."""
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
        connection, now = self._session.connection(), self._query.now
        shares, items = (
            {copy.id: copy for copy in copies if copy.kind == kind and copy not in self._cards}
            for kind in Kind
        )
        for row in fetch_rows(connection, _SHARES, {"ids": list(shares)}) if shares else ():
            self._cards[shares[row[0]]] = shown_share(share_card(row), now)
        for id, card, host in fetch_rows(connection, _ITEMS, {"ids": list(items)}) if items else ():
            self._cards[items[id]], self.read_from[items[id]] = in_force(card, now) or card, host
        return self._cards

    def _not_withheld(self, copies: list[Copy]) -> list[Copy]:
        """A person's feed may have been read as a web feed before the directory knew it."""
        claimed = claimed_feeds(self._session, {copy.shares_url for copy in copies if copy.shares_url})
        withheld = {url for url, feed_id in claimed.items() if feed_id is None}
        return [copy for copy in copies if copy.shares_url not in withheld] if withheld else copies

    def _by_variant(self, groups: Iterable[Sequence[Copy]]) -> list[list[Copy]]:
        """Split each key's copies. A plain link to an episode's page is that episode if it has its title."""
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
