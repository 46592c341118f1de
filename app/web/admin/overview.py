"""The console's read-only pages: health, lockstep and the audit log."""

from datetime import timedelta

from flask import Blueprint, render_template, request

from app.audit import Action, Channel
from app.feeds.quotas import last_storage
from app.models.state import hub_state
from app.moderation.health import (
    disk_use,
    health_report,
    is_backup_overdue,
    missing_settings,
    scheduler_state,
)
from app.moderation.lists import audit_entries, lockstep_evidence
from app.protocol.urls import MAX_URL_LENGTH
from app.sharing.own_server import why_off
from app.web.context import hub, reads
from app.web.parameters import page_number, whole_number

_ENTRIES_PER_PAGE = 50

blueprint = Blueprint("overview", __name__)


@blueprint.get("/health")
def health() -> str:
    return render_template(
        "admin/health.html",
        report=health_report(reads(), page_number("servers"), page_number("feeds")),
        missing_settings=missing_settings(reads(), hub().settings),
        sharing_off=why_off(reads(), hub().settings),
        disk=disk_use(reads(), hub()),
        web_feeds=last_storage(reads(), hub()),
        state=hub_state(reads()),
        scheduler=scheduler_state(reads(), hub()),
        backup_overdue=is_backup_overdue(hub()),
    )


@blueprint.get("/lockstep")
def lockstep() -> str:
    """Show groups of servers that keep sharing the same articles, which nobody else shares."""
    return render_template("admin/lockstep.html", sets=lockstep_evidence(reads()), timedelta=timedelta)


@blueprint.get("/log")
def audit_log() -> str:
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
        sources=list(Channel),
    )
