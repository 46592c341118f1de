"""Bounds on work whose memory a stranger chooses. They hold for the whole process."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from app.errors import BusyError
from app.spool import Room

_SMALL_BYTES = 64 * 1024


class Slots:
    def __init__(self, count: int, patience: float, what: str) -> None:
        self._free, self._patience, self._what = threading.BoundedSemaphore(count), patience, what

    def take(self, for_good: bool = False) -> None:
        """A job waits indefinitely; a request is refused after a timeout."""
        if not self._free.acquire(timeout=None if for_good else self._patience):
            raise BusyError(f"The hub is busy with other {self._what}. Try again shortly.")

    def give_back(self) -> None:
        self._free.release()

    @contextmanager
    def one(self) -> Iterator[None]:
        self.take()
        try:
            yield
        finally:
            self.give_back()


LARGE_ROSTERS = Slots(1, 15, "large lists of people")
LARGE_UPLOADS = Slots(2, 3, "large uploads")
LONG_LISTS = Slots(4, 3, "long lists of feeds")
_PARSING = Slots(1, 15, "large feeds")

# A slot is taken only once all has arrived. A crowd of stalled uploads is too small to fill their room.
ARRIVING_ROSTERS = Room(256 * 1024 * 1024, "large lists of people")
ARRIVING_UPLOADS = Room(256 * 1024 * 1024, "large uploads")


def parsing(size: int) -> AbstractContextManager[None]:
    """For requests, which parse on their own threads. A document unpacks to many times its size."""
    return _PARSING.one() if size > _SMALL_BYTES else nullcontext()
