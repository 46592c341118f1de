"""Values that are kept in memory for a moment, up to a size."""

import threading
import time
from collections import OrderedDict
from typing import Generic, TypeVar

_OVERHEAD_BYTES = 1024

T = TypeVar("T")


class ExpiringStore(Generic[T]):
    """When it is full, the oldest go."""

    def __init__(self, seconds: float, capacity: int) -> None:
        self._seconds, self._capacity, self.size = seconds, capacity, 0
        self._entries: OrderedDict[str, tuple[T, int, float]] = OrderedDict()
        self._lock = threading.Lock()

    def put(self, key: str, value: T, size: int) -> None:
        with self._lock:
            self._remove(key)
            self._entries[key] = value, size + _OVERHEAD_BYTES, time.monotonic() + self._seconds
            self.size += size + _OVERHEAD_BYTES
            self._trim()

    def get(self, key: str) -> T | None:
        with self._lock:
            self._trim()
            return self._entries[key][0] if key in self._entries else None

    def discard(self, key: str) -> None:
        with self._lock:
            self._remove(key)

    def _trim(self) -> None:
        while self._entries:
            key, (_, _, expires) = next(iter(self._entries.items()))
            if self.size <= self._capacity and time.monotonic() < expires:
                return
            self._remove(key)

    def _remove(self, key: str) -> None:
        if entry := self._entries.pop(key, None):
            self.size -= entry[1]
