"""The day's chores, done by whichever process comes to them first: a backup, then the tidying."""

import logging
import threading
from datetime import datetime, timedelta

from app.errors import HubError
from app.hub import Hub
from app.models.state import hub_state
from app.upkeep.backups import keep_daily_backup, remove_old_copies
from app.upkeep.leftovers import remove_leftovers
from app.upkeep.retention import enforce_retention

EVERY = timedelta(hours=23, minutes=30)  # short of a day, so that a daily cron job never just misses it
RETRY_AFTER = timedelta(hours=1)

log = logging.getLogger(__name__)


def tidy_if_due(hub: Hub, stop: threading.Event) -> None:
    if not _claim(hub):
        return
    remove_old_copies(hub)
    remove_leftovers(hub)
    hub.leases.remove_leftover_files()
    backed_up = _back_up(hub)
    if removed := enforce_retention(hub, stop):
        log.info("Removed expired rows: %s", ", ".join(f"{n:,} of {table}" for table, n in removed.items()))
    if backed_up and not stop.is_set():
        with hub.db.write() as session:
            hub_state(session).tidied_at = hub.now()


def _claim(hub: Hub) -> bool:
    """The claim lasts only an hour, so chores that fail or are killed are taken up again."""
    with hub.db.read() as session:
        if not _is_due(hub_state(session).tidied_at, hub.now()):
            return False
    with hub.db.write() as session:
        state = hub_state(session)
        if claimed := _is_due(state.tidied_at, hub.now()):
            state.tidied_at = hub.now() - EVERY + RETRY_AFTER
        return claimed


def _is_due(last: datetime | None, now: datetime) -> bool:
    return last is None or abs(now - last) >= EVERY  # a time far ahead was a wrong clock's


def _back_up(hub: Hub) -> bool:
    """A full disk needs the tidying all the more, so a failure here does not stop it."""
    try:
        keep_daily_backup(hub)
    except HubError as error:
        log.error("The daily backup failed, and is tried again in an hour. %s", error)
        return False
    return True
