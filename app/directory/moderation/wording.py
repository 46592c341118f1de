"""The text that moderators keep: the listing rules, and preset reasons."""

import re
from hashlib import sha256
from html import escape

import bleach
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.audit import Action, Actor, log_action
from app.directory.moderation.acting import MAX_REASON, ModerationError, typed_text
from app.hub import Hub
from app.models.moderation import ReasonPreset
from app.models.state import hub_state, mark_changed

RULES_TAGS = ("p", "ul", "ol", "li", "h3", "strong", "em", "code", "blockquote", "br", "a")
MAX_RULES = 20_000
MAX_PRESETS = 30

_HAS_A_TAG = re.compile(rf"<(?:{'|'.join(RULES_TAGS)})[\s/>]", re.IGNORECASE)


def clean_rules(html: str) -> str:
    """bleach is unmaintained, so it sees only what moderators write, and the CSP stands behind it."""
    if not _HAS_A_TAG.search(html):  # plain text, with blank lines between paragraphs
        html = "\n".join(
            f"<p>{escape(paragraph.strip(), quote=False)}</p>" for paragraph in html.split("\n\n")
        )
    protocols = ("http", "https", "mailto")
    return bleach.clean(html, tags=RULES_TAGS, attributes={"a": ["href"]}, protocols=protocols, strip=True)


def edition_of(rules_html: str) -> str:
    return sha256(rules_html.encode()).hexdigest()[:16]


def save_rules(hub: Hub, html: str, edition: str, actor: Actor) -> None:
    text = typed_text(html, "text of the rules", MAX_RULES)
    if not text:
        raise ModerationError("The rules cannot be empty.")
    with hub.db.write() as session:
        state = hub_state(session)
        if edition and edition != edition_of(state.rules_html):
            raise ModerationError(
                "Someone has changed the rules since you loaded them. Copy your text, then reload."
            )
        log_action(
            session, hub.now(), actor, Action.EDITED, "the listing rules", note=f"Before: {state.rules_html}"
        )
        state.rules_html = clean_rules(text)
        mark_changed(session)


def list_presets(session: Session) -> list[ReasonPreset]:
    return list(session.scalars(select(ReasonPreset).order_by(ReasonPreset.id).limit(MAX_PRESETS)))


def save_preset(hub: Hub, preset_id: int | None, typed: str, actor: Actor) -> None:
    """Add a preset, or change one. Empty text removes it."""
    text = typed_text(typed, "reason", MAX_REASON)
    with hub.db.write() as session:
        preset = session.get(ReasonPreset, preset_id) if preset_id else None
        if preset and text:
            preset.text = text
        elif preset:
            session.delete(preset)
        elif not text:
            raise ModerationError("Write the reason first.")
        elif len(list_presets(session)) >= MAX_PRESETS:
            raise ModerationError(f"There can be {MAX_PRESETS} presets; remove one first.")
        else:
            session.add(ReasonPreset(text=text))
        log_action(session, hub.now(), actor, Action.EDITED, "the preset reasons", note=text)
