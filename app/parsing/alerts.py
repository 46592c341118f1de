"""An alert's terms, from the fields of the Common Alerting Protocol, and when it is in force."""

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
    """From its `info` blocks, most severe first. Each is followed by the next that outlasts it."""
    alerts = [_of_block(blocks[0])]
    for alert in map(_of_block, blocks[1:]):
        last = alerts[-1]
        if last.expires and (alert.expires is None or alert.expires > last.expires):
            last.then = alert
            alerts.append(alert)
    return alerts[0] if alerts[0] != Alert() else None


def is_real(alert: Alert) -> bool:
    """As against a test, an exercise or a cancellation."""
    return alert.status is None and alert.msg_type is None


def last_expiry(alert: Alert) -> datetime | None:
    return last_expiry(alert.then) if alert.then else alert.expires


def in_force(card: JsonObject, now: datetime) -> JsonObject | None:
    """A stored card with the terms that hold now; None for an alert that is over, or never was one."""
    if (alert := card.get("alert")) is None:
        return card
    while alert and "expires" in alert and alert["expires"] <= timestamp(now):
        alert = alert.get("then")
    if not alert or "status" in alert or "msgType" in alert:
        return None
    return card | {"alert": {key: value for key, value in alert.items() if key != "then"}}


def _of_block(fields: Mapping[str, str]) -> Alert:
    event, severity, urgency, certainty, status, kind = (
        line(fields.get(name), _MAX_FIELD)
        for name in ("event", "severity", "urgency", "certainty", "status", "msgtype")
    )
    area, expires = line(fields.get("areadesc"), _MAX_AREA), parse_date(fields.get("expires"))
    status = None if (status or "").lower() == "actual" else status
    kind = kind if (kind or "").lower() == "cancel" else None
    return Alert(event, severity, urgency, certainty, area, expires, status, kind)
