"""Accounts, and the secrets that stand for them."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from app.models.base import NEVER_REUSE_IDS, Base, Id


class User(Base):
    __tablename__ = "users"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    name: Mapped[str] = mapped_column(unique=True)
    password_hash: Mapped[str]
    moderator: Mapped[bool] = mapped_column(default=False, index=True)
    disabled: Mapped[bool] = mapped_column(default=False)
    created_at: Mapped[datetime]
    stored_bytes: Mapped[int] = mapped_column(default=0, server_default="0", index=True)  # as last measured
    trimmed_at: Mapped[datetime | None]  # when its feeds last lost items for being over its quota
    last_import: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)


class Credential(Base):
    """A sign-in, an API token or a reset link. Only the secret's hash is kept."""

    __tablename__ = "credentials"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    kind: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str | None]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]
