"""Deleting shares, while remembering the ids of any that leave a followed feed.

Timelines decide what is new by id. A share that returns, as after a 404, gets its old id back and so does not
appear as new again.
"""

from collections.abc import Collection
from hashlib import blake2b

from sqlalchemy import ColumnElement, delete, exists, func, insert, select
from sqlalchemy.orm import Session

from app.db.sql import among
from app.models.directory import Article, DepartedShare, Person, Server, Share, SharedFeed
from app.models.state import HubState
from app.models.timeline import Subscription

MAX_DEPARTED_SHARES = 1_000_000


def delete_shares(session: Session, shares: ColumnElement[bool]) -> None:
    """Delete the matching shares, recording those of followed feeds as `DepartedShare` rows."""
    connection = session.connection()
    leaving = connection.execute(
        select(Share.id, Share.feed_id, Article.key).join(Article).where(shares)
    ).all()
    names = _followed_feeds(session, {feed_id for _, feed_id, _ in leaving})
    if names:
        rows = [
            {"share_id": id, "digest": _digest(names[feed], key)}
            for id, feed, key in leaving
            if feed in names
        ]
        last_aggregated_at = select(HubState.published_at).scalar_subquery()
        connection.execute(insert(DepartedShare).values(left_at=last_aggregated_at), rows)
        last = select(func.max(DepartedShare.id)).correlate(None).scalar_subquery()
        connection.execute(delete(DepartedShare).where(DepartedShare.id <= last - MAX_DEPARTED_SHARES))
    connection.execute(delete(Share).where(shares))


def reclaim_ids(session: Session, shares: Collection[tuple[int, str]]) -> dict[tuple[int, str], int]:
    """Take back the former ids of any returning shares. Each share is a (feed id, articleKey) pair."""
    names = _followed_feeds(session, {feed_id for feed_id, _ in shares})
    if not names:
        return {}
    digests = {_digest(names[feed_id], key): (feed_id, key) for feed_id, key in shares if feed_id in names}
    returning = delete(DepartedShare).where(among(DepartedShare.digest, digests))
    rows = session.connection().execute(returning.returning(DepartedShare.share_id, DepartedShare.digest))
    return {digests[digest]: id for id, digest in sorted(rows)}


def _followed_feeds(session: Session, feed_ids: Collection[int]) -> dict[int, str]:
    """The `server/handle/basename` of each followed feed. Unlike its id, that survives a delisting."""
    if not feed_ids:
        return {}
    feeds = (
        select(SharedFeed.id, Server.name, Person.handle, SharedFeed.basename)
        .join_from(SharedFeed, Person)
        .join(Server, Server.id == Person.server_id)
        .where(among(SharedFeed.id, feed_ids), exists().where(Subscription.names_feed()))
    )
    return {id: "/".join(name) for id, *name in session.connection().execute(feeds)}


def _digest(feed: str, key: str) -> int:
    """Hash a share's identity, so that a withdrawn share leaves behind neither its owner nor its article."""
    return int.from_bytes(blake2b(f"{feed} {key}".encode(), digest_size=8).digest(), signed=True)
