"""A client's socket that waits only so long for its answers to be read."""

import errno
import select
import socket
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from app.web.watchdog import Progress, Watchdog

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

SEND_SECONDS = 10  # how far a client may fall behind the slowest rate
SLOWEST_BYTES_A_SECOND = 16 * 1024

_RETRY_MILLISECONDS = 500  # poll reports room only once there is plenty


def _drop(client: socket.socket) -> None:
    with suppress(OSError):
        # Or the kernel would keep megabytes for it after it is closed.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.shutdown(socket.SHUT_RDWR)


# A crowd of its own, since the kernel's buffer makes any reader look further along than any upload.
_watchdog = Watchdog(_drop)


class Client(socket.socket):
    """Only time spent waiting for room counts, so nobody is cut off for the hub's own slowness."""

    def __init__(self, accepted: socket.socket) -> None:
        super().__init__(accepted.family, accepted.type, accepted.proto, accepted.detach())
        self._patience = float(SEND_SECONDS)
        self._waited = 0.0
        self._progress = Progress(time.monotonic())
        self._expects_headers, self._headers = False, b""
        super().setblocking(True)

    def setblocking(self, flag: bool, /) -> None:
        """Ignored. gunicorn switches twice a request, but only polls the socket while it would not block."""

    @contextmanager
    def one_response(self) -> Iterator[None]:
        """Its first write, the headers, waits for the second, which saves a system call and a packet."""
        self._expects_headers = True
        try:
            yield
            self._send_headers()
        finally:
            self._expects_headers, self._headers = False, b""

    def sendfile(self, *args: Any, **kwargs: Any) -> int:
        self._send_headers()
        return super().sendfile(*args, **kwargs)

    def sendall(self, data: "ReadableBuffer", flags: int = 0, /) -> None:
        if self._expects_headers:
            self._expects_headers, self._headers = False, bytes(data)
            return
        left, self._headers = memoryview(self._headers + data if self._headers else data), b""
        while left:
            try:
                sent = self.send(left, flags | socket.MSG_DONTWAIT)
            except BlockingIOError:
                self._wait_for_room()
            else:
                left = left[sent:]
                self._progress.advance(sent)
                self._patience = min(self._patience + sent / SLOWEST_BYTES_A_SECOND, SEND_SECONDS)

    def _send_headers(self) -> None:
        if self._headers:
            self.sendall(b"")

    def _wait_for_room(self) -> None:
        began, poll = time.monotonic(), select.poll()
        poll.register(self, select.POLLOUT)
        self._progress.since = began - self._waited
        _watchdog.watch(self, self._patience, self._progress)
        poll.poll(_RETRY_MILLISECONDS)
        if not _watchdog.release(self):
            raise BrokenPipeError(errno.EPIPE, "The client was too slow to read its answer")
        waited = time.monotonic() - began
        self._waited, self._patience = self._waited + waited, self._patience - waited
