"""Shares each host's two connections between the fetch pool and visitors' requests."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from app.fetch.connection import CONNECTIONS_PER_HOST, Dialler, HostAdapter
from app.fetch.errors import HostBusyError
from app.limits import ConcurrencyLimit

in_background = ContextVar("in_background", default=False)  # true on the fetch pool's workers

_BUSY = "the hub is busy with other reads of {key}; try again shortly"


class Hosts:
    """Visitors never hold both of a host's connections, and the next one that comes free is theirs."""

    def __init__(self, dialler: Dialler) -> None:
        limit = partial(ConcurrencyLimit, message=_BUSY, error=HostBusyError)
        # Each side queues at a limit of its own first, so no more than one read waits for a connection.
        self._visitors = limit(CONNECTIONS_PER_HOST - 1)
        self._workers = limit(CONNECTIONS_PER_HOST)
        self._connections = limit(CONNECTIONS_PER_HOST)
        self._dialler, self._lock = dialler, threading.Lock()
        self._adapters: dict[str, HostAdapter] = {}
        self._users = Counter[str]()

    @contextmanager
    def connection(self, host: str, timeout: float) -> Iterator[HostAdapter]:
        """`timeout` is a visitor's. Nobody is waiting for a worker, so it may wait much longer."""
        side, timeout = (self._workers, 12 * timeout) if in_background.get() else (self._visitors, timeout)
        deadline = time.monotonic() + timeout
        with (
            self.keep_alive(host) as adapter,
            side.slot(host, timeout=timeout),
            self._connections.slot(host, timeout=deadline - time.monotonic()),
        ):
            yield adapter

    @contextmanager
    def keep_alive(self, host: str) -> Iterator[HostAdapter]:
        """A host's connections close when its last user leaves."""
        with self._lock:
            if host not in self._adapters:
                self._adapters[host] = HostAdapter(host, self._dialler)
            self._users[host] += 1
        try:
            yield self._adapters[host]
        finally:
            with self._lock:
                self._users[host] -= 1
                if not self._users[host]:
                    del self._users[host]
                    self._adapters.pop(host).close()
