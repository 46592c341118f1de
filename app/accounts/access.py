"""What an account has handed out: tokens, connected apps, secret feed addresses and reset links."""

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.accounts.credentials import Purpose, list_tokens, revoke_all, revoke_links_issued_by
from app.accounts.grants import list_grants, revoke_grants
from app.models.accounts import Credential
from app.models.reading import PrivateFeed
from app.words import counted


def describe_access(session: Session, user_id: int) -> str:
    """As in "2 API tokens and 1 secret feed address"; empty if there are none."""
    tokens, apps = len(list_tokens(session, user_id)), len(list_grants(session, user_id))
    addresses = session.scalar(select(func.count()).where(PrivateFeed.user_id == user_id)) or 0
    links = session.scalar(select(func.count()).where(Credential.issued_by == user_id)) or 0
    kinds = (
        tokens and counted(tokens, "API token"),
        apps and counted(apps, "connected app"),
        addresses and counted(addresses, "secret feed address", "secret feed addresses"),
        links and counted(links, "reset link for another account", "reset links for other accounts"),
    )
    *first, last = [kind for kind in kinds if kind] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def revoke_access(session: Session, user_id: int) -> str:
    """Returns what there was, in words."""
    revoked = describe_access(session, user_id)
    revoke_all(session, user_id, Purpose.TOKEN)
    revoke_links_issued_by(session, user_id)
    revoke_grants(session, user_id)
    session.execute(delete(PrivateFeed).where(PrivateFeed.user_id == user_id))
    return revoked
