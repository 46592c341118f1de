"""Sign-in sessions, API tokens and reset links. Each is a random secret, stored only as a hash."""

import secrets
from datetime import datetime, timedelta
from enum import StrEnum
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import bindparam, delete, or_, select, update
from sqlalchemy.orm import Session

from app.accounts.passwords import AccountError
from app.hub import Hub
from app.models.accounts import Credential, User
from app.protocol.fields import clean

MAX_TOKENS = 50
MAX_SIGN_INS = 50
MAX_TOKEN_NAME = 60


class Purpose(StrEnum):
    SIGN_IN = "sign-in"
    TOKEN = "token"
    RESET = "reset"


class Access(NamedTuple):
    """What a bearer token allows."""

    user_id: int
    read_only: bool  # as to follows
    can_share: bool


LIFETIMES = {Purpose.SIGN_IN: timedelta(days=30), Purpose.RESET: timedelta(days=1)}

_USER_FOR_SECRET = (
    select(User)
    .join(Credential)
    .where(Credential.digest == bindparam("digest"), Credential.kind == bindparam("purpose"), ~User.disabled)
    .where(or_(Credential.expires_at.is_(None), Credential.expires_at > bindparam("now")))
)
_TOKEN_ACCESS = (
    select(User.id, Credential.read_only, Credential.can_share)
    .join(Credential)
    .where(Credential.digest == bindparam("digest"), Credential.kind == Purpose.TOKEN, ~User.disabled)
)


def issue(
    session: Session,
    user_id: int,
    purpose: Purpose,
    now: datetime,
    name: str | None = None,
    read_only: bool = False,
    can_share: bool = False,
    issued_by: int | None = None,
) -> str:
    """Create a credential and return its secret. Sign-ins beyond MAX_SIGN_INS are dropped, oldest first."""
    # The prefix lets secret scanners recognise a leaked token.
    secret = ("rsn_" if purpose == Purpose.TOKEN else "") + secrets.token_urlsafe(32)
    expires_at = now + LIFETIMES[purpose] if purpose in LIFETIMES else None
    if purpose == Purpose.SIGN_IN:
        matching = select(Credential.id).where(Credential.user_id == user_id, Credential.kind == purpose)
        surplus = session.scalars(matching.order_by(Credential.id.desc()).offset(MAX_SIGN_INS - 1)).all()
        session.execute(delete(Credential).where(Credential.id.in_(surplus)))
    session.add(
        Credential(
            user_id=user_id,
            kind=purpose,
            digest=digest_of(secret),
            name=name,
            created_at=now,
            expires_at=expires_at,
            read_only=read_only,
            can_share=can_share,
            issued_by=issued_by,
        )
    )
    return secret


def user_for_secret(session: Session, purpose: Purpose, secret: str, now: datetime) -> User | None:
    return session.scalar(_USER_FOR_SECRET, {"digest": digest_of(secret), "purpose": purpose, "now": now})


def token_access(session: Session, secret: str) -> Access | None:
    found = session.connection().execute(_TOKEN_ACCESS, {"digest": digest_of(secret)}).first()
    return Access(*found) if found else None


def renew_sign_in(hub: Hub, secret: str) -> None:
    """Restart a sign-in's lifetime. Pages call this, so it raises DatabaseBusyError rather than wait."""
    matching = Credential.digest == digest_of(secret), Credential.kind == Purpose.SIGN_IN
    with hub.db.write(timeout=0) as session:
        session.execute(
            update(Credential).where(*matching).values(expires_at=hub.now() + LIFETIMES[Purpose.SIGN_IN])
        )


def sign_out(hub: Hub, secret: str) -> None:
    with hub.db.write() as session:
        session.execute(delete(Credential).where(Credential.digest == digest_of(secret)))


def revoke_all(session: Session, user_id: int, *purposes: Purpose) -> None:
    session.execute(delete(Credential).where(Credential.user_id == user_id, Credential.kind.in_(purposes)))


def revoke_links_issued_by(session: Session, user_id: int) -> None:
    """Revoke the reset links that a moderator issued, since they open other people's accounts."""
    session.execute(delete(Credential).where(Credential.issued_by == user_id))


def list_tokens(session: Session, user_id: int) -> list[Credential]:
    tokens = select(Credential).where(Credential.user_id == user_id, Credential.kind == Purpose.TOKEN)
    return list(session.scalars(tokens.order_by(Credential.id)))


def create_token(
    hub: Hub, user_id: int, typed_name: str, read_only: bool = False, can_share: bool = False
) -> str:
    """Create an API token and return its secret."""
    name = " ".join(clean(typed_name).split())
    if not 0 < len(name) <= MAX_TOKEN_NAME:
        raise AccountError(
            f"Give the token a name of up to {MAX_TOKEN_NAME} characters, to know it by later."
        )
    with hub.db.write() as session:
        if len(list_tokens(session, user_id)) >= MAX_TOKENS:
            raise AccountError(f"An account can have {MAX_TOKENS} tokens; revoke one first.")
        return issue(session, user_id, Purpose.TOKEN, hub.now(), name, read_only, can_share)


def revoke_token(hub: Hub, user_id: int, token_id: int) -> str | None:
    """Revoke a token and return its name, or None if the user has no such token."""
    matching = (Credential.user_id == user_id, Credential.kind == Purpose.TOKEN)
    with hub.db.write() as session:
        revoked = delete(Credential).where(Credential.id == token_id, *matching)
        return session.scalar(revoked.returning(Credential.name))


def digest_of(secret: str) -> str:
    """Hash a secret for storage. A fast hash is enough, since 256 random bits cannot be guessed."""
    return sha256(secret.encode(errors="replace")).hexdigest()
