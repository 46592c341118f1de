"""Cutting off clients that keep a thread waiting, by a deadline and by how many of them there are.

A socket's own timeout starts afresh with each byte. Shutting the socket down ends any wait at once.
"""

import math
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

CROWD = 16
_SECONDS_IN_A_CROWD = 1.0
_TICK_SECONDS = 0.2


@dataclass(slots=True)
class Progress:
    """How far a body has got."""

    since: float
    size: int = 0
    moved_at: float = -math.inf

    def advance(self, size: int) -> None:
        self.size, self.moved_at = self.size + size, time.monotonic()

    def merit(self, now: float) -> tuple[bool, int, float]:
        """With too many clients, idle ones are cut off first, then stalled ones, then the slowest."""
        return now - self.moved_at < _SECONDS_IN_A_CROWD, self.size, self.since


class Watchdog:
    def __init__(self, cut_off: Callable[[socket.socket], None]) -> None:
        self._cut_off = cut_off
        self._watched: dict[socket.socket, tuple[Progress, float]] = {}  # and until when
        self._lock = threading.Lock()
        self._running = False

    def watch(self, client: socket.socket, seconds: float, progress: Progress | None = None) -> None:
        now = time.monotonic()
        with self._lock:
            self._watched[client] = progress or Progress(now), now + seconds
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    def release(self, client: socket.socket) -> bool:
        """False if it was cut off meanwhile."""
        with self._lock:
            return self._watched.pop(client, None) is not None

    def _run(self) -> None:
        running = True
        while running:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                self._cut_off_the_late(time.monotonic())
                running = self._running = bool(self._watched)

    def _cut_off_the_late(self, now: float) -> None:
        ranked = sorted(self._watched.items(), key=lambda each: each[1][0].merit(now), reverse=True)
        for place, (client, (progress, until)) in enumerate(ranked):
            if now >= until or (place >= CROWD and now - progress.since >= _SECONDS_IN_A_CROWD):
                del self._watched[client]
                self._cut_off(client)


def stop_reading(client: socket.socket) -> None:
    """The socket can still send a response."""
    with suppress(OSError):
        socket.socket.shutdown(client, socket.SHUT_RD)  # a TLS socket's own method would drop its session


watchdog = Watchdog(stop_reading)
