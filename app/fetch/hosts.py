"""Shares each host's two connections among the threads that want them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from app.fetch.connection import CONNECTIONS_PER_HOST, Dialler, HostAdapter
from app.fetch.errors import HostBusyError


@dataclass(eq=False)
class _Ticket:
    for_crawl: bool
    admitted: bool = False


class Host:
    """First come, first served, except that only the crawl may hold both connections."""

    def __init__(self, name: str, dialler: Dialler) -> None:
        self.name = name
        self.adapter = HostAdapter(name, dialler)
        self.users = 0
        self._queue: list[_Ticket] = []
        self._changed = threading.Condition()

    @contextmanager
    def connection(self, for_crawl: bool, patience: float) -> Iterator[HostAdapter]:
        ticket = _Ticket(for_crawl)
        try:
            with self._changed:
                self._queue.append(ticket)
                self._admit()
                if not self._changed.wait_for(lambda: ticket.admitted, patience):
                    raise HostBusyError(f"the hub is busy with other reads of {self.name}; try again shortly")
            yield self.adapter
        finally:
            with self._changed:
                self._queue.remove(ticket)
                self._admit()

    def _admit(self) -> None:
        inside = [ticket for ticket in self._queue if ticket.admitted]
        for ticket in self._queue:
            if len(inside) == CONNECTIONS_PER_HOST:
                break
            if not ticket.admitted and (ticket.for_crawl or all(other.for_crawl for other in inside)):
                ticket.admitted = True
                inside.append(ticket)
                self._changed.notify_all()


class Hosts:
    """The hosts in use. A host's connections close when its last user leaves."""

    def __init__(self, dialler: Dialler) -> None:
        self._dialler = dialler
        self._in_use: dict[str, Host] = {}
        self._lock = threading.Lock()

    @contextmanager
    def use(self, name: str) -> Iterator[Host]:
        with self._lock:
            if name not in self._in_use:
                self._in_use[name] = Host(name, self._dialler)
            host = self._in_use[name]
            host.users += 1
        try:
            yield host
        finally:
            with self._lock:
                host.users -= 1
                if not host.users:
                    del self._in_use[name]
                    host.adapter.close()
