"""Keeping what a stranger sends on disk while it arrives, so that a slow one holds nothing scarce."""

import threading
from contextlib import suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile

from app.errors import BusyError


class Room:
    """The disk that one kind of spool may take, in the whole process."""

    def __init__(self, size: int, what: str) -> None:
        self.free, self.what, self._lock = size, what, threading.Lock()

    def take(self, size: int) -> None:
        with self._lock:
            if size > self.free:
                raise BusyError(f"The hub is busy with other {self.what}. Try again shortly.")
            self.free -= size

    def give_back(self, size: int) -> None:
        with self._lock:
            self.free += size


class Spool:
    """In memory up to `small` bytes, and then in a file with no name, which a crash cannot leave behind.

    The folder is the hub's own, since /tmp is often memory.
    """

    def __init__(self, room: Room, folder: Path, small: int) -> None:
        self.file = SpooledTemporaryFile(small, dir=str(folder))  # noqa: SIM115
        self._room, self._small, self._taken = room, small, 0

    @property
    def is_large(self) -> bool:
        return self._taken > 0

    def write(self, piece: bytes) -> None:
        size = self.file.tell() + len(piece)
        if size > self._small:
            self._room.take(size - self._taken)
            self._taken = size
        try:
            self.file.write(piece)
            self.file.flush()
        except OSError as error:  # which callers would take for the network's
            raise BusyError(f"The hub has no disk space for {self._room.what}. Try again later.") from error

    def close(self) -> None:
        with suppress(OSError):  # it flushes again what a full disk refused
            self.file.close()
        self._room.give_back(self._taken)
        self._taken = 0
