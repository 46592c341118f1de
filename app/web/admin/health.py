"""How the hub and the servers that it reads are faring."""

from flask import Blueprint, render_template

from app.directory.moderation.disk_use import disk_use
from app.directory.moderation.hub_health import health_report, is_backup_overdue, scheduler_state, still_unset
from app.models.state import hub_state
from app.reading.quotas import last_storage
from app.web.context import hub, reads
from app.web.parameters import page_number

blueprint = Blueprint("health", __name__)


@blueprint.get("/health")
def page() -> str:
    return render_template(
        "admin/health.html",
        report=health_report(reads(), page_number("servers"), page_number("feeds")),
        unset=still_unset(reads(), hub().settings),
        disk=disk_use(reads(), hub()),
        web_feeds=last_storage(reads(), hub()),
        state=hub_state(reads()),
        scheduler=scheduler_state(reads(), hub()),
        backup_overdue=is_backup_overdue(hub()),
    )
