"""Application startup under gunicorn, for both `rssnetwork serve` and `gunicorn wsgi:app`."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from flask import Flask
from sqlalchemy.exc import DBAPIError, OperationalError

from app.accounts.users import NO_MODERATOR, has_moderator
from app.db.database import DatabaseBusyError, describe_failure
from app.directory.aggregate import aggregate_if_due
from app.errors import HubError
from app.factory import create_app
from app.interpreter import tune_interpreter
from app.logs import set_up_logging
from app.maintenance.backups import manage_disk_reserve
from app.maintenance.export_folder import clear_abandoned_exports
from app.settings import PREFIX, Settings, load_settings
from app.sharing.own_server import follow_settings, sync_dirty_profiles
from app.web.context import hub_of
from jobs.scheduler import start_in_worker

_FAILED_TO_LOAD = 4  # gunicorn stops on this status; on most others it starts the worker again, for ever

log = logging.getLogger(__name__)


def start_from_environment() -> Flask:
    with exit_on_failure():
        return start_site(load_settings())


@contextmanager
def exit_on_failure() -> Iterator[None]:
    """Set up logging. On a failure that the owner can fix, log one line instead of a traceback, and exit."""
    set_up_logging()
    try:
        yield
        return
    except DBAPIError as error:
        log.error("%s", describe_failure(error))
    except (HubError, OSError) as error:
        log.error("%s", error)
    sys.exit(_FAILED_TO_LOAD)


def start_site(settings: Settings) -> Flask:
    """Create the app and start its scheduler. Call inside `exit_on_failure`."""
    manage_disk_reserve(settings)
    app = create_app(settings)
    hub = hub_of(app)
    clear_abandoned_exports(settings)
    if settings.connect_to:
        patterns = ", ".join(route.pattern for route in settings.connect_to)
        log.warning("%sCONNECT_TO is set: %s skip the public-address check", PREFIX, patterns)
    if not settings.contact:
        log.warning("Set %sCONTACT, or people who lose a password have nobody to ask", PREFIX)
    with hub.db.read() as session:
        if not has_moderator(session):
            log.warning(NO_MODERATOR)
    try:
        follow_settings(hub)
        sync_dirty_profiles(hub, batches=5)  # the scheduler does the rest
        aggregate_if_due(hub)  # server health and ranking windows aged while the hub was down
    except DatabaseBusyError:
        pass  # the scheduler does it later
    except OperationalError as error:
        log.error("%s", describe_failure(error))  # with a full disk, pages can still be served
    hub.disconnect()  # no connection may cross a fork
    tune_interpreter()
    start_in_worker(app)
    return app
