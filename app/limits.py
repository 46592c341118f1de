"""The limit on how many threads may do one thing at a time."""

import math
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from app.errors import BusyError

SHORT_WAIT_SECONDS = 1.0


class ConcurrencyLimit:
    """`size` slots for each key, first come, first served. A key that is not in use takes no memory.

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
            self._leave(key, admitted)

    def users(self, key: Hashable = None) -> int:
        """How many hold one of the key's slots or wait for one."""
        return len(self._queues.get(key, ()))

    def _leave(self, key: Hashable, admitted: threading.Event) -> None:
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
