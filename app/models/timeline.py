"""What each account follows and has seen, and its secret feed addresses."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import (
    JSON,
    ColumnElement,
    ForeignKey,
    Index,
    UniqueConstraint,
    and_,
    bindparam,
    false,
    func,
    select,
    text,
    true,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.db.base import NEVER_REUSE_IDS, Base, Id, partial_index
from app.models.directory import DepartedShare, Person, Server, Share, SharedFeed
from app.models.feeds import WebItem

MAX_SUBSCRIPTIONS = 2000  # per account

_IS_PERSON_FEED = text("server IS NOT NULL")
_HAS_UNREAD = text("newest_id > backlog_through AND newest_id > seen_through")
_JSON_LIST = JSON().with_variant(JSONB(), "postgresql")


class Subscription(Base):
    """A subscription to a web feed (`feed_id`) or to a person's feed (`server`, `handle` and `basename`).

    A person's feed is referred to by name, so that the subscription survives if they leave. A subscription to
    a web feed that redirects to a person's feed has both, and shows that feed's shares.
    """

    __tablename__ = "subscriptions"
    __table_args__ = (
        UniqueConstraint("user_id", "feed_id"),
        UniqueConstraint("user_id", "server", "handle", "basename"),
        Index(None, "user_id", "shared_feed_id"),
        Index(None, "user_id", "id"),
        Index(None, "user_id", "newest_at"),
        partial_index("ix_subscriptions_unread", _HAS_UNREAD, "user_id"),
        partial_index("ix_subscriptions_named", _IS_PERSON_FEED, "server", "handle", "basename"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    # The id that an earlier release gave it, which other accounts' subscriptions may have too.
    legacy_id: Mapped[int | None]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"))
    feed_id: Mapped[int | None] = mapped_column(ForeignKey("web_feeds.id"), index=True)
    server: Mapped[str | None]
    handle: Mapped[str | None]
    basename: Mapped[str | None]
    # The feed of that name, while its owner is visible. Maintained by `app.directory.subscription_sync`.
    shared_feed_id: Mapped[int | None] = mapped_column(
        ForeignKey("shared_feeds.id", ondelete="SET NULL"), index=True
    )
    url: Mapped[str | None]  # where a person's feed was when it was followed, to show once it has gone

    title: Mapped[str | None]  # the follower's own name for it
    folder: Mapped[list[str]] = mapped_column(default=list)  # outermost first
    muted: Mapped[bool] = mapped_column(default=False, server_default=false())
    was_http: Mapped[bool] = mapped_column(default=False, server_default=false())
    # A section's page was asked for, and it led to the feed of the site around it.
    site_wide: Mapped[bool] = mapped_column(default=False, server_default=false())
    # A key for each move that it took part in, oldest first: see `WebItem.history`.
    histories: Mapped[list[int]] = mapped_column(_JSON_LIST, default=list, server_default="[]")
    created_at: Mapped[datetime]
    # Read marks, as item or share ids: the latest when it was followed, and the latest seen.
    backlog_through: Mapped[int] = mapped_column(default=0, server_default="0")
    seen_through: Mapped[int] = mapped_column(default=0, server_default="0")
    # No row of its feed has a later time or a higher id, so a timeline need not look at most feeds.
    newest_at: Mapped[datetime | None]
    newest_id: Mapped[int | None]

    @hybrid_property
    def public_id(self) -> int:
        """The id that pages and the API show."""
        return self.legacy_id or self.id

    @public_id.inplace.expression
    @classmethod
    def _public_id(cls) -> ColumnElement[int]:
        return func.coalesce(cls.legacy_id, cls.id)

    @classmethod
    def names_feed(cls) -> ColumnElement[bool]:
        """The condition that joins it by name to a shared feed, with that feed's person and server."""
        return and_(
            cls.server == Server.name, cls.handle == Person.handle, cls.basename == SharedFeed.basename
        )


class PersonFollow(Base):
    """A follow of a whole person, which subscribes the account to each feed that they add."""

    __tablename__ = "person_follows"
    __table_args__ = (Index(None, "server", "handle"),)

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    server: Mapped[str] = mapped_column(primary_key=True)
    handle: Mapped[str] = mapped_column(primary_key=True)
    excluded: Mapped[list[str]] = mapped_column(_JSON_LIST, default=list)  # basenames that were unfollowed
    # Initial values for those subscriptions.
    folder: Mapped[list[str]] = mapped_column(default=list)
    muted: Mapped[bool] = mapped_column(default=False, server_default=false())
    created_at: Mapped[datetime]
    backlog_through: Mapped[int]

    @classmethod
    def has_subscription(cls) -> ColumnElement[bool]:
        """The condition that joins it to the account's subscriptions to the person's feeds."""
        own = Subscription.user_id == cls.user_id
        return and_(own, Subscription.server == cls.server, Subscription.handle == cls.handle)


class SeenStory(Base):
    """A story that the account has seen, though it is newer than its subscription's read marks."""

    __tablename__ = "seen_stories"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), primary_key=True)
    story: Mapped[str] = mapped_column(primary_key=True)  # with its variant
    seen_at: Mapped[datetime]


class PrivateFeed(Base):
    """A secret address for a timeline, or for one folder of it."""

    __tablename__ = "private_feeds"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    folder: Mapped[list[str]]
    popular_in: Mapped[str | None]  # a window, if it serves what followed people share most instead
    secret: Mapped[str] = mapped_column(unique=True)  # not hashed, so that its owner can copy it again
    created_at: Mapped[datetime]


class LatestIds(NamedTuple):
    """The highest ids that a response could include. Writes are serialised, so later rows have higher ids."""

    share: int
    item: int
    subscription: int

    def __str__(self) -> str:
        return f"{self.share}.{self.item}.{self.subscription}"


_LATEST = select(
    *(
        select(func.max(id)).scalar_subquery()
        for id in (Share.id, DepartedShare.share_id, WebItem.id)  # a share that returns takes its old id
    ),
    select(func.max(Subscription.id)).where(Subscription.user_id == bindparam("user")).scalar_subquery(),
)


def update_newest(session: Session, condition: ColumnElement[bool]) -> None:
    """Recompute `newest_at` and `newest_id`. Call when a feed gains rows or a subscription changes feed."""
    for feed_id, rows, at, applies in (
        (Subscription.shared_feed_id, Share, Share.shared_at, true()),
        (Subscription.feed_id, WebItem, WebItem.sort_at, Subscription.basename.is_(None)),
    ):
        newest = (
            select(rows.feed_id, func.max(at).label("at"), func.max(rows.id).label("id"))
            .where(rows.feed_id.in_(select(feed_id).where(condition, applies)))
            .group_by(rows.feed_id)
            .subquery()
        )
        change = update(Subscription).where(feed_id == newest.c.feed_id, condition, applies)
        session.connection().execute(change.values(newest_at=newest.c.at, newest_id=newest.c.id))


def latest_ids(session: Session, user_id: int | None = None) -> LatestIds:
    row = session.connection().execute(_LATEST, {"user": user_id}).one()
    share, departed, item, subscription = (id or 0 for id in row)
    return LatestIds(max(share, departed), item, subscription)
