"""Due times. One beyond the longest legal wait was set by a clock that was ahead, and counts as due."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, or_
from sqlalchemy.orm import InstrumentedAttribute

_SLACK = timedelta(hours=1)  # for clocks that differ a little


def has_come(
    column: InstrumentedAttribute[datetime] | InstrumentedAttribute[datetime | None],
    now: datetime,
    longest: timedelta,
) -> ColumnElement[bool]:
    return or_(column <= now, column > now + longest + _SLACK)


def is_past(moment: datetime, now: datetime, longest: timedelta) -> bool:
    return not now < moment <= now + longest + _SLACK
