"""Builds alerts from Common Alerting Protocol (CAP) fields, and decides when one is in force."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import MAXYEAR, UTC, datetime, timedelta, timezone
from hashlib import sha256

from app.parsing.dates import parse_local_date
from app.parsing.model import ALERT_TIMES, MAX_HEADLINE, Alert, Card
from app.parsing.text import clip, line
from app.protocol.fields import JsonObject
from app.protocol.json_types import timestamp

_MAX_FIELD, _MAX_AREA = 100, 500
_SEVERITIES = ("minor", "moderate", "severe", "extreme")
_STORED_ONLY = ("then", "areaDigest")
_MINUTE = timedelta(minutes=1)
_SPACE_AFTER_COMMA = re.compile(r",\s++")


def severity_rank(severity: str | None) -> int:
    name = (severity or "").strip().lower()
    return _SEVERITIES.index(name) + 1 if name in _SEVERITIES else 0


def make_alert(blocks: Sequence[Mapping[str, str]]) -> Alert | None:
    """An alert from its `info` blocks, given most severe first. `then` chains to the next that ends later."""
    alerts = [_from_block({**blocks[0], **_whole_area(blocks)})]
    for alert in map(_from_block, blocks[1:]):
        last = alerts[-1]
        if last.expires and (alert.expires is None or alert.expires > last.expires):
            last.then = alert
            alerts.append(alert)
    return alerts[0] if alerts[0] != Alert() else None


def is_real(alert: Alert) -> bool:
    """Whether an alert is actual, and not a test, an exercise or a cancellation."""
    return alert.status is None and alert.msg_type is None


def labelled_title(card: Card) -> str:
    """A title that says so if its alert is not real. A share needs it, since it is shown regardless."""
    if not card.alert or is_real(card.alert):
        return card.title
    label = "Test, not a real alert" if card.alert.status else "Cancelled"
    return clip(f"[{label}] {card.title}", MAX_HEADLINE)


class Cancellations:
    """Collects a feed's alerts, and withdraws those that a Cancel names in its `references`."""

    def __init__(self) -> None:
        self._alerts: list[tuple[Card, Mapping[str, str]]] = []
        self._senders: dict[str, set[str | None]] = defaultdict(set)  # by the identifier that is cancelled

    def add(self, card: Card | None, fields: Mapping[str, str]) -> None:
        if card:
            self._alerts.append((card, fields))
        if _is_cancel(fields) and _is_actual(fields):  # an exercise cancels nothing real
            # Each is "sender,identifier,sent" (CAP 1.2, section 3.2.1), or just the identifier.
            for reference in _SPACE_AFTER_COMMA.sub(",", fields.get("references", "")).split():
                sender, *rest = reference.split(",")
                self._senders[rest[0] if rest else sender].add(sender if rest else None)

    def apply(self) -> None:
        for card, fields in self._alerts if self._senders else ():
            senders = (self._senders.get(name, ()) for name in _names(card, fields) if name)
            if any(
                each and ("sender" not in fields or None in each or fields["sender"] in each)
                for each in senders
            ):
                card.alert = card.alert or Alert()
                card.alert.msg_type, card.alert.then = "Cancel", None


def terms(alert: JsonObject) -> list[tuple[str, datetime]]:
    """The times to show of an alert in force, each with its preposition and on the alert's own clock."""
    offsets = alert.get("utcOffsets", {})
    expires, starts, ends = (
        datetime.fromisoformat(alert[name]).astimezone(timezone(offsets.get(name, 0) * _MINUTE))
        if name in alert
        else None
        for name in ALERT_TIMES
    )
    # The message's expiry is not the event's end, and says nothing of an event that begins after it.
    lapses = None if ends or (starts and expires and expires <= starts) else expires
    times = ("from", starts), ("until", ends), ("message valid until", lapses)
    return [(words, moment) for words, moment in times if moment]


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
    return card | {"alert": {key: value for key, value in alert.items() if key not in _STORED_ONLY}}


def in_utc(card: JsonObject) -> JsonObject:
    """A card as the API gives it, without its alert's own clock."""
    if "alert" not in card:
        return card
    return card | {"alert": {key: value for key, value in card["alert"].items() if key != "utcOffsets"}}


def _whole_area(blocks: Sequence[Mapping[str, str]]) -> dict[str, str]:
    """The area of every block that differs from the first in nothing else that is shown."""
    kinds = [[block.get(name) for name in ("language", "event", "severity", "expires")] for block in blocks]
    alike = [block for block, kind in zip(blocks, kinds, strict=True) if kind == kinds[0]]
    return {
        name: "; ".join(dict.fromkeys(block[name] for block in alike if name in block))
        for name in ("areadesc", "shapes")
    }


def _from_block(fields: Mapping[str, str]) -> Alert:
    event, severity, urgency, certainty = (
        line(fields.get(name), _MAX_FIELD) for name in ("event", "severity", "urgency", "certainty")
    )
    alert = Alert(event, severity, urgency, certainty, line(fields.get("areadesc"), _MAX_AREA))
    clipped_area = fields["areadesc"] if alert.area and alert.area.endswith("…") else ""
    if unseen := clipped_area + fields.get("shapes", ""):
        alert.area_digest = sha256(unseen.encode()).hexdigest()[:12]
    alert.status = None if _is_actual(fields) else line(fields["status"], _MAX_FIELD)
    alert.msg_type = "Cancel" if _is_cancel(fields) else None
    _add_times(alert, fields)
    return alert


def _add_times(alert: Alert, fields: Mapping[str, str]) -> None:
    written = {"starts": "onset", "ends": "ends", "expires": "expires", "sent": "sent"}
    times = {name: moment for name, key in written.items() if (moment := parse_local_date(fields.get(key)))}
    # Some services write one time in UTC and the others on the local clock.
    usual = next(filter(None, (moment.utcoffset() for moment in times.values())), None)
    offsets = {}
    for name in ALERT_TIMES:
        if moment := times.get(name):
            setattr(alert, name, moment.astimezone(UTC))
            if (offset := moment.utcoffset() or usual) and moment.year < MAXYEAR:
                offsets[name] = int(offset / _MINUTE)
    alert.utc_offsets = offsets or None


def _is_actual(fields: Mapping[str, str]) -> bool:
    return fields.get("status", "actual").lower() == "actual"


def _is_cancel(fields: Mapping[str, str]) -> bool:
    return any(fields.get(name, "").lower() == "cancel" for name in ("msgtype", "message_type"))


def _names(card: Card, fields: Mapping[str, str]) -> Iterator[str | None]:
    """What `references` may call an alert. The US weather service gives only an id that ends in it."""
    yield fields.get("identifier")
    yield card.id
    if "identifier" not in fields:
        yield re.split("[/=]", card.id)[-1].removesuffix(".cap")
