"""/healthz, for whatever watches the hub."""

from flask import Blueprint, Response, jsonify

from app.directory.moderation.hub_health import is_backup_overdue, scheduler_state
from app.protocol.fields import present
from app.web.context import hub, reads

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def healthz() -> Response:
    """200 while the database answers. Stalled work is reported, but pages still serve."""
    scheduler = scheduler_state(reads(), hub())
    backup = "overdue" if is_backup_overdue(hub()) else None
    status = "degraded" if scheduler == "stalled" or backup else "ok"
    return jsonify(present(status=status, database="ok", scheduler=scheduler, backup=backup))
