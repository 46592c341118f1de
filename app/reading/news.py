"""Counting what is new, in all and by folder."""

from collections import Counter
from dataclasses import dataclass, field

from sqlalchemy import bindparam, select

from app.hub import Hub
from app.models.reading import Reader
from app.models.state import HubState
from app.reading.sources import Selection
from app.reading.stories import Stories
from app.reading.streams import STREAMS, TOP, Copy

MOST_COUNTED = 2000  # copies of each stream

_REVISIONS = (
    select(Reader.seen_revision, HubState.generation)
    .join(HubState, HubState.id == 1)
    .where(Reader.user_id == bindparam("user"))
)


@dataclass
class News:
    """Stories, each counted once wherever it shows."""

    everything: int = 0
    by_folder: Counter[tuple[str, ...]] = field(default_factory=Counter)
    by_follow: Counter[int] = field(default_factory=Counter)
    is_exact: bool = True  # or else there are more, which are older

    def within(self, follow_id: int | None, folder: list[str] | None) -> int:
        if follow_id is not None:
            return self.by_follow[follow_id]
        return self.by_folder[tuple(folder)] if folder else self.everything


def count_news(hub: Hub, user_id: int, follow_id: int | None = None, folder: list[str] | None = None) -> News:
    """With a filter only its feeds are counted, so that busy feeds elsewhere cannot use up the limit."""
    with hub.db.read() as session:
        stories = Stories(session, user_id, hub.now())
        sources = stories.sources
        if follow_id is not None or folder:
            return _count(stories, sources.select(follow_id, folder))
        heads = [sources.heads(session, stream.number, stories.highest[stream.number]) for stream in STREAMS]
        revisions = session.connection().execute(_REVISIONS, {"user": user_id}).first()
        # The minute, since alerts expire. Heads stay the same objects until something arrives.
        key = revisions, stories.viewer.now // 60_000, heads
        known, news = sources.memo
        if known != key:
            news = _count(stories, sources.all)
            sources.memo = key, news
        assert isinstance(news, News)
        return news


def _count(stories: Stories, selection: Selection) -> News:
    news, fresh = News(), list[Copy]()
    for stream, feeds in zip(STREAMS, selection.feeds, strict=True):
        through = stories.highest[stream.number]
        heads = stories.sources.heads(stories.session, stream.number, through)
        marks = {
            id: source.mark for id, source in feeds.items() if id in heads and heads[id].id > source.mark
        }
        copies = stream.newest(stories.session, marks, through, TOP, MOST_COUNTED, stories.viewer)
        news.is_exact &= len(copies) < MOST_COUNTED
        fresh += copies
    distinct = {story[0]: story for story in stories.of(fresh).values()}
    for first in stories.new_among(distinct.values()):
        sources = [source for copy in distinct[first] if copy.id > (source := stories.source_of(copy)).mark]
        paths = {tuple(source.follow.folder) for source in sources}
        news.everything += not all(source.follow.muted for source in sources)
        news.by_folder.update({path[:depth] for path in paths for depth in range(1, len(path) + 1)})
        news.by_follow.update({source.id for source in sources})
    return news
