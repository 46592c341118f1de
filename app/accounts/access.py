"""Ways into an account that need no password, and so outlast a new one: tokens and secret feed addresses."""

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.accounts.credentials import Purpose, list_tokens, revoke_all
from app.hub import Hub
from app.models.reading import PrivateFeed
from app.words import counted


def describe_access(session: Session, user_id: int) -> str:
    """As in "2 API tokens and 1 secret feed address"; empty if there are none."""
    tokens = len(list_tokens(session, user_id))
    addresses = session.scalar(select(func.count()).where(PrivateFeed.user_id == user_id)) or 0
    kinds = (
        tokens and counted(tokens, "API token"),
        addresses and counted(addresses, "secret feed address", "secret feed addresses"),
    )
    return " and ".join(kind for kind in kinds if kind)


def revoke_access(hub: Hub, user_id: int) -> str:
    """Returns what there was, in words."""
    with hub.db.write() as session:
        revoked = describe_access(session, user_id)
        revoke_all(session, user_id, Purpose.TOKEN)
        session.execute(delete(PrivateFeed).where(PrivateFeed.user_id == user_id))
    return revoked
