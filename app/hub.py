"""The `Hub` object, which gives every part of the app the settings, database, fetcher and clock."""

from collections.abc import Callable
from datetime import UTC, datetime

from sqlalchemy import Engine

from app.db.database import Database, UsageLock, make_engine
from app.db.schema import migrate
from app.errors import HubError
from app.fetch.fetcher import Fetcher
from app.models.leases import Leases
from app.settings import PREFIX, Settings

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


def make_data_dir(settings: Settings) -> None:
    try:
        settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise HubError(f"{PREFIX}DATA_DIR: cannot use {settings.data_dir}: {error.strerror}") from error


class Hub:
    def __init__(
        self,
        settings: Settings,
        clock: Clock = system_clock,
        engine: Engine | None = None,
        exclusive: bool = False,
    ) -> None:
        """Open the database, creating or migrating it as needed.

        With `exclusive`, no other process may use the SQLite file until `close`.
        """
        make_data_dir(settings)
        self.settings = settings
        self.db = Database(engine or make_engine(settings.database))
        self._usage_lock = UsageLock(self.db.file, exclusive) if self.db.is_sqlite else None
        self.leases = Leases(self.db)
        self.fetcher = Fetcher(settings, before_waiting=self.db.end_snapshot)
        self._clock = clock
        migrate(self.db)
        self.opened_at = self.now()

    def now(self) -> datetime:
        """The current time, truncated to the database's millisecond precision."""
        moment = self._clock()
        return moment.replace(microsecond=moment.microsecond // 1000 * 1000)

    def disconnect(self) -> None:
        """Release every connection and lease. They are reopened on demand."""
        self.leases.close()
        self.db.close()

    def close(self) -> None:
        self.disconnect()
        if self._usage_lock:
            self._usage_lock.close()
