"""OAuth grants: authorization codes, access and refresh tokens, and revocation."""

import hmac
import secrets
from datetime import datetime, timedelta
from itertools import dropwhile
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.orm import Session

from app.accounts.credentials import Access, digest_of
from app.accounts.oauth_clients import find_client, mark_used
from app.accounts.passwords import AccountError
from app.hub import Hub
from app.models.accounts import AccessToken, OAuthGrant, User

CODE_LIFETIME = timedelta(minutes=5)
ACCESS_LIFETIME = timedelta(hours=1)
IDLE_GRANT_LIFETIME = timedelta(days=90)
REFRESH_GRACE = timedelta(minutes=1)  # clients refresh from several calls at once, and retry
MAX_GRANTS = 50
ACCESS_PREFIX, REFRESH_PREFIX = "rsna_", "rsnr_"

# Access tokens, and recent refreshes, kept per grant. More than the rate limit allows in REFRESH_GRACE.
KEPT_PER_GRANT = 25


class Consent(NamedTuple):
    client_id: str
    redirect_uri: str
    resource: str
    code_challenge: str
    read_only: bool
    can_share: bool


class Tokens(NamedTuple):
    access: str
    refresh: str
    read_only: bool
    can_share: bool


def create_grant(hub: Hub, user_id: int, consent: Consent, code: str) -> None:
    now = hub.now()
    with hub.db.write() as session:
        client, user = find_client(session, consent.client_id, now), session.get(User, user_id)
        if client is None or user is None or user.disabled:
            raise AccountError("The app or the account is no longer here. Connect again from the app.")
        owned = OAuthGrant.user_id == user_id
        session.execute(delete(OAuthGrant).where(owned, OAuthGrant.expires_at <= now))
        if (session.scalar(select(func.count()).where(owned)) or 0) >= MAX_GRANTS:
            raise AccountError(
                f"An account can have {MAX_GRANTS} connected apps; disconnect one on your account page first."
            )
        mark_used(client, now)
        session.add(
            OAuthGrant(
                **consent._asdict(),
                user_id=user_id,
                code_digest=digest_of(code),
                created_at=now,
                expires_at=now + CODE_LIFETIME,
            )
        )


def grant_of_code(session: Session, code: str, now: datetime) -> OAuthGrant | None:
    """Find the grant for an authorization code, even one that was already redeemed."""
    return _find(session, OAuthGrant.code_digest == digest_of(code), now)


def grant_of_token(session: Session, token: str, now: datetime) -> OAuthGrant | None:
    """Find the grant for an access token, or for any of its past or current refresh tokens."""
    if token.startswith(ACCESS_PREFIX):
        grant_ids = select(AccessToken.grant_id).where(AccessToken.digest == digest_of(token))
        return _find(session, OAuthGrant.id.in_(grant_ids), now)
    return _find(session, OAuthGrant.family_digest == digest_of(_family(token)), now)


def is_used_up(grant: OAuthGrant, refresh_token: str | None, now: datetime) -> bool:
    """Whether the refresh token is used and past its grace period. Given None, whether the code is used."""
    if refresh_token is None:
        return grant.refresh_digest is not None
    usable = [grant.refresh_digest, *(refresh["digest"] for refresh in _recent_refreshes(grant, now))]
    return digest_of(refresh_token) not in usable


def issue_tokens(
    hub: Hub, grant_id: int, refresh_token: str | None, read_only: bool = False, can_share: bool = True
) -> Tokens | None:
    """Exchange the refresh token for new tokens. Given None, exchange the authorization code.

    Reuse means that two parties hold it and one is a thief, so the grant is revoked (RFC 9700, 4.14.2) and
    None is returned. `read_only` and `can_share` can only narrow what was granted.
    """
    now = hub.now()
    with hub.db.write() as session:
        grant = _find(session, OAuthGrant.id == grant_id, now)
        if grant is None:
            return None
        if is_used_up(grant, refresh_token, now):
            session.delete(grant)
            return None
        tokens = Tokens(
            access=ACCESS_PREFIX + secrets.token_urlsafe(32),
            refresh=_rotate(grant, refresh_token, now) if refresh_token else _first_refresh_token(),
            read_only=read_only or grant.read_only,
            can_share=can_share and grant.can_share,
        )
        grant.family_digest, grant.refresh_digest = (
            digest_of(_family(tokens.refresh)),
            digest_of(tokens.refresh),
        )
        grant.expires_at = now + IDLE_GRANT_LIFETIME
        grant.client.was_connected = True
        mark_used(grant.client, now)
        _add_access_token(session, grant, tokens, now)
    return tokens


