"""User accounts: sign-up, sign-in, password changes, and administration by moderators and the owner."""

import re
import secrets
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.accounts.credentials import (
    Purpose,
    issue,
    list_tokens,
    revoke_all,
    revoke_links_issued_by,
    user_for_secret,
)
from app.accounts.oauth_grants import list_grants, revoke_codes, revoke_grants
from app.accounts.passwords import AccountError, hash_password, matches
from app.audit import Action, Actor, Channel, log_action
from app.directory.aggregate import aggregate_after_change
from app.formatting import counted
from app.hub import Hub
from app.models.accounts import Credential, User
from app.models.timeline import PrivateFeed
from app.sharing.own_server import sync_profile
from app.sharing.profiles import erase_profile, find_profile

MAX_NAME = 32
NO_MODERATOR = "This hub has no moderator yet. Make one with: rssnetwork users add NAME --moderator"
EXPIRED_LINK = "This link has expired or was already used. Ask a moderator for a new one."

_NAME = re.compile(rf"[a-z0-9][a-z0-9._-]{{0,{MAX_NAME - 1}}}")


class PasswordChange(NamedTuple):
    sign_in: str  # the secret of the account's only sign-in
    revoked: str  # a description of what was revoked


def normalise_name(typed: str) -> str:
    return typed.strip().lower()


def find_user(session: Session, typed: str) -> User | None:
    name = normalise_name(typed)
    return session.scalar(select(User).where(User.name == name)) if _NAME.fullmatch(name) else None


def existing_user(session: Session, typed: str) -> User:
    if user := find_user(session, typed):
        return user
    raise AccountError(f"There is no account named {typed.strip()[:MAX_NAME]!r}.")


def has_moderator(session: Session, besides: User | None = None) -> bool:
    active = select(User.id).where(User.moderator, ~User.disabled, User.id != (besides.id if besides else 0))
    return session.scalar(active.limit(1)) is not None


def check_new_account(session: Session, typed: str) -> str:
    """Check that a name is valid and free, and return it normalised."""
    name = normalise_name(typed)
    if not _NAME.fullmatch(name):
        raise AccountError(
            f"A name has up to {MAX_NAME} of a-z, 0-9, dot, - and _, and starts with a letter or digit."
        )
    if find_user(session, name):
        raise AccountError(f"The name {name} is taken.")
    return name


def create_user(hub: Hub, typed: str, password: str, promoted_by: Actor | None = None) -> User:
    password_hash = _hash_outside_snapshot(hub, password, typed)
    user = User(password_hash=password_hash, moderator=bool(promoted_by), created_at=hub.now())
    with hub.db.write() as session:
        user.name = check_new_account(session, typed)
        session.add(user)
        if promoted_by:
            log_action(session, hub.now(), promoted_by, Action.PROMOTED, user.name)
    return user


def sign_in(hub: Hub, typed: str, password: str) -> str:
    """Check the password and return the secret of a new sign-in."""
    with hub.db.read() as session:
        user = find_user(session, typed)
    hub.db.end_snapshot()  # hashing may wait for a slot
    if matches(user.password_hash if user else None, password) and user:
        if user.disabled:
            raise AccountError("A moderator has disabled this account.")
        with hub.db.write() as session:
            # Hashing is slow, and the password may have been changed meanwhile to shut this caller out.
            if session.scalar(select(User.password_hash).where(User.id == user.id)) == user.password_hash:
                return issue(session, user.id, Purpose.SIGN_IN, hub.now())
    raise AccountError("That name and password do not match.")


def confirm_password(user: User, password: str) -> None:
    if not matches(user.password_hash, password):
        raise AccountError("That is not your current password.")


def set_password(hub: Hub, name: str, password: str) -> str:
    """Reset a password on the owner's behalf. Returns a description of what was revoked."""
    password_hash = _hash_outside_snapshot(hub, password, name)
    with hub.db.write() as session:
        return _replace_password(session, existing_user(session, name), password_hash)


def change_password(hub: Hub, name: str, password: str, revoke: bool) -> PasswordChange:
    """Change a password and sign the user in again. With `revoke`, also revoke their tokens and apps."""
    password_hash = _hash_outside_snapshot(hub, password, name)
    with hub.db.write() as session:
        user = existing_user(session, name)
        revoked = _replace_password(session, user, password_hash, revoke)
        return PasswordChange(issue(session, user.id, Purpose.SIGN_IN, hub.now()), revoked)


def reset_password(hub: Hub, secret: str, password: str) -> PasswordChange:
    """Set a new password with a one-time reset link, and sign the user in."""
    with hub.db.read() as session:
        name = _user_for_reset_link(session, secret, hub.now()).name
    password_hash = _hash_outside_snapshot(hub, password, name)
    with hub.db.write() as session:
        user = _user_for_reset_link(session, secret, hub.now())
        revoked = _replace_password(session, user, password_hash)
        return PasswordChange(issue(session, user.id, Purpose.SIGN_IN, hub.now()), revoked)


