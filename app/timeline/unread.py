"""Counting an account's new stories, and marking them as seen. Loading a page marks nothing."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from sqlalchemy import delete, insert, select, update

from app.db.sql import among
from app.hub import Hub
from app.models.timeline import LatestIds, SeenStory, Subscription, latest_ids
from app.timeline.pages import StoryLoader
from app.timeline.query import RowKind, TimelineFilter, TimelineQuery

MAX_SEEN = 20_000  # individually marked stories, per account
_MAX_COUNTED = 2000  # shares and items examined for a count

_IDENTITY = re.compile(r"[\w:-]{1,80}", re.ASCII)


@dataclass
class UnreadCounts:
    """Counts of new stories. A story counts once in each feed and folder that shows it."""

    is_exact: bool  # False when there may be older ones that were not counted
    everything: int = 0
    by_folder: Counter[tuple[str, ...]] = field(default_factory=Counter)
    by_feed: Counter[int] = field(default_factory=Counter)

    def within(self, feed: int | None, folder: list[str]) -> int:
        if feed is not None:
            return self.by_feed[feed]
        return self.by_folder[tuple(folder)] if folder else self.everything


def count_unread(hub: Hub, user_id: int, filter: TimelineFilter) -> UnreadCounts:
    with hub.db.read() as session:
        query = TimelineQuery(session, user_id, replace(filter, only_new=True, with_muted=True), hub.now())
        copies = query.newest_copies(_MAX_COUNTED)
        counts = UnreadCounts(is_exact=len(copies) < _MAX_COUNTED)
        if not copies:
            return counts
        copies += query.caught_up_copies({copy.key for copy in copies})  # a re-share of these is not new
        stories = [
            {copy.subscription_id for copy in story} for story in StoryLoader(query).group(copies).values()
        ]
        columns = select(Subscription.id, Subscription.public_id, Subscription.folder, Subscription.muted)
        wanted = columns.where(among(Subscription.id, set[int]().union(*stories)))
        rows = session.connection().execute(wanted).all()
    public_ids, unmuted = {row[0]: row[1] for row in rows}, {id for id, _, _, muted in rows if not muted}
    folders = {id: {tuple(path[: depth + 1]) for depth in range(len(path))} for id, _, path, _ in rows}
    counts.everything = sum(not unmuted.isdisjoint(ids) for ids in stories)
    counts.by_folder.update(path for ids in stories for path in {each for id in ids for each in folders[id]})
    counts.by_feed.update(public_ids[id] for ids in stories for id in ids)
    return counts


def catch_up(hub: Hub, user_id: int, filter: TimelineFilter, latest: LatestIds) -> None:
    """Mark as seen everything that the filter's feeds held at `latest`. Later arrivals stay new."""
    with hub.db.write() as session:
        query, current = TimelineQuery(session, user_id, filter, hub.now(), latest), latest_ids(session)
        for kind in RowKind:
            through = min(latest[kind], current[kind])
            behind = among(Subscription.id, query.subscription_ids(kind)), Subscription.seen_through < through
            session.connection().execute(update(Subscription).where(*behind).values(seen_through=through))


def mark_seen(hub: Hub, user_id: int, identities: Collection[str]) -> None:
    """Mark single stories as seen. Only the account's latest MAX_SEEN marks are kept."""
    with hub.db.write() as session:
        connection, is_own = session.connection(), SeenStory.user_id == user_id
        wanted = set(filter(_IDENTITY.fullmatch, identities))
        wanted -= set(connection.scalars(select(SeenStory.story).where(is_own, SeenStory.story.in_(wanted))))
        if not wanted:
            return
        connection.execute(
            insert(SeenStory).values(user_id=user_id, seen_at=hub.now()), [{"story": each} for each in wanted]
        )
        surplus = select(SeenStory.story).where(is_own).order_by(SeenStory.seen_at.desc()).offset(MAX_SEEN)
        connection.execute(
            delete(SeenStory).where(is_own, SeenStory.story.in_(connection.scalars(surplus).all()))
        )
