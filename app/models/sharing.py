"""Profiles and shares that accounts make on the hub itself. The directory holds a copy of the public ones."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.db.base import NEVER_REUSE_IDS, Base, Id


class LocalProfile(Base):
    """An account's public profile."""

    __tablename__ = "local_profiles"
    __table_args__ = (Index(None, "state", "state_since"), NEVER_REUSE_IDS)

    id: Mapped[Id]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), unique=True)
    # None once its owner has erased a profile that a moderator took down. The row keeps that decision.
    handle: Mapped[str | None] = mapped_column(unique=True)
    display_name: Mapped[str]
    bio: Mapped[str | None]
    website: Mapped[str | None]
    created_at: Mapped[datetime]

    state: Mapped[str]  # pending, listed, rejected or suspended
    state_since: Mapped[datetime]
    reason: Mapped[str | None]  # for its owner
    was_approved: Mapped[bool] = mapped_column(default=False)  # so lifting a suspension lists it again
    revision: Mapped[int] = mapped_column(default=0)  # rises when what a moderator saw changes
    dirty: Mapped[bool] = mapped_column(default=False, index=True)  # queued to be copied to the directory


class LocalShare(Base):
    __tablename__ = "local_shares"
    __table_args__ = (
        UniqueConstraint("key", "profile_id"),
        Index(None, "profile_id", "id"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Id]
    profile_id: Mapped[int] = mapped_column(ForeignKey("local_profiles.id", ondelete="CASCADE"))
    key: Mapped[str]  # its articleKey
    url: Mapped[str]
    title: Mapped[str]
    excerpt: Mapped[str | None]
    image_url: Mapped[str | None]
    # The card is a stand-in: the bare address, or other sharers' words. The article's page replaces it.
    provisional: Mapped[bool]
    remark: Mapped[str | None]
    topics: Mapped[list[str]]
    shared_at: Mapped[datetime]


class ReservedHandle(Base):
    """A handle that has been public. Another account would inherit its followers, so none may take it."""

    __tablename__ = "reserved_handles"

    digest: Mapped[str] = mapped_column(primary_key=True)  # not the handle, which its owner may erase
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id", ondelete="SET NULL"), index=True)
