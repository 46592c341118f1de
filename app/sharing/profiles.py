"""Making, changing and erasing an account's public profile."""

from datetime import datetime
from http import HTTPStatus

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session

from app.directory.aggregate import aggregate_after_change
from app.directory.state_machine import State
from app.directory.trends.articles import forget_pages
from app.directory.visibility import load_hidden
from app.directory.webhook import queue_notification
from app.hub import Hub
from app.models.accounts import User
from app.models.sharing import LocalProfile, LocalShare, ReservedHandle
from app.protocol.documents import MAX_BIO, MAX_DISPLAY_NAME, MAX_HANDLE, is_handle
from app.protocol.fields import quoted
from app.sharing.checks import SharingError, followed_feeds, refuse_secrets, secrets_of, typed_text, typed_url
from app.sharing.headlines import withdraw_headlines
from app.sharing.own_server import (
    apply_settings,
    handle_digest,
    move_decisions,
    own_server,
    remove_person,
    sync_profile,
    why_off,
)

MAX_PENDING = 5000


def find_profile(session: Session, user_id: int) -> LocalProfile | None:
    profile = _stored_profile(session, user_id)
    return profile if profile and profile.handle else None


def is_hidden(session: Session, profile: LocalProfile) -> bool:
    server = own_server(session)
    return bool(server and load_hidden(session).covers_person(profile.handle or "", server.name))


def require_sharing(session: Session, hub: Hub) -> None:
    if why := why_off(session, hub.settings):
        raise SharingError(why, HTTPStatus.FORBIDDEN)


def set_profile(
    hub: Hub,
    user_id: int,
    handle: str,
    display_name: str | None = None,
    bio: str | None = None,
    website: str | None = None,
) -> LocalProfile:
    """Make an account's profile, or replace what it says."""
    if not is_handle(handle):
        raise SharingError(
            f"{quoted(handle)} cannot be a handle."
            f" Use up to {MAX_HANDLE} of a-z, 0-9 and -, other than “shares”."
        )
    display_name = typed_text(display_name, "name", MAX_DISPLAY_NAME) or handle
    bio, site = typed_text(bio, "bio", MAX_BIO, one_line=False), typed_url(website or "")
    if site is None and (website or "").strip():
        raise SharingError(f"The website, {quoted(website)}, is not a web address.")
    with hub.db.write() as session:
        require_sharing(session, hub)
        _require_free(session, handle, user_id)
        secrets = secrets_of(followed_feeds(session, user_id))
        refuse_secrets(hub, f"{display_name} {bio} {site}", "profile", secrets)
        profile, now = _stored_profile(session, user_id), hub.now()
        is_trusted = hub.settings.sharing == "open" or session.get_one(User, user_id).moderator
        if profile is None:
            profile = LocalProfile(user_id=user_id, created_at=now, revision=0)
            _enter(session, profile, State.LISTED if is_trusted else State.PENDING, now)
        elif profile.state == State.REJECTED or (profile.handle != handle and _is_barred(session, profile)):
            # A new handle must not undo what a moderator decided.
            _enter(
                session, profile, State.SUSPENDED if profile.state == State.SUSPENDED else State.PENDING, now
            )
        if profile.handle not in (None, handle):
            remove_person(session, profile.handle or "", now)
            move_decisions(session, f"{profile.handle}@{hub.settings.host}", f"{handle}@{hub.settings.host}")
        profile.handle, profile.display_name, profile.bio, profile.website = handle, display_name, bio, site
        profile.revision += 1
        session.add(profile)
        publish(session, hub, profile)
    aggregate_after_change(hub)
    return profile


def publish(session: Session, hub: Hub, profile: LocalProfile, key: str | None = None) -> None:
    """Copy a changed profile to the directory. The first that is public starts the hub's own server."""
    session.flush()
    apply_settings(session, hub.settings, hub.now())
    sync_profile(session, profile, hub.now(), key)


def delete_profile(hub: Hub, user_id: int) -> None:
    with hub.db.write() as session:
        erase_profile(session, user_id, hub.now())
    aggregate_after_change(hub)


def erase_profile(session: Session, user_id: int, now: datetime) -> None:
    """Erase an account's profile and shares, if it has any. Aggregate afterwards."""
    if (profile := find_profile(session, user_id)) is None:
        return
    is_barred = _is_barred(session, profile)
    remove_person(session, profile.handle or "", now)
    withdraw_headlines(session, profile, now)
    erased = delete(LocalShare).where(LocalShare.profile_id == profile.id).returning(LocalShare.key)
    forget_pages(session, session.connection().scalars(erased).all())
    if not is_barred:
        session.delete(profile)
    else:
        profile.handle, profile.display_name, profile.bio, profile.website = None, "", None, None
        profile.state = State.SUSPENDED if profile.state == State.SUSPENDED else State.REJECTED
    session.flush()


def _stored_profile(session: Session, user_id: int) -> LocalProfile | None:
    return session.scalar(select(LocalProfile).where(LocalProfile.user_id == user_id))


def _is_barred(session: Session, profile: LocalProfile) -> bool:
    return profile.state in (State.SUSPENDED, State.REJECTED) or is_hidden(session, profile)


def _require_free(session: Session, handle: str, user_id: int) -> None:
    owner = session.scalar(select(LocalProfile.user_id).where(LocalProfile.handle == handle))
    reserved = session.get(ReservedHandle, handle_digest(handle))
    if owner not in (None, user_id) or (reserved and reserved.user_id != user_id):
        raise SharingError(f"The handle {handle} is taken. Choose another.", HTTPStatus.CONFLICT)


def _enter(session: Session, profile: LocalProfile, state: State, now: datetime) -> None:
    if state == State.PENDING:
        if (session.scalar(select(func.count()).where(LocalProfile.state == state)) or 0) >= MAX_PENDING:
            raise SharingError(
                "Too many profiles are waiting for a moderator. Try again later.", HTTPStatus.FORBIDDEN
            )
        queue_notification(session, now, "A new profile is waiting for review.")
    if state != profile.state:
        profile.state, profile.state_since, profile.reason = state, now, None
    profile.was_approved = state == State.LISTED
