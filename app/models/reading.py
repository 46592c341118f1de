"""Web feeds, their items, and who follows them. Nothing here refers to the directory's tables."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.models.base import NEVER_REUSE_IDS, Base, Id


class WebFeed(Base):
    """An address that someone previewed or follows: one stored copy and one schedule."""

    __tablename__ = "web_feeds"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    url: Mapped[str] = mapped_column(unique=True)
    state: Mapped[str] = mapped_column(default="unread")
    about: Mapped[dict[str, Any]] = mapped_column(default=dict)  # a Preview's fields, less the items
    read_url: Mapped[str | None]  # where the stored copy really came from, after any redirect
    moved_to: Mapped[str | None]  # this row is then only a signpost
    page: Mapped[dict[str, Any]] = mapped_column(default=dict)  # a web page's `url` and feed `links`

    etag: Mapped[str | None]
    last_modified: Mapped[str | None]
    digest: Mapped[str | None]
    pace: Mapped[dict[str, Any]] = mapped_column(default=dict)  # what the publisher asks for
    error: Mapped[str | None]
    error_code: Mapped[str | None]
    last_status: Mapped[int | None]  # of the last failure, if the host answered
    failures: Mapped[int] = mapped_column(default=0)
    stored_bytes: Mapped[int] = mapped_column(default=0, server_default="0")  # of its items
    created_at: Mapped[datetime]
    read_at: Mapped[datetime | None]
    next_read_at: Mapped[datetime | None] = mapped_column(index=True)
    holder: Mapped[int | None] = mapped_column(index=True)
    held_until: Mapped[datetime | None]


class WebItem(Base):
    __tablename__ = "web_items"
    __table_args__ = (
        UniqueConstraint("feed_id", "identity"),
        Index(None, "feed_id", "sort_at", "id"),
        Index(None, "feed_id", "position"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    feed_id: Mapped[int] = mapped_column(ForeignKey("web_feeds.id", ondelete="CASCADE"))
    identity: Mapped[str]  # tells the item from the others of its feed
    story: Mapped[str] = mapped_column(index=True)  # items with the same story make one card
    position: Mapped[int | None]  # in the document; None once it has left
    card: Mapped[dict[str, Any]]
    size: Mapped[int] = mapped_column(server_default="0")  # in bytes, roughly
    read_from: Mapped[str]  # the host that served it, on which the official mark is judged
    first_seen_at: Mapped[datetime]
    sort_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]
    left_at: Mapped[datetime | None] = mapped_column(index=True)


class Follow(Base):
    __tablename__ = "follows"
    __table_args__ = (UniqueConstraint("user_id", "feed_id"), NEVER_REUSE_IDS)

    id: Mapped[Id]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    feed_id: Mapped[int] = mapped_column(ForeignKey("web_feeds.id"), index=True)
    title: Mapped[str | None]  # the follower's own name for it
    folder: Mapped[list[str]] = mapped_column(default=list)  # outermost first
    created_at: Mapped[datetime]

    feed: Mapped[WebFeed] = relationship(lazy="joined", innerjoin=True, viewonly=True)


class Visit(Base):
    """When someone looked at their timeline, for the marker under what is new."""

    __tablename__ = "visits"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    latest_at: Mapped[datetime]
    latest_ids: Mapped[list[int]]  # the highest share and web item by then
    previous_at: Mapped[datetime | None]
    previous_ids: Mapped[list[int]] = mapped_column(default=list)


class RobotsFile(Base):
    __tablename__ = "robots_files"

    origin: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str | None]  # None while the server fails to give one
    expires_at: Mapped[datetime]
