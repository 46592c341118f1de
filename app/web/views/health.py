"""/healthz, for monitoring."""

from typing import Annotated, Literal

from flask import Blueprint

from app.moderation.health import SchedulerState, is_backup_overdue, scheduler_state
from app.protocol.json_types import Shape, about
from app.web.context import hub, reads
from app.web.operations import ResponseSpec, operation

blueprint = Blueprint("health", __name__)


class HubHealth(Shape):
    status: Annotated[
        Literal["ok", "degraded"], about("degraded: some work has stalled, but pages still serve.")
    ]
    database: Literal["ok"]
    scheduler: SchedulerState
    backup: Annotated[Literal["overdue"], about("Present while the daily backup keeps failing.")] | None = (
        None
    )


@blueprint.get("/healthz")
@operation(
    "getHealth",
    "Hub",
    ResponseSpec("The database answers.", HubHealth),
    ResponseSpec("The database does not answer.", status=503),
)
def healthz() -> HubHealth:
    """Whether the hub is well."""
    scheduler, is_overdue = scheduler_state(reads(), hub()), is_backup_overdue(hub())
    return HubHealth(
        status="degraded" if scheduler == "stalled" or is_overdue else "ok",
        database="ok",
        scheduler=scheduler,
        backup="overdue" if is_overdue else None,
    )
