"""The audit log: who decided what, when and why."""

import logging
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy.orm import Session

from app.models.moderation import AuditEntry, reverse_host

log = logging.getLogger(__name__)


class Channel(StrEnum):
    """Where an action came from."""

    CONSOLE = "console"
    COMMAND_LINE = "command line"
    OPERATOR = "operator"
    CRAWLER = "crawler"


class Action(StrEnum):
    """What was done. Each value reads as "<actor> <action> <target>"."""

    APPLIED = "applied for"
    REVISED = "revised"
    WITHDREW = "withdrew"
    DELISTED = "delisted"
    RETIRED = "retired"
    RELISTED = "relisted"
    APPROVED = "approved"
    REJECTED = "rejected"
    REOPENED = "reopened"
    SUSPENDED = "suspended"
    RESTORED = "restored"
    UNDID = "undid the decision on"
    FLAGGED = "flagged"
    CLEARED_FLAG = "cleared the flag on"
    NOTED = "left a note on"
    REQUESTED_CRAWL = "asked for a crawl of"
    HID = "hid"
    UNHID = "unhid"
    BLOCKED = "blocked"
    UNBLOCKED = "unblocked"
    DISMISSED_REPORT = "dismissed a report on"
    REOPENED_REPORT = "reopened a report on"
    EDITED = "edited"
    PROMOTED = "made a moderator of"
    DEMOTED = "took moderation from"
    DISABLED = "disabled"
    ENABLED = "enabled"
    ISSUED_RESET = "issued a reset link for"
    REMOVED = "removed the account"


class Actor(NamedTuple):
    source: Channel
    name: str


OPERATOR = Actor(Channel.OPERATOR, "the operator")
CRAWLER = Actor(Channel.CRAWLER, "the crawler")


def log_action(
    session: Session,
    now: datetime,
    actor: Actor,
    action: Action,
    target: str,
    *,
    domain: str | None = None,
    reason: str | None = None,
    note: str | None = None,
    host: str | None = None,
    label: str | None = None,
) -> None:
    """Add an audit entry in the transaction that makes the change, so that neither exists without the other.

    Pass `domain` when the target is a server. For any other target in the directory, pass its server or
    publisher as `host`.
    """
    host = target if domain else host
    log.info("%s %s %s (%s)", actor.name, action, target, actor.source)
    session.add(
        AuditEntry(
            at=now,
            source=actor.source,
            actor=actor.name,
            action=action,
            target=target,
            domain=domain,
            reason=reason,
            note=note,
            label=label,
            reversed_host=host and reverse_host(host),
        )
    )
