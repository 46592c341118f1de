"""Users, their credentials, and OAuth clients, grants and tokens."""

from datetime import datetime
from typing import Any

from sqlalchemy import JSON, ForeignKey, false
from sqlalchemy.orm import Mapped, mapped_column, relationship

from app.db.base import NEVER_REUSE_IDS, Base, Id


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
    read_only: Mapped[bool] = mapped_column(default=False, server_default=false())
    can_share: Mapped[bool] = mapped_column(default=False, server_default=false())
    issued_by: Mapped[int | None]  # for a reset link, the moderator's user id, which may be deleted


class OAuthClient(Base):
    """An app that registered itself, or a stored client metadata document."""

    __tablename__ = "oauth_clients"

    id: Mapped[str] = mapped_column(primary_key=True)  # random, or the document's address
    name: Mapped[str]
    redirect_uris: Mapped[list[str]]
    secret_digest: Mapped[str | None]  # a public client has none
    fresh_until: Mapped[datetime | None]  # when a document must be read again
    expires_at: Mapped[datetime | None] = mapped_column(index=True)  # only stored documents expire
    used_at: Mapped[datetime]  # its registration, or its last consent or refresh
    was_connected: Mapped[bool] = mapped_column(default=False, server_default=false())


class OAuthGrant(Base):
    """An account's consent to an app. It starts as an authorization code and continues as a refresh token."""

    __tablename__ = "oauth_grants"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id", ondelete="CASCADE"), index=True)
    client_id: Mapped[str] = mapped_column(ForeignKey("oauth_clients.id", ondelete="CASCADE"), index=True)
    resource: Mapped[str]
    read_only: Mapped[bool]
    can_share: Mapped[bool] = mapped_column(default=False, server_default=false())
    redirect_uri: Mapped[str]
    code_digest: Mapped[str] = mapped_column(unique=True)
    code_challenge: Mapped[str]
    # Its refresh tokens share a prefix, so a used one is recognised without a row for each.
    family_digest: Mapped[str | None] = mapped_column(unique=True)
    refresh_digest: Mapped[str | None]  # None until the code is redeemed
    # The refreshes that may still be repeated, oldest first: {digest, salt, at}, `at` in Unix seconds.
    recent_refreshes: Mapped[list[dict[str, Any]] | None] = mapped_column(JSON(none_as_null=True))
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]

    client: Mapped[OAuthClient] = relationship(lazy="joined", innerjoin=True)


class AccessToken(Base):
    __tablename__ = "oauth_access_tokens"
    __table_args__ = (NEVER_REUSE_IDS,)

    id: Mapped[Id]
    grant_id: Mapped[int] = mapped_column(ForeignKey("oauth_grants.id", ondelete="CASCADE"), index=True)
    digest: Mapped[str] = mapped_column(unique=True)
    read_only: Mapped[bool]
    can_share: Mapped[bool] = mapped_column(default=False, server_default=false())
    expires_at: Mapped[datetime]
