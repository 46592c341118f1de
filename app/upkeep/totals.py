"""Counting the network, for the console's chart."""

from datetime import timedelta

from sqlalchemy import func, select

from app.directory.browse.servers import network_totals
from app.hub import Hub
from app.models.directory import Share
from app.models.state import DailyTotals

RECOUNT_AFTER = timedelta(minutes=10)


def record_totals_if_due(hub: Hub) -> None:
    """Sooner when servers or people have come or gone, which is cheap to see."""
    with hub.db.read() as session:
        last = session.scalar(select(DailyTotals).order_by(DailyTotals.day.desc()).limit(1))
        same = last and (last.servers, last.people) == network_totals(session)
    if not (last and same and abs(hub.now() - last.counted_at) < RECOUNT_AFTER):
        record_totals(hub)


def record_totals(hub: Hub) -> None:
    """A day keeps its last count. Counting shares walks them all, so no page and no writer does it."""
    with hub.db.read() as session:
        servers, people = network_totals(session)
        shares = session.scalar(select(func.count()).select_from(Share)) or 0
    now = hub.now()
    day = now.replace(hour=0, minute=0, second=0, microsecond=0)
    with hub.db.write() as session:
        session.merge(DailyTotals(day=day, counted_at=now, servers=servers, people=people, shares=shares))
