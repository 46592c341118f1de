"""The text that moderators keep: the listing rules, and preset reasons."""

from hashlib import sha256

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.directory.moderation.acting import MAX_REASON, ModerationError, typed_text
from app.directory.moderation.rules_html import clean_rules
from app.hub import Hub
from app.models.moderation import AuditEntry, ReasonPreset
from app.models.state import hub_state, mark_changed
from app.words import clipped

MAX_RULES = 20_000
MAX_PRESETS = 30

_RULES, _PRESETS = "the listing rules", "the preset reasons"


class EditConflictError(ModerationError):
    """The text is no longer the one that this edit began from."""


def edition_of(rules_html: str) -> str:
    """A form sends this back, to say which version it edited. Presets use it too."""
    return sha256(rules_html.encode()).hexdigest()[:16]


def rules_editor(session: Session) -> str | None:
    """Who last saved the rules; nobody, while they are those that the hub came with."""
    edits = select(AuditEntry.actor).where(AuditEntry.target == _RULES)
    return session.scalar(edits.order_by(AuditEntry.id.desc()).limit(1))


def save_rules(hub: Hub, html: str, edition: str, actor: Actor) -> None:
    text = typed_text(html, "text of the rules", MAX_RULES)
    if not text:
        raise ModerationError("The rules cannot be empty.")
    cleaned = clean_rules(text)
    with hub.db.write() as session:
        state = hub_state(session)
        if edition and edition != edition_of(state.rules_html):
            raise EditConflictError(
                f"{rules_editor(session)} has changed the rules since you loaded them. Yours are not saved."
            )
        before = state.rules_text or state.rules_html  # as typed, so that it can be pasted back
        log_action(session, hub.now(), actor, Action.EDITED, _RULES, note=f"Before: {before}")
        state.rules_html, state.rules_text = cleaned, text
        mark_changed(session)


def list_presets(session: Session) -> list[ReasonPreset]:
    return list(session.scalars(select(ReasonPreset).order_by(ReasonPreset.id).limit(MAX_PRESETS)))


def save_preset(hub: Hub, preset_id: int | None, typed: str, actor: Actor, edition: str = "") -> str:
    """Add a preset, or change one. Empty text removes it. Returns a confirmation."""
    text = typed_text(typed, "reason", MAX_REASON)
    with hub.db.write() as session:
        preset = _unchanged_preset(session, preset_id, edition) if preset_id else None
        if preset and text:
            verb, note, preset.text = "changed", f"{text}\nBefore: {preset.text}", text
        elif preset:
            verb, note, text = "removed", f"Removed: {preset.text}", preset.text
            session.delete(preset)
        elif not text:
            raise ModerationError("Write the reason first.")
        elif len(list_presets(session)) >= MAX_PRESETS:
            raise ModerationError(f"There can be {MAX_PRESETS} presets; remove one first.")
        else:
            verb, note = "added", text
            session.add(ReasonPreset(text=text))
        log_action(session, hub.now(), actor, Action.EDITED, _PRESETS, note=note)
    return f"You {verb} the preset “{clipped(text, 80)}”"


def _unchanged_preset(session: Session, preset_id: int, edition: str) -> ReasonPreset:
    preset = session.get(ReasonPreset, preset_id)
    if preset is None or (edition and edition != edition_of(preset.text)):
        change = "changed" if preset else "removed"
        raise EditConflictError(
            f"Someone has {change} that preset since you loaded it, so nothing was saved."
        )
    return preset
