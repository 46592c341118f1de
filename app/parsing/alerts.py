"""Builds alerts from Common Alerting Protocol (CAP) fields, and decides when one is in force."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from app.parsing.dates import parse_date
from app.parsing.model import Alert
from app.parsing.text import line
from app.protocol.fields import JsonObject
from app.protocol.json_types import timestamp

_MAX_FIELD, _MAX_AREA = 100, 500
_SEVERITIES = ("minor", "moderate", "severe", "extreme")


def severity_rank(severity: str | None) -> int:
    name = (severity or "").strip().lower()
    return _SEVERITIES.index(name) + 1 if name in _SEVERITIES else 0


def make_alert(blocks: Sequence[Mapping[str, str]]) -> Alert | None:
    """An alert from its `info` blocks, given most severe first. `then` chains to the next that ends later."""
    alerts = [_from_block(blocks[0])]
    for alert in map(_from_block, blocks[1:]):
        last = alerts[-1]
        if last.expires and (alert.expires is None or alert.expires > last.expires):
            last.then = alert
            alerts.append(alert)
    return alerts[0] if alerts[0] != Alert() else None


def is_real(alert: Alert) -> bool:
    """Whether an alert is actual, and not a test, an exercise or a cancellation."""
    return alert.status is None and alert.msg_type is None


def last_expiry(alert: Alert) -> datetime | None:
    return last_expiry(alert.then) if alert.then else alert.expires


def in_force(card: JsonObject, now: datetime) -> JsonObject | None:
    """A stored card with the alert fields in force at `now`; None if its alert is over or is not actual."""
    if (alert := card.get("alert")) is None:
        return card
    while alert and "expires" in alert and alert["expires"] <= timestamp(now):
        alert = alert.get("then")
    if not alert or "status" in alert or "msgType" in alert:
        return None
    return card | {"alert": {key: value for key, value in alert.items() if key != "then"}}


def _from_block(fields: Mapping[str, str]) -> Alert:
    event, severity, urgency, certainty, status, kind = (
        line(fields.get(name), _MAX_FIELD)
        for name in ("event", "severity", "urgency", "certainty", "status", "msgtype")
    )
    area, expires = line(fields.get("areadesc"), _MAX_AREA), parse_date(fields.get("expires"))
    status = None if (status or "").lower() == "actual" else status
    kind = kind if (kind or "").lower() == "cancel" else None
    return Alert(event, severity, urgency, certainty, area, expires, status, kind)
