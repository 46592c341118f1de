"""Rate-limited wrappers for every fetch that a request can cause. Pages, REST and MCP all call these."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from werkzeug.exceptions import TooManyRequests

from app.db.database import DatabaseBusyError
from app.directory.registration.check import CheckResult, check_server
from app.directory.registration.nudge import NudgeResult, QueueFullError, nudge
from app.errors import BusyError
from app.feeds.addresses import feed_address, named_person
from app.feeds.previews import preview
from app.fetch.errors import HostBusyError
from app.protocol.fields import JsonObject
from app.protocol.urls import host_of
from app.timeline.follow import follow
from app.timeline.opml import Imported, import_opml
from app.timeline.subscriptions import Followed
from app.web.context import hub
from app.web.rate_limits import Limit, caller, hit, waiting_on


def limited_nudge(name: str, leaving: bool | None = None) -> NudgeResult:
    hit(Limit.NUDGES_BY_CALLER, caller())
    hit(Limit.NUDGES_BY_SERVER, name)
    with _registering(name):
        try:
            return nudge(hub(), name, leaving)
        except QueueFullError as error:
            raise TooManyRequests(str(error), retry_after=3600) from error


def limited_check(name: str, leaving: bool) -> CheckResult:
    hit(Limit.CHECKS_BY_CALLER, caller())
    hit(Limit.CHECKS_BY_SERVER, name)
    with _registering(name):
        return check_server(hub(), name, max_people=12, leaving=leaving)


def limited_preview(typed: str) -> JsonObject:
    hit(Limit.PREVIEWS, caller())
    with waiting_on("feeds", _host(typed)):
        return preview(hub(), typed)


def limited_follow(user_id: int, typed: str, title: str | None = None) -> Followed:
    hit(Limit.FOLLOWS, user_id)
    with nullcontext() if named_person(typed, hub().settings.base_url) else waiting_on("feeds", _host(typed)):
        return follow(hub(), user_id, typed, title)


def limited_import(user_id: int, source: bytes | str) -> Imported:
    hit(Limit.IMPORTS, user_id)
    return import_opml(hub(), user_id, source)


def _host(typed: str) -> str:
    return host_of(feed_address(typed, hub().settings.base_url))


@contextmanager
def _registering(name: str) -> Iterator[None]:
    """Hold a registration slot, and turn a busy hub or host into 429."""
    try:
        with waiting_on("registration", name):
            yield
    except DatabaseBusyError:
        raise
    except BusyError as error:
        raise TooManyRequests(str(error), retry_after=15) from error
    except HostBusyError as error:
        raise TooManyRequests(f"{name} was not read: {error}.", retry_after=15) from error
