"""Process-wide concurrency limits, which bound the memory and disk that untrusted input can use."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile

from app.errors import BusyError

SHORT_WAIT_SECONDS = 1.0

_SMALL_BYTES, _MEGABYTE = 64 * 1024, 1024 * 1024
_BUSY = "The hub is busy with other {}. Try again shortly."


class ConcurrencyLimit:
    """A first-come, first-served semaphore with `size` slots per key. An unused key takes no memory.

    A thread that gets no slot within `timeout` seconds raises `error(message)`, where `{key}` in the message
    stands for the key. Only `max_waiting` threads, over all keys, wait that long. Any more wait for
    SHORT_WAIT_SECONDS at most, so that one slow holder cannot tie up every thread.
    """

    def __init__(
        self,
        size: int,
        message: str = "The hub is too busy just now. Try again shortly.",
        *,
        timeout: float = math.inf,
        max_waiting: float = math.inf,
        error: Callable[[str], Exception] = BusyError,
    ) -> None:
        self.size, self.timeout, self.max_waiting = size, timeout, max_waiting
        self._message, self._error = message, error
        self._queues: dict[Hashable, list[threading.Event]] = {}  # the first `size` of each hold the slots
        self._waiting: set[threading.Event] = set()
        self._lock = threading.RLock()  # the garbage collector may free an abandoned slot on any thread

    @contextmanager
    def slot(self, key: Hashable = None, *, timeout: float | None = None) -> Iterator[None]:
        """Hold one of the key's slots. To keep it beyond a block, enter it on an `ExitStack`."""
        seconds = min(self.timeout if timeout is None else timeout, threading.TIMEOUT_MAX)
        admitted = threading.Event()
        try:
            with self._lock:
                queue = self._queues.setdefault(key, [])
                queue.append(admitted)
                if len(queue) <= self.size:
                    admitted.set()
                elif len(self._waiting) < self.max_waiting:
                    self._waiting.add(admitted)
                else:
                    seconds = min(seconds, SHORT_WAIT_SECONDS)
            if not admitted.wait(seconds):
                raise self._error(self._message.format(key=key))
            yield
        finally:
            self._release(key, admitted)

    def users(self, key: Hashable = None) -> int:
        """The number of threads that hold or are waiting for one of the key's slots."""
        return len(self._queues.get(key, ()))

    def _release(self, key: Hashable, admitted: threading.Event) -> None:
        with self._lock:
            queue = self._queues[key]
            queue.remove(admitted)
            self._waiting.discard(admitted)
            if not queue:
                del self._queues[key]
            elif len(queue) >= self.size > 0:
                successor = queue[self.size - 1]
                self._waiting.discard(successor)
                successor.set()


LARGE_ROSTERS = ConcurrencyLimit(1, _BUSY.format("large lists of people"), timeout=15)
LARGE_UPLOADS = ConcurrencyLimit(2, _BUSY.format("large uploads"), timeout=3)
LONG_LISTS = ConcurrencyLimit(4, _BUSY.format("long lists of feeds"), timeout=3)
_PARSING = ConcurrencyLimit(1, _BUSY.format("large feeds"), timeout=15)

# One slot per megabyte of a `Spool`. The hub allows too few stalled uploads for them to take every slot.
ROSTER_DISK = ConcurrencyLimit(256, _BUSY.format("large lists of people"), timeout=0)
UPLOAD_DISK = ConcurrencyLimit(256, _BUSY.format("large uploads"), timeout=0)


def parsing_slot(size: int) -> AbstractContextManager[None]:
    """Limit the parsing of large documents on request threads. A parse takes many times the input's size."""
    return _PARSING.slot() if size > _SMALL_BYTES else nullcontext()


class Spool:
    """Buffers untrusted input as it arrives, so that a slow sender holds no scarce resource.

    Up to `small` bytes stay in memory. More goes to an unnamed file, which a crash cannot leave behind. The
    file is in the hub's own folder, since /tmp is often in memory.
    """

    def __init__(self, disk: ConcurrencyLimit, folder: Path, small: int) -> None:
        self.file = SpooledTemporaryFile(small, dir=str(folder))  # noqa: SIM115
        self._disk, self._small = disk, small
        self._slots, self._reserved = ExitStack(), 0

    @property
    def is_large(self) -> bool:
        return self._reserved > 0

    def write(self, chunk: bytes) -> None:
        while self.file.tell() + len(chunk) > max(self._small, self._reserved):
            self._slots.enter_context(self._disk.slot())
            self._reserved += _MEGABYTE
        try:
            self.file.write(chunk)
            self.file.flush()
        except OSError as error:  # callers would mistake it for a network error
            raise BusyError("The hub has no disk space for anything this large. Try again later.") from error

    def close(self) -> None:
        with self._slots, suppress(OSError):  # closing retries a flush that failed on a full disk
            self.file.close()
