"""/healthz, for whatever watches the hub."""

from flask import Blueprint, Response, jsonify

from app.directory.moderation.hub_health import scheduler_state
from app.web.context import hub, reads

blueprint = Blueprint("health", __name__)


@blueprint.get("/healthz")
def healthz() -> Response:
    """200 while the database answers. A stalled scheduler is reported, but pages still serve."""
    scheduler = scheduler_state(reads(), hub())
    return jsonify(status="degraded" if scheduler == "stalled" else "ok", database="ok", scheduler=scheduler)
