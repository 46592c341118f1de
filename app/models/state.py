"""The hub's single row of global state, and its daily totals."""

from datetime import datetime
from typing import Any

from sqlalchemy import update
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.db.base import Base


class HubState(Base):
    __tablename__ = "hub_state"

    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    generation: Mapped[int]  # rises with every change that visitors can see; caches watch it
    ranked_generation: Mapped[int]  # the generation that the stored ranking was computed from
    published_at: Mapped[datetime | None]  # the last aggregation
    ticked_at: Mapped[datetime | None]  # the scheduler's heartbeat
    # The storage of all web feeds when last measured, and the part of it that cannot be trimmed.
    web_feed_bytes: Mapped[int] = mapped_column(default=0, server_default="0")
    subscription_bytes: Mapped[int] = mapped_column(default=0, server_default="0")
    spare_follows: Mapped[int | None]  # how many more subscriptions fit; None until first measured
    # Web feed storage at the upgrade that added its quota. Unless a quota is set, that much is allowed.
    web_feed_allowance: Mapped[int] = mapped_column(default=0, server_default="0")
    tidied_at: Mapped[datetime | None]  # the last daily cleanup
    outage_since: Mapped[datetime | None]
    rules_html: Mapped[str]
    rules_text: Mapped[str | None]  # as a moderator typed them
    # Both are for `restore`: a random id that a hub's backups share, and what earlier restores did.
    hub_id: Mapped[str | None]
    restore_history: Mapped[dict[str, Any] | None] = mapped_column(deferred=True)


class DailyTotals(Base):
    __tablename__ = "daily_totals"

    day: Mapped[datetime] = mapped_column(primary_key=True, autoincrement=False)  # its start, in UTC
    counted_at: Mapped[datetime]
    servers: Mapped[int]
    people: Mapped[int]
    shares: Mapped[int]


def hub_state(session: Session) -> HubState:
    return session.get_one(HubState, 1, populate_existing=True)


def mark_changed(session: Session) -> None:
    """Tell every process that its cached pages are out of date."""
    increment = update(HubState).values(generation=HubState.generation + 1)
    session.execute(increment, execution_options={"synchronize_session": False})
