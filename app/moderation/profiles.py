"""Reviewing and deciding on the profiles that accounts make on the hub itself."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit import log_action
from app.directory.browse.paging import Page, paged
from app.directory.state_machine import State
from app.directory.visibility import TargetKind
from app.hub import Hub
from app.models.accounts import User
from app.models.moderation import Report
from app.models.sharing import LocalProfile, LocalShare
from app.moderation.actions import (
    MAX_NOTE,
    MAX_REASON,
    CollisionError,
    ModerationError,
    close_reports,
    typed_text,
)
from app.moderation.decisions import DECISIONS, Ruling
from app.sharing.profiles import publish
from app.sharing.shares import count_shares, list_shares

VERBS = ("approve", "reject", "reopen", "suspend", "restore")
_PROFILES_PER_PAGE, _SHARES_SHOWN = 20, 5


class ProfileRow(NamedTuple):
    profile: LocalProfile
    user: User
    shares: Sequence[LocalShare]  # the newest few
    total: int


def list_profiles(session: Session, state: str, text: str, page: int) -> Page[ProfileRow]:
    """Profiles in one state, whose handle contains `text`. Those that wait come oldest first."""
    profiles = select(LocalProfile).where(LocalProfile.state == state, LocalProfile.handle.is_not(None))
    if text:
        profiles = profiles.where(
            LocalProfile.handle.contains(text.lower().partition("@")[0], autoescape=True)
        )
    order = LocalProfile.state_since if state == State.PENDING else LocalProfile.state_since.desc()
    found = paged(session, profiles.order_by(order, LocalProfile.id), page, _PROFILES_PER_PAGE)
    return found.with_items([_row(session, profile) for profile in found.items])


def profile_row(session: Session, handle: str) -> ProfileRow | None:
    profile = _find(session, handle)
    return _row(session, profile) if profile else None


def decide_profile(
    session: Session, hub: Hub, ruling: Ruling, handle: str, revision: int | None = None
) -> None:
    """Apply a ruling. An approval must be of the `revision` that the moderator saw."""
    decision, profile, now = DECISIONS[ruling.verb], _find(session, handle), hub.now()
    reason = typed_text(ruling.reason, "reason", MAX_REASON) if decision.needs_reason else None
    if decision.needs_reason and not reason:
        raise ModerationError(f"Give a reason to {ruling.verb} a profile: its owner will read it.")
    if profile is None:
        raise CollisionError(f"There is no profile {handle} any more.")
    if profile.state not in decision.before:
        raise CollisionError(f"{handle} is {profile.state} now, so it was not {decision.action}.")
    if ruling.verb == "approve" and revision not in (None, profile.revision):
        raise CollisionError(f"{handle} has changed since you loaded it. Look again.")
    profile.state = decision.after or (State.LISTED if profile.was_approved else State.PENDING)
    profile.state_since, profile.reason = now, reason
    profile.was_approved = profile.state == State.LISTED or (
        ruling.verb == "suspend" and profile.was_approved
    )
    address, note = f"{handle}@{hub.settings.host}", typed_text(ruling.note, "note", MAX_NOTE)
    log_action(
        session, now, ruling.actor, decision.action, address, reason=reason, note=note, host=hub.settings.host
    )
    if profile.state == State.SUSPENDED:
        on_them = (Report.kind == TargetKind.PERSON) & (Report.target == address)
        on_remarks = (Report.kind == TargetKind.REMARK) & Report.target.startswith(
            f"{address}/", autoescape=True
        )
        close_reports(session, on_them | on_remarks, "suspend", ruling.actor, now)
    publish(session, hub, profile)


def _find(session: Session, handle: str) -> LocalProfile | None:
    return session.scalar(select(LocalProfile).where(LocalProfile.handle == handle))


def _row(session: Session, profile: LocalProfile) -> ProfileRow:
    shares, _ = list_shares(session, profile, size=_SHARES_SHOWN)
    return ProfileRow(profile, session.get_one(User, profile.user_id), shares, count_shares(session, profile))
