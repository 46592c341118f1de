"""Ways into an account that outlast a new password: tokens, connected apps and secret feed addresses."""

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.accounts.credentials import Purpose, list_tokens, revoke_all
from app.accounts.grants import list_grants, revoke_grants
from app.hub import Hub
from app.models.reading import PrivateFeed
from app.words import counted


def describe_access(session: Session, user_id: int) -> str:
    """As in "2 API tokens and 1 secret feed address"; empty if there are none."""
    tokens, apps = len(list_tokens(session, user_id)), len(list_grants(session, user_id))
    addresses = session.scalar(select(func.count()).where(PrivateFeed.user_id == user_id)) or 0
    kinds = (
        tokens and counted(tokens, "API token"),
        apps and counted(apps, "connected app"),
        addresses and counted(addresses, "secret feed address", "secret feed addresses"),
    )
    *first, last = [kind for kind in kinds if kind] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def revoke_access(hub: Hub, user_id: int) -> str:
    """Returns what there was, in words."""
    with hub.db.write() as session:
        revoked = describe_access(session, user_id)
        revoke_all(session, user_id, Purpose.TOKEN)
        revoke_grants(session, user_id)
        session.execute(delete(PrivateFeed).where(PrivateFeed.user_id == user_id))
    return revoked
