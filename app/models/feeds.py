"""Stored web feeds, their items, and cached robots.txt files."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, false
from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import NEVER_REUSE_IDS, Base, Id

NO_VARIANT = "-"


class WebFeed(Base):
    """A feed URL that someone previewed or follows. It is stored and scheduled once for all accounts."""

    __tablename__ = "web_feeds"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    url: Mapped[str] = mapped_column(unique=True)
    state: Mapped[str] = mapped_column(default="unread")
    about: Mapped[dict[str, Any]] = mapped_column(default=dict)  # a Preview's fields, less the items
    read_url: Mapped[str | None]  # where the stored feed came from, after any redirect
    moved_to: Mapped[str | None]  # this row then only redirects there
    # It leads to a person's feed at `read_url`, whose shares only the directory may store.
    in_directory: Mapped[bool] = mapped_column(default=False, server_default=false())
    page: Mapped[dict[str, Any]] = mapped_column(default=dict)  # a web page's `url` and feed `links`
    site_icon: Mapped[str | None]  # from its site's page, if the feed has no icon
    icon_due_at: Mapped[datetime | None] = mapped_column(index=True)
    # Another address that its document names as the feed, and whether the next read tries that.
    successor: Mapped[str | None]
    trying_successor: Mapped[bool] = mapped_column(default=False, server_default=false())
    # Where redirects led its last request, and when that address may be requested again.
    led_to: Mapped[str | None] = mapped_column(index=True)
    led_to_due_at: Mapped[datetime | None]

    etag: Mapped[str | None]
    last_modified: Mapped[str | None]
    digest: Mapped[str | None]
    schedule: Mapped[dict[str, Any]] = mapped_column(default=dict)  # the schedule that the publisher asks for
    error: Mapped[str | None]
    error_code: Mapped[str | None]
    last_status: Mapped[int | None]  # of the last failure, if the host answered
    # In back-off, after a 429 or a Retry-After.
    backing_off: Mapped[bool] = mapped_column(default=False, server_default=false())
    failures: Mapped[int] = mapped_column(default=0)
    stored_bytes: Mapped[int] = mapped_column(default=0, server_default="0")  # of its items
    item_count: Mapped[int] = mapped_column(default=0, server_default="0")  # stored at its last change
    created_at: Mapped[datetime]
    read_at: Mapped[datetime | None]
    downloaded_at: Mapped[datetime | None]  # when its host last sent the document, rather than a 304
    next_read_at: Mapped[datetime | None] = mapped_column(index=True)
    holder: Mapped[int | None] = mapped_column(index=True)  # of the lease; see `app.models.leases`
    held_until: Mapped[datetime | None]


class WebItem(Base):
    """An item of a web feed. Ids rise in order of arrival, and an edited item keeps its row and id."""

    __tablename__ = "web_items"
    __table_args__ = (
        Index(None, "feed_id", "sort_at", "id"),
        Index(None, "feed_id", "position"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    feed_id: Mapped[int] = mapped_column(ForeignKey("web_feeds.id", ondelete="CASCADE"))
    # Items with the same story and variant make one card. Neither ever changes.
    story: Mapped[str] = mapped_column(index=True)  # its articleKey, if it has one
    variant: Mapped[str] = mapped_column(server_default=NO_VARIANT)  # set if it has no page of its own
    position: Mapped[int | None]  # in the document; None once it has left
    card: Mapped[dict[str, Any]]
    terms: Mapped[str | None]
    size: Mapped[int] = mapped_column(server_default="0")  # in bytes, roughly
    read_from: Mapped[str]  # who served it, as `official.served_by` says
    shares_url: Mapped[str | None]  # the address that it was read at, if that may be in a person's folder
    # Set if it is from the feed's address before a move. Only subscriptions that list this key see it.
    history: Mapped[int | None]
    first_seen_at: Mapped[datetime]
    sort_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]
    left_at: Mapped[datetime | None] = mapped_column(index=True)


class RobotsFile(Base):
    __tablename__ = "robots_files"

    origin: Mapped[str] = mapped_column(primary_key=True)
    text: Mapped[str | None]  # None while the server fails to give one
    expires_at: Mapped[datetime]
