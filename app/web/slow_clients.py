"""Cutting off clients that keep a thread waiting while they send a request or read a response.

Each wait has a deadline, and a shorter one when too many clients are slow. A socket's own timeout would not
do, since it starts afresh with each byte. Shutting the socket down ends any wait at once.

gunicorn's master process imports this module for `Worker`, so it must import nothing else of the hub.
"""

import errno
import math
import select
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gunicorn.workers.gthread import ThreadWorker

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer
    from flask import Request

MAX_SLOW_CLIENTS = 16  # for senders and for readers, each
HEADER_SECONDS = 10
SEND_SECONDS = 10  # how far a reader may fall behind the slowest rate
MIN_BYTES_PER_SECOND = 16 * 1024

_SLOW_AFTER_SECONDS, _TICK_SECONDS = 1.0, 0.2
_FIRST_PIECE, _LARGEST_PIECE = 1024, 16 * 1024  # a read blocks until it is full
_RETRY_MILLISECONDS = 500  # poll reports room only once there is plenty
_LINGER_SECONDS, _LINGER_BYTES = 2, 1 << 24


@dataclass(slots=True)
class Progress:
    """How much of a body has been transferred, and when."""

    since: float
    size: int = 0
    moved_at: float = -math.inf

    def advance(self, size: int) -> None:
        self.size, self.moved_at = self.size + size, time.monotonic()

    def priority(self, now: float) -> tuple[bool, int, float]:
        """A sort key, lowest cut off first: idle clients, then stalled ones, then the slowest."""
        return now - self.moved_at < _SLOW_AFTER_SECONDS, self.size, self.since


class Watchdog:
    """Cuts off overdue sockets, from a thread that runs only while some are watched."""

    def __init__(self, cut_off: Callable[[socket.socket], None]) -> None:
        self._cut_off = cut_off
        self._watched: dict[socket.socket, tuple[Progress, float]] = {}  # with the deadline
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
        """Stop watching a socket. Returns False if it was cut off meanwhile."""
        with self._lock:
            return self._watched.pop(client, None) is not None

    def _run(self) -> None:
        running = True
        while running:
            time.sleep(_TICK_SECONDS)
            with self._lock:
                self._cut_off_overdue(time.monotonic())
                running = self._running = bool(self._watched)

    def _cut_off_overdue(self, now: float) -> None:
        ranked = sorted(self._watched.items(), key=lambda each: each[1][0].priority(now), reverse=True)
        for rank, (client, (progress, deadline)) in enumerate(ranked):
            if now >= deadline or (rank >= MAX_SLOW_CLIENTS and now - progress.since >= _SLOW_AFTER_SECONDS):
                del self._watched[client]
                self._cut_off(client)


def _stop_reading(client: socket.socket) -> None:
    """Shut down the read side only, so that a response can still be sent."""
    with suppress(OSError):
        socket.socket.shutdown(client, socket.SHUT_RD)  # a TLS socket's own method would drop its session


def _drop(client: socket.socket) -> None:
    with suppress(OSError):
        # Discard unsent data, or the kernel would keep megabytes of it after the close.
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.shutdown(socket.SHUT_RDWR)


# Ranked separately, since the kernel's buffer makes any reader look further along than any upload.
_senders, _readers = Watchdog(_stop_reading), Watchdog(_drop)


def read_in_time(request: "Request", limit: int, seconds: float, write: Callable[[bytes], None]) -> None:
    """Pass a request's body to `write`, within `seconds`. `limit` caps a body that states no length.

    Raises TimeoutError, or EOFError if the body breaks off.
    """
    environ, size = request.environ, request.content_length or limit
    client = environ.get("gunicorn.socket") or environ.get("werkzeug.socket")
    progress, ended = Progress(time.monotonic()), False
    if client:
        _senders.watch(client, seconds, progress)
    try:
        with suppress(OSError):  # its chunks are malformed, or broke off
            while wanted := min(size - progress.size, _FIRST_PIECE + progress.size, _LARGEST_PIECE):
                if not (piece := environ["wsgi.input"].read(wanted)):
                    break
                progress.advance(len(piece))
                write(piece)
            ended = True
    finally:
        in_time = not client or _senders.release(client)
    if not ended or (request.content_length and progress.size < size):
        raise EOFError if in_time else TimeoutError


class Client(socket.socket):
    """A socket with a deadline for reading responses. Time that the hub itself takes does not count."""

    def __init__(self, accepted: socket.socket) -> None:
        super().__init__(accepted.family, accepted.type, accepted.proto, accepted.detach())
        self._timeout = float(SEND_SECONDS)
        self._waited = 0.0
        self._progress = Progress(time.monotonic())
        self._expects_headers, self._headers = False, b""
        super().setblocking(True)

    def setblocking(self, flag: bool, /) -> None:
        """Ignored. gunicorn toggles this twice per request, but only polls the socket while non-blocking."""

    @contextmanager
    def one_response(self) -> Iterator[None]:
        """Buffer the first write, the headers, until the second. This saves a system call and a packet."""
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
                self._timeout = min(self._timeout + sent / MIN_BYTES_PER_SECOND, SEND_SECONDS)

    def _send_headers(self) -> None:
        if self._headers:
            self.sendall(b"")

    def _wait_for_room(self) -> None:
        began, poll = time.monotonic(), select.poll()
        poll.register(self, select.POLLOUT)
        self._progress.since = began - self._waited
        _readers.watch(self, self._timeout, self._progress)
        poll.poll(_RETRY_MILLISECONDS)
        if not _readers.release(self):
            raise BrokenPipeError(errno.EPIPE, "The client was too slow to read its answer")
        waited = time.monotonic() - began
        self._waited, self._timeout = self._waited + waited, self._timeout - waited


class Worker(ThreadWorker):  # type: ignore[misc]
    """gunicorn's threaded worker, which by itself would wait for a stalled client for ever."""

    def handle(self, conn: Any) -> object:
        """Watch the client while it sends the headers, and later any of the body that the app left unread."""
        if self.cfg.is_ssl:  # gunicorn then replaces the socket midway; TLS is meant to be the proxy's job
            return super().handle(conn)
        if not isinstance(conn.sock, Client):
            conn.sock = Client(conn.sock)
        client = conn.sock
        _senders.watch(client, HEADER_SECONDS)
        try:
            keep_open = super().handle(conn)
        finally:
            _senders.release(client)
        if not keep_open:
            _linger(client)
        return keep_open

    def handle_request(self, req: Any, conn: Any) -> bool:
        if self.cfg.is_ssl:
            return bool(super().handle_request(req, conn))
        _senders.release(conn.sock)
        try:
            with conn.sock.one_response():
                return bool(super().handle_request(req, conn))
        finally:
            _senders.watch(conn.sock, HEADER_SECONDS)


def _linger(client: socket.socket) -> None:
    """Wait for the client to close (RFC 9112, section 9.6), as gunicorn would on its main thread."""
    _senders.watch(client, _LINGER_SECONDS)
    with suppress(OSError):
        client.shutdown(socket.SHUT_WR)
        left = _LINGER_BYTES
        while left > 0 and (data := client.recv(65536)):
            left -= len(data)
    _senders.release(client)
    _stop_reading(client)
