"""The text that moderators edit: the listing rules, with their HTML sanitising, and the preset reasons."""

import re
from hashlib import sha256
from html import escape

import bleach
from lxml.html.defs import tags as html_tags
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.formatting import clipped
from app.hub import Hub
from app.models.moderation import AuditEntry, ReasonPreset
from app.models.state import hub_state, mark_changed
from app.moderation.actions import MAX_REASON, ModerationError, typed_text

MAX_RULES = 20_000
MAX_PRESETS = 30
RULES_TAGS = ("p", "ul", "ol", "li", "h3", "strong", "em", "code", "blockquote", "br", "a")

_RULES_TARGET, _PRESETS_TARGET = "the listing rules", "the preset reasons"  # in the audit log

_BLOCK_TAG = re.compile(r"(</?(?:p|ul|ol|li|h3|blockquote)>)")
_REST_OF_TAG = r"(?:\s[^<>=]*=[^<>]*|\s*/?)>"
# A lone <p> is more likely to be mentioned than meant.
_MARKUP = re.compile(rf"</(?:{'|'.join(RULES_TAGS)})>|<br\s*/?>|^\s*<(?:p|ul|ol|li)>", re.IGNORECASE)
# As in <abuse@hub.example>, which a parser would take for an unknown element and drop.
_NOT_A_TAG = re.compile(rf"<(?!!--|/?(?:{'|'.join(sorted(html_tags))}){_REST_OF_TAG})", re.IGNORECASE)


class EditConflictError(ModerationError):
    """Someone else changed the text after this edit began."""


def rules_version(rules_html: str) -> str:
    """A hash of the rules or of a preset. A form sends it back, to say which version it edited."""
    return sha256(rules_html.encode()).hexdigest()[:16]


def rules_editor(session: Session) -> str | None:
    """Who last saved the rules, or None if they are still the defaults."""
    edits = select(AuditEntry.actor).where(AuditEntry.target == _RULES_TARGET)
    return session.scalar(edits.order_by(AuditEntry.id.desc()).limit(1))


def save_rules(hub: Hub, html: str, version: str, actor: Actor) -> None:
    text = typed_text(html, "text of the rules", MAX_RULES)
    if not text:
        raise ModerationError("The rules cannot be empty.")
    cleaned = clean_rules(text)
    with hub.db.write() as session:
        state = hub_state(session)
        if version and version != rules_version(state.rules_html):
            raise EditConflictError(
                f"{rules_editor(session)} has changed the rules since you loaded them. Yours are not saved."
            )
        before = state.rules_text or state.rules_html  # as typed, so that it can be pasted back
        log_action(session, hub.now(), actor, Action.EDITED, _RULES_TARGET, note=f"Before: {before}")
        state.rules_html, state.rules_text = cleaned, text
        mark_changed(session)


def list_presets(session: Session) -> list[ReasonPreset]:
    return list(session.scalars(select(ReasonPreset).order_by(ReasonPreset.id).limit(MAX_PRESETS)))


def save_preset(hub: Hub, preset_id: int | None, typed: str, actor: Actor, version: str = "") -> str:
    """Add a preset, or change one. Empty text removes it. Returns a confirmation."""
    text = typed_text(typed, "reason", MAX_REASON)
    with hub.db.write() as session:
        preset = _unchanged_preset(session, preset_id, version) if preset_id else None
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
        log_action(session, hub.now(), actor, Action.EDITED, _PRESETS_TARGET, note=note)
    return f"You {verb} the preset “{clipped(text, 80)}”"


def clean_rules(html: str) -> str:
    """Turn rules typed as plain text, HTML or both into safe HTML."""
    marked_up = _NOT_A_TAG.sub("&lt;", html) if _MARKUP.search(html) else escape(html, quote=False)
    # Cleaned again, since a paragraph may have ended inside an <em>.
    return _sanitise(_with_paragraphs(_sanitise(marked_up)))


def _unchanged_preset(session: Session, preset_id: int, version: str) -> ReasonPreset:
    preset = session.get(ReasonPreset, preset_id)
    if preset is None or (version and version != rules_version(preset.text)):
        change = "changed" if preset else "removed"
        raise EditConflictError(
            f"Someone has {change} that preset since you loaded it, so nothing was saved."
        )
    return preset


def _sanitise(html: str) -> str:
    """Keep only RULES_TAGS. bleach is unmaintained, so it gets only moderators' text, backed by the CSP."""
    protocols = ("http", "https", "mailto")
    return bleach.clean(html, tags=RULES_TAGS, attributes={"a": ["href"]}, protocols=protocols, strip=True)


def _with_paragraphs(html: str) -> str:
    """Wrap text outside any block in <p>, keeping its line breaks. Expects bleach's well-nested output."""
    pieces, depth = [], 0
    for piece in _BLOCK_TAG.split(html):
        if _BLOCK_TAG.fullmatch(piece):
            depth += -1 if piece.startswith("</") else 1
        elif not depth and piece.strip():
            paragraphs = (
                re.sub(r"(?:<br>)?\n", "<br>\n", each.strip()) for each in re.split(r"\n\s*\n", piece)
            )
            piece = "\n".join(f"<p>{each}</p>" for each in paragraphs if each)
        pieces.append(piece)
    return "".join(pieces)
