"""Making the rows of `follows`."""

from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from app.directory.browse.shared_feeds import owners_of
from app.models.directory import SharedFeed
from app.models.reading import Follow, WebFeed
from app.reading.sources import Source, follows_changed
from app.reading.streams import SHARES, highest_ids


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


def adopt(session: Session, feeds: dict[str, int]) -> None:
    """Turn follows of these web feeds into follows of people's feeds, where a roster now lists them."""
    for url, (server, handle, basename) in owners_of(session, feeds).items():
        rows = session.scalars(select(Follow).where(Follow.feed_id == feeds[url])).all()
        named = Follow.server == server, Follow.handle == handle, Follow.basename == basename
        following = set(
            session.scalars(
                select(Follow.user_id).where(Follow.user_id.in_([row.user_id for row in rows]), *named)
            )
        )
        backlog = highest_ids(session)[SHARES.number]
        for row in rows:
            if row.user_id in following:
                session.delete(row)
            else:
                row.feed_id, row.url = None, url
                row.server, row.handle, row.basename = server, handle, basename
                row.backlog_through, row.seen_through = backlog, 0
        follows_changed(session, [row.user_id for row in rows])
        session.connection().execute(delete(WebFeed).where(WebFeed.id == feeds[url]))
