"""What moderators, and the hub's owner, do to other people's accounts."""

import secrets

from sqlalchemy.orm import Session

from app.accounts.access import revoke_access
from app.accounts.credentials import Purpose, issue, revoke_all, revoke_links_issued_by
from app.accounts.passwords import AccountError
from app.accounts.users import create_user, existing_user, find_user, has_moderator
from app.audit import Action, Actor, Source, log_action
from app.hub import Hub
from app.models.accounts import User


def add_moderator(hub: Hub, name: str, actor: Actor) -> str:
    """Make an account, and return the secret of its first reset link. A taken name may be a stranger's."""
    create_user(hub, name, secrets.token_urlsafe(32), promoted_by=actor)
    return issue_reset(hub, name, actor)


def set_moderator(hub: Hub, name: str, moderator: bool, actor: Actor) -> None:
    with hub.db.write() as session:
        user = existing_user(session, name)
        if user.moderator == moderator:
            raise AccountError(f"{user.name} is {'already' if moderator else 'not'} a moderator.")
        _keep_a_moderator(session, user)
        user.moderator = moderator
        # A link issued for an ordinary account must not open a moderator's.
        revoke_all(session, user.id, Purpose.RESET)
        if _account_of(session, actor) != user.id:  # one who steps down may have just invited a successor
            revoke_links_issued_by(session, user.id)
        log_action(session, hub.now(), actor, Action.PROMOTED if moderator else Action.DEMOTED, user.name)


def set_disabled(hub: Hub, name: str, disabled: bool, actor: Actor) -> None:
    with hub.db.write() as session:
        user = existing_user(session, name)
        if disabled:
            _keep_a_moderator(session, user)
            revoke_all(session, user.id, Purpose.SIGN_IN, Purpose.RESET)
        if disabled or user.disabled:  # earlier releases left a disabled account its tokens
            revoke_access(session, user.id)
        user.disabled = disabled
        log_action(session, hub.now(), actor, Action.DISABLED if disabled else Action.ENABLED, user.name)


def issue_reset(hub: Hub, name: str, actor: Actor) -> str:
    """The secret of a one-time link. It replaces any earlier one."""
    with hub.db.write() as session:
        user = existing_user(session, name)
        if user.disabled:
            raise AccountError(f"{user.name} is disabled; enable the account first.")
        revoke_all(session, user.id, Purpose.RESET)
        log_action(session, hub.now(), actor, Action.ISSUED_RESET, user.name)
        return issue(session, user.id, Purpose.RESET, hub.now(), issued_by=_account_of(session, actor))


def remove_user(hub: Hub, name: str, actor: Actor) -> None:
    """For the command line, which may remove even the last moderator: it can make another."""
    with hub.db.write() as session:
        user = existing_user(session, name)
        log_action(session, hub.now(), actor, Action.REMOVED, user.name)
        revoke_links_issued_by(session, user.id)
        session.delete(user)


def _account_of(session: Session, actor: Actor) -> int | None:
    user = find_user(session, actor.name) if actor.source == Source.CONSOLE else None
    return user.id if user else None


def _keep_a_moderator(session: Session, user: User) -> None:
    if user.moderator and not has_moderator(session, besides=user):
        raise AccountError(f"{user.name} is the only moderator. Make someone else one first.")
