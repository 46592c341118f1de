"""Making the rows of `follows`."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.models.directory import SharedFeed
from app.models.reading import Follow
from app.reading.sources import Source


def own_row(session: Session, source: Source, now: datetime) -> Follow:
    """A feed that a followed person added later gets one when it is first treated apart from them."""
    row = session.get_one(Follow, source.follow.id)
    if source.has_row:
        return row
    own = Follow(
        user_id=row.user_id,
        server=row.server,
        handle=row.handle,
        basename=source.basename,
        url=session.scalar(select(SharedFeed.xml_url).where(SharedFeed.id == source.feed_id)),
        listed_as=source.id,
        folder=row.folder,
        muted=row.muted,
        created_at=now,
        backlog_through=row.backlog_through,
        seen_through=row.seen_through,
    )
    session.add(own)
    session.flush()
    return own
