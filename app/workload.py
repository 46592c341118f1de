"""Bounds on work whose memory or disk a stranger chooses. They hold for the whole process."""

from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile

from app.errors import BusyError
from app.limits import ConcurrencyLimit

_SMALL_BYTES, _MEGABYTE = 64 * 1024, 1024 * 1024
_BUSY = "The hub is busy with other {}. Try again shortly."

LARGE_ROSTERS = ConcurrencyLimit(1, _BUSY.format("large lists of people"), timeout=15)
LARGE_UPLOADS = ConcurrencyLimit(2, _BUSY.format("large uploads"), timeout=3)
LONG_LISTS = ConcurrencyLimit(4, _BUSY.format("long lists of feeds"), timeout=3)
_PARSING = ConcurrencyLimit(1, _BUSY.format("large feeds"), timeout=15)

# A slot is a megabyte of a `Spool`. The stalled uploads that the hub tolerates are too few to take them all.
ROSTER_DISK = ConcurrencyLimit(256, _BUSY.format("large lists of people"), timeout=0)
UPLOAD_DISK = ConcurrencyLimit(256, _BUSY.format("large uploads"), timeout=0)


def parsing(size: int) -> AbstractContextManager[None]:
    """For requests, which parse on their own threads. A document unpacks to many times its size."""
    return _PARSING.slot() if size > _SMALL_BYTES else nullcontext()


class Spool:
    """Holds what a stranger sends while it arrives, so that a slow sender holds nothing scarce.

    It is in memory up to `small` bytes, and then in a file with no name, which a crash cannot leave behind.
    The folder is the hub's own, since /tmp is often memory.
    """

    def __init__(self, disk: ConcurrencyLimit, folder: Path, small: int) -> None:
        self.file = SpooledTemporaryFile(small, dir=str(folder))  # noqa: SIM115
        self._disk, self._small = disk, small
        self._slots, self._reserved = ExitStack(), 0

    @property
    def is_large(self) -> bool:
        return self._reserved > 0

    def write(self, piece: bytes) -> None:
        while self.file.tell() + len(piece) > max(self._small, self._reserved):
            self._slots.enter_context(self._disk.slot())
            self._reserved += _MEGABYTE
        try:
            self.file.write(piece)
            self.file.flush()
        except OSError as error:  # which callers would take for the network's
            raise BusyError("The hub has no disk space for anything this large. Try again later.") from error

    def close(self) -> None:
        with self._slots, suppress(OSError):  # it flushes again what a full disk refused
            self.file.close()
