"""Editing the listing rules and the preset reasons."""

from flask import Blueprint, render_template
from flask.typing import ResponseReturnValue

from app.directory.moderation.wording import RULES_TAGS, edition_of, list_presets, save_preset, save_rules
from app.models.state import hub_state
from app.web.admin.replies import done, moderator
from app.web.context import hub, reads
from app.web.parameters import field, whole_number

blueprint = Blueprint("wording", __name__, url_prefix="/rules")


@blueprint.get("")
def page() -> str:
    rules = hub_state(reads()).rules_html
    return render_template(
        "admin/wording.html",
        rules=rules,
        edition=edition_of(rules),
        tags=RULES_TAGS,
        presets=list_presets(reads()),
    )


@blueprint.post("")
def rules() -> ResponseReturnValue:
    save_rules(hub(), field("rules"), field("edition"), moderator())
    return done("The rules are saved, and show on the about page.")


@blueprint.post("/presets")
def preset() -> ResponseReturnValue:
    save_preset(hub(), whole_number(field("id")), "" if field("remove") else field("text"), moderator())
    return done("The presets are saved.")
