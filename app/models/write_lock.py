"""Taking turns at writing, among threads and among processes."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from app.limits import ConcurrencyLimit
from app.models.failures import DatabaseBusyError

_MAX_WAITING = 16
_POLL_SECONDS = 0.004
_LONGEST_STREAK_SECONDS = 0.3


class WriteLock:
    """`folder` is SQLite's. PostgreSQL queues processes by itself."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._threads = ConcurrencyLimit(1, max_waiting=_MAX_WAITING, error=lambda _: DatabaseBusyError())
        self._streak_began = self._released_at = 0.0

    @contextmanager
    def held(self, timeout: float) -> Iterator[float]:
        """Yields the seconds left of the timeout. Raises DatabaseBusyError once it runs out."""
        deadline = time.monotonic() + timeout
        with self._threads.slot(timeout=timeout):
            try:
                with self._among_processes(self._folder, deadline) if self._folder else nullcontext():
                    yield max(deadline - time.monotonic(), 0)
            finally:
                self._released_at = time.monotonic()

    @contextmanager
    def _among_processes(self, folder: Path, deadline: float) -> Iterator[None]:
        """SQLite's own lock ends before the checkpoint that follows a commit, and this one does not.

        Before 3.51.3, a commit during another connection's checkpoint can lose pages (the WAL-reset bug).
        """
        self._leave_a_gap()
        handle = os.open(folder, os.O_RDONLY)  # a lock file could not be made on a full disk
        try:
            while not _try_lock(handle):
                if time.monotonic() >= deadline:
                    raise DatabaseBusyError
                time.sleep(_POLL_SECONDS)
            yield
        finally:
            os.close(handle)

    def _leave_a_gap(self) -> None:
        """Other processes poll, and would never get in between this one's writes."""
        now = time.monotonic()
        if now - self._released_at > 2 * _POLL_SECONDS:
            self._streak_began = now
        elif now - self._streak_began > _LONGEST_STREAK_SECONDS:
            time.sleep(2 * _POLL_SECONDS)
            self._streak_began = time.monotonic()


def _try_lock(handle: int) -> bool:
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