def delete_own_account(hub: Hub, name: str) -> None:
    """Delete an account with its profile, shares, follows, tokens, connected apps and sign-ins."""
    with hub.db.write() as session:
        user = existing_user(session, name)
        if user.moderator and not has_moderator(session, besides=user):
            raise AccountError("You are the only moderator. Make someone else one first.")
        erase_profile(session, user.id, hub.now())
        session.delete(user)
    aggregate_after_change(hub)


def add_moderator(hub: Hub, name: str, actor: Actor) -> str:
    """Create a moderator's account and return the secret of its first reset link.

    An existing account is never promoted here, since it may be a stranger's.
    """
    create_user(hub, name, secrets.token_urlsafe(32), promoted_by=actor)
    return issue_reset(hub, name, actor)


def set_moderator(hub: Hub, name: str, moderator: bool, actor: Actor) -> None:
    with hub.db.write() as session:
        user = existing_user(session, name)
        if user.moderator == moderator:
            raise AccountError(f"{user.name} is {'already' if moderator else 'not'} a moderator.")
        _refuse_if_last_moderator(session, user)
        user.moderator = moderator
        # A link issued for an ordinary account must not open a moderator's.
        revoke_all(session, user.id, Purpose.RESET)
        if (
            _actor_user_id(session, actor) != user.id
        ):  # a moderator who steps down may have just invited a successor
            revoke_links_issued_by(session, user.id)
        log_action(session, hub.now(), actor, Action.PROMOTED if moderator else Action.DEMOTED, user.name)


def set_disabled(hub: Hub, name: str, disabled: bool, actor: Actor) -> None:
    with hub.db.write() as session:
        user = existing_user(session, name)
        if disabled:
            _refuse_if_last_moderator(session, user)
            revoke_all(session, user.id, Purpose.SIGN_IN, Purpose.RESET)
        if disabled or user.disabled:  # an account disabled by an older release still has its tokens
            revoke_access(session, user.id)
        user.disabled = disabled
        log_action(session, hub.now(), actor, Action.DISABLED if disabled else Action.ENABLED, user.name)
        if profile := find_profile(session, user.id):  # it is not shown while the account is disabled
            sync_profile(session, profile, hub.now())
    aggregate_after_change(hub)


def issue_reset(hub: Hub, name: str, actor: Actor) -> str:
    """Create a one-time reset link, replacing any earlier one, and return its secret."""
    with hub.db.write() as session:
        user = existing_user(session, name)
        if user.disabled:
            raise AccountError(f"{user.name} is disabled; enable the account first.")
        revoke_all(session, user.id, Purpose.RESET)
        log_action(session, hub.now(), actor, Action.ISSUED_RESET, user.name)
        return issue(session, user.id, Purpose.RESET, hub.now(), issued_by=_actor_user_id(session, actor))


def remove_user(hub: Hub, name: str, actor: Actor) -> None:
    """Delete an account. The command line may remove even the last moderator, since it can add another."""
    with hub.db.write() as session:
        user = existing_user(session, name)
        log_action(session, hub.now(), actor, Action.REMOVED, user.name)
        revoke_links_issued_by(session, user.id)
        erase_profile(session, user.id, hub.now())
        session.delete(user)
    aggregate_after_change(hub)


def describe_access(session: Session, user_id: int) -> str:
    """Summarise the access that an account has given out, or return "" if there is none.

    For example, "2 API tokens and 1 secret feed address".
    """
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
    """Revoke an account's tokens, apps, secret feed addresses and issued reset links, and describe them."""
    revoked = describe_access(session, user_id)
    revoke_all(session, user_id, Purpose.TOKEN)
    revoke_links_issued_by(session, user_id)
    revoke_grants(session, user_id)
    session.execute(delete(PrivateFeed).where(PrivateFeed.user_id == user_id))
    return revoked


def _user_for_reset_link(session: Session, secret: str, now: datetime) -> User:
    if user := user_for_secret(session, Purpose.RESET, secret, now):
        return user
    raise AccountError(EXPIRED_LINK)


def _hash_outside_snapshot(hub: Hub, password: str, typed_name: str) -> str:
    hub.db.end_snapshot()
    return hash_password(password, normalise_name(typed_name))


def _replace_password(session: Session, user: User, password_hash: str, revoke: bool = True) -> str:
    """Set the hash and revoke credentials in one transaction, so no intruder can add one in between."""
    user.password_hash = password_hash
    revoke_all(session, user.id, Purpose.SIGN_IN, Purpose.RESET)
    revoke_codes(session, user.id)
    return revoke_access(session, user.id) if revoke else ""


def _actor_user_id(session: Session, actor: Actor) -> int | None:
    user = find_user(session, actor.name) if actor.source == Channel.CONSOLE else None
    return user.id if user else None


def _refuse_if_last_moderator(session: Session, user: User) -> None:
    if user.moderator and not has_moderator(session, besides=user):
        raise AccountError(f"{user.name} is the only moderator. Make someone else one first.")