def granted_access(session: Session, token: str, resource: str, now: datetime) -> Access | None:
    """What an access token allows on `resource`, or None if it is not valid there."""
    found = session.execute(
        select(User.id, AccessToken.read_only, AccessToken.can_share)
        .join_from(AccessToken, OAuthGrant)
        .join(User)
        .where(AccessToken.digest == digest_of(token), AccessToken.expires_at > now)
        .where(OAuthGrant.resource == resource, ~User.disabled)
    ).first()
    return Access(*found) if found else None


def list_grants(session: Session, user_id: int, now: datetime | None = None) -> list[OAuthGrant]:
    """The user's grants whose code was redeemed. If `now` is given, expired ones are left out."""
    owned = select(OAuthGrant).where(OAuthGrant.user_id == user_id, OAuthGrant.refresh_digest.is_not(None))
    grants = session.scalars(owned.order_by(OAuthGrant.id))
    return [grant for grant in grants if now is None or grant.expires_at > now]


def revoke_grant(hub: Hub, user_id: int, grant_id: int) -> str | None:
    """Revoke a grant and return the app's name, or None if the user has no such grant."""
    with hub.db.write() as session:
        grant = session.get(OAuthGrant, grant_id)
        if grant is None or grant.user_id != user_id:
            return None
        session.delete(grant)
        return grant.client.name


def revoke_grants(session: Session, user_id: int) -> None:
    session.execute(delete(OAuthGrant).where(OAuthGrant.user_id == user_id))


def revoke_codes(session: Session, user_id: int) -> None:
    """Revoke grants whose code is not yet redeemed. The account page does not list these."""
    session.execute(
        delete(OAuthGrant).where(OAuthGrant.user_id == user_id, OAuthGrant.refresh_digest.is_(None))
    )


def _find(session: Session, condition: ColumnElement[bool], now: datetime) -> OAuthGrant | None:
    return session.scalar(select(OAuthGrant).where(condition, OAuthGrant.expires_at > now))


def _family(refresh_token: str) -> str:
    """The prefix that all refresh tokens of one grant share."""
    return refresh_token.partition(".")[0]


def _first_refresh_token() -> str:
    return f"{REFRESH_PREFIX}{secrets.token_urlsafe(16)}.{secrets.token_urlsafe(32)}"


def _recent_refreshes(grant: OAuthGrant, now: datetime) -> list[dict[str, Any]]:
    since = (now - REFRESH_GRACE).timestamp()
    return list(dropwhile(lambda refresh: refresh["at"] < since, grant.recent_refreshes or ()))


def _rotate(grant: OAuthGrant, token: str, now: datetime) -> str:
    """Return the grant's newest refresh token, making a new one unless this refresh repeats an earlier one.

    A client keeps whichever response it handles last, so all must hold the same token. Only hashes are
    stored, so each token is derived from the one before it and a salt, and can be derived again.
    """
    recent = _recent_refreshes(grant, now)
    if digest_of(token) == grant.refresh_digest:
        recent.append({"digest": digest_of(token), "salt": secrets.token_hex(32), "at": now.timestamp()})
    for refresh in recent:
        if refresh["digest"] == digest_of(token):
            derived = hmac.new(refresh["salt"].encode(), token.encode(), "sha256")
            token = f"{_family(token)}.{derived.hexdigest()}"
    grant.recent_refreshes = recent[-KEPT_PER_GRANT:]
    return token


def _add_access_token(session: Session, grant: OAuthGrant, tokens: Tokens, now: datetime) -> None:
    newest_first = (
        select(AccessToken.id).where(AccessToken.grant_id == grant.id).order_by(AccessToken.id.desc())
    )
    surplus = session.scalars(newest_first.offset(KEPT_PER_GRANT - 1)).all()
    session.execute(delete(AccessToken).where(AccessToken.id.in_(surplus)))
    session.add(
        AccessToken(
            grant_id=grant.id,
            digest=digest_of(tokens.access),
            read_only=tokens.read_only,
            can_share=tokens.can_share,
            expires_at=now + ACCESS_LIFETIME,
        )
    )
