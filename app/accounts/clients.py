"""The OAuth clients that the hub knows. Anyone can add one, so unused ones are evicted."""

from datetime import datetime, timedelta

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from app.accounts.client_metadata import ClientMetadata
from app.accounts.credentials import digest_of
from app.hub import Hub
from app.models.accounts import OAuthClient, OAuthGrant

NEW_CLIENT_LIFETIME = timedelta(days=1)
USED_CLIENT_LIFETIME = timedelta(days=180)  # longer than a grant's, so that an app can connect again
MAX_UNCONNECTED_CLIENTS = 5000


def find_client(session: Session, client_id: str, now: datetime) -> OAuthClient | None:
    if not client_id.isprintable():  # PostgreSQL cannot compare a NUL
        return None
    return session.scalar(
        select(OAuthClient).where(OAuthClient.id == client_id, OAuthClient.expires_at > now)
    )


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
            _make_room(session)
            client = OAuthClient(id=client_id, expires_at=hub.now())
            session.add(client)
        client.name, client.redirect_uris = metadata
        client.secret_digest, client.fresh_until = secret and digest_of(secret), fresh_until
        keep_client(client, hub.now() + NEW_CLIENT_LIFETIME)
    return client


def keep_client(client: OAuthClient, until: datetime) -> None:
    client.expires_at = max(client.expires_at, until)


def _make_room(session: Session) -> None:
    """Refusing when full would let a stranger close registration."""
    unconnected = select(OAuthClient.id).where(~exists().where(OAuthGrant.client_id == OAuthClient.id))
    surplus = unconnected.order_by(OAuthClient.expires_at.desc()).offset(MAX_UNCONNECTED_CLIENTS - 1)
    session.execute(delete(OAuthClient).where(OAuthClient.id.in_(session.scalars(surplus).all())))
