"""gunicorn's threaded worker, which by itself would wait for a stalled client for ever."""

import socket
from contextlib import suppress
from typing import Any

from gunicorn.workers.gthread import ThreadWorker

from app.web.watchdog import stop_reading, watchdog
from jobs.sending import Client

HEADER_SECONDS = 10

_LINGER_SECONDS, _LINGER_BYTES = 2, 1 << 24


class Worker(ThreadWorker):  # type: ignore[misc]
    def handle(self, conn: Any) -> object:
        """The watch covers the headers, and afterwards whatever of the body the app left unread."""
        if self.cfg.is_ssl:  # gunicorn then replaces the socket midway; TLS is meant to be the proxy's job
            return super().handle(conn)
        if not isinstance(conn.sock, Client):
            conn.sock = Client(conn.sock)
        client = conn.sock
        watchdog.watch(client, HEADER_SECONDS)
        try:
            keep_open = super().handle(conn)
        finally:
            watchdog.release(client)
        if not keep_open:
            _linger(client)
        return keep_open

    def handle_request(self, req: Any, conn: Any) -> bool:
        if self.cfg.is_ssl:
            return bool(super().handle_request(req, conn))
        watchdog.release(conn.sock)
        try:
            with conn.sock.one_response():
                return bool(super().handle_request(req, conn))
        finally:
            watchdog.watch(conn.sock, HEADER_SECONDS)


def _linger(client: socket.socket) -> None:
    """Wait for the client to close (RFC 9112, section 9.6), as gunicorn would on its main thread."""
    watchdog.watch(client, _LINGER_SECONDS)
    with suppress(OSError):
        client.shutdown(socket.SHUT_WR)
        left = _LINGER_BYTES
        while left > 0 and (data := client.recv(65536)):
            left -= len(data)
    watchdog.release(client)
    stop_reading(client)
