"""The OAuth clients that the hub knows. Anyone can add one, so unused ones are evicted."""

from datetime import datetime, timedelta

from sqlalchemy import delete, exists, or_, select
from sqlalchemy.orm import Session

from app.accounts.client_metadata import ClientMetadata
from app.accounts.credentials import digest_of
from app.hub import Hub
from app.models.accounts import OAuthClient, OAuthGrant

# Of the copy of a metadata document. A registered client is told that it never expires, and never does.
USED_CLIENT_LIFETIME = timedelta(days=180)  # longer than a grant's
MAX_UNCONNECTED_CLIENTS = 5000  # that never had a grant, and as many again that no longer have one


def find_client(session: Session, client_id: str, now: datetime) -> OAuthClient | None:
    if not client_id.isprintable():  # PostgreSQL cannot compare a NUL
        return None
    unexpired = or_(OAuthClient.expires_at.is_(None), OAuthClient.expires_at > now)
    return session.scalar(select(OAuthClient).where(OAuthClient.id == client_id, unexpired))


def save_client(
    hub: Hub,
    client_id: str,
    metadata: ClientMetadata,
    secret: str | None = None,
    fresh_until: datetime | None = None,
) -> OAuthClient:
    with hub.db.write() as session:
        client = session.get(OAuthClient, client_id)
        if client is None:
            _evict(session, was_connected=False, keep=MAX_UNCONNECTED_CLIENTS - 1)
            _evict(session, was_connected=True, keep=MAX_UNCONNECTED_CLIENTS)
            client = OAuthClient(id=client_id)
            session.add(client)
        client.name, client.redirect_uris = metadata
        client.secret_digest, client.fresh_until = secret and digest_of(secret), fresh_until
        mark_used(client, hub.now())
    return client


def mark_used(client: OAuthClient, now: datetime) -> None:
    client.used_at = now
    client.expires_at = now + USED_CLIENT_LIFETIME if client.fresh_until else None


def _evict(session: Session, was_connected: bool, keep: int) -> None:
    """Refusing when full would let a stranger close registration. Neither kind can crowd out the other."""
    unconnected = select(OAuthClient.id).where(
        OAuthClient.was_connected == was_connected, ~exists().where(OAuthGrant.client_id == OAuthClient.id)
    )
    surplus = unconnected.order_by(OAuthClient.used_at.desc()).offset(keep)
    session.execute(delete(OAuthClient).where(OAuthClient.id.in_(session.scalars(surplus).all())))
