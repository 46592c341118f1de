"""Counting the network, for the console's chart."""

from sqlalchemy import func, select

from app.directory.browse.servers import network_totals
from app.hub import Hub
from app.models.directory import Share
from app.models.state import DailyTotals


def record_totals(hub: Hub) -> None:
    """A day keeps its last count. Counting shares walks them all, so no page and no writer does it."""
    with hub.db.read() as session:
        servers, people = network_totals(session)
        shares = session.scalar(select(func.count()).select_from(Share)) or 0
    now = hub.now()
    day = now.replace(hour=0, minute=0, second=0, microsecond=0)
    with hub.db.write() as session:
        session.merge(DailyTotals(day=day, counted_at=now, servers=servers, people=people, shares=shares))
