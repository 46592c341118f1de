"""The audit log."""

from flask import Blueprint, render_template, request

from app.audit import Action, Source
from app.directory.moderation.lists import audit_entries
from app.protocol.urls import MAX_URL_LENGTH
from app.web.context import reads
from app.web.parameters import whole_number

_ENTRIES_PER_PAGE = 50

blueprint = Blueprint("log", __name__)


@blueprint.get("/log")
def page() -> str:
    asked = {
        name: request.args.get(name, "").strip()[:MAX_URL_LENGTH]
        for name in ("target", "actor", "action", "source")
    }
    filters = {name: value for name, value in asked.items() if value}
    entries = audit_entries(reads(), filters, whole_number(request.args.get("before")), _ENTRIES_PER_PAGE + 1)
    return render_template(
        "admin/log.html",
        entries=entries[:_ENTRIES_PER_PAGE],
        more=len(entries) > _ENTRIES_PER_PAGE,
        filters=filters,
        actions=list(Action),
        sources=list(Source),
    )
