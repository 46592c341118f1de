"""Cutting off clients that keep a thread waiting for what they have yet to send.

A socket's own timeout starts afresh with each byte. Shutting down its reading side ends any wait at once,
and leaves it able to carry an answer.
"""

import socket
import threading
import time
from contextlib import suppress

CROWD = 16
_SECONDS_IN_A_CROWD = 1.0
_TICK_SECONDS = 0.2


class Watchdog:
    def __init__(self) -> None:
        self._watched: dict[socket.socket, tuple[float, float]] = {}  # since and until when; oldest first
        self._lock = threading.Lock()
        self._running = False

    def watch(self, client: socket.socket, seconds: float) -> None:
        now = time.monotonic()
        with self._lock:
            self._watched[client] = now, now + seconds
            if not self._running:
                self._running = True
                threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    def release(self, client: socket.socket) -> bool:
        """False if it was cut off meanwhile."""
        with self._lock:
            return self._watched.pop(client, None) is not None

    def _run(self) -> None:
        while self._running:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                self._cut_off_the_late(time.monotonic())
                self._running = bool(self._watched)

    def _cut_off_the_late(self, now: float) -> None:
        for client, (since, until) in list(self._watched.items()):
            if now >= until or (len(self._watched) > CROWD and now - since >= _SECONDS_IN_A_CROWD):
                del self._watched[client]
                stop_reading(client)


def stop_reading(client: socket.socket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(client, socket.SHUT_RD)  # a TLS socket's own method would drop its session


watchdog = Watchdog()
