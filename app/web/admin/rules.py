"""The console's editor for the listing rules and the preset reasons."""

from typing import NamedTuple

from flask import Blueprint, g, render_template, url_for
from flask.typing import ResponseReturnValue

from app.models.state import hub_state
from app.moderation.actions import ModerationError
from app.moderation.rules import (
    RULES_TAGS,
    EditConflictError,
    list_presets,
    rules_version,
    save_preset,
    save_rules,
)
from app.web.admin.responses import done, moderator
from app.web.context import hub, reads
from app.web.forms import flash_notice
from app.web.parameters import field, whole_number

blueprint = Blueprint("rules", __name__, url_prefix="/rules")


class Draft(NamedTuple):
    """Text that was not saved. After a conflict it is shown beside the saved text, which it may replace."""

    box: str  # the id of its textarea
    text: str
    edition: str | None  # the version that was edited; None after a conflict


@blueprint.get("")
def page(draft: Draft | None = None) -> str:
    state = hub_state(reads())
    return render_template(
        "admin/rules.html",
        rules=state.rules_text or state.rules_html,
        edition=rules_version(state.rules_html),
        rules_version=rules_version,
        tags=RULES_TAGS,
        presets=list_presets(reads()),
        draft=draft,
    )


@blueprint.post("")
def rules() -> ResponseReturnValue:
    try:
        save_rules(hub(), field("rules"), field("edition"), moderator())
    except ModerationError as error:
        return _not_saved(error, "rules", field("rules"))
    return done("The rules are saved, and show on the about page.")


@blueprint.post("/presets")
def preset() -> ResponseReturnValue:
    preset_id, text = whole_number(field("id")), "" if field("remove") else field("text")
    try:
        return done(save_preset(hub(), preset_id, text, moderator(), field("edition")))
    except ModerationError as error:
        if any(each.id == preset_id for each in list_presets(reads())):
            return _not_saved(error, f"preset-{preset_id}", field("text"))
        return _not_saved(error, "preset", text)


def _not_saved(error: ModerationError, box: str, text: str) -> ResponseReturnValue:
    conflict = isinstance(error, EditConflictError)
    flash_notice(str(error), "problem")
    g.part_of = url_for(".page")
    draft = Draft(box, text, None if conflict else field("edition"))
    return page(draft if text else None), 409 if conflict else 422
