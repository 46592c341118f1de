"""TLS connections for the fetcher.

They go only to checked addresses and honour one deadline for the whole fetch. Each host has two, shared
between the fetch pool and visitors' requests.
"""

import re
import socket
import ssl
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from http.client import HTTPResponse
from pathlib import Path
from typing import Any

import certifi
from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from urllib3 import HTTPSConnectionPool
from urllib3.connection import HTTPSConnection

from app.fetch.errors import AddressRefusedError, HostBusyError
from app.fetch.policy import is_public
from app.limits import ConcurrencyLimit
from app.settings import Route

CONNECTIONS_PER_HOST = 2
_TIMEOUT_TOLERANCE_SECONDS = 0.05
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")
_BUSY = "the hub is busy with other reads of {key}; try again shortly"

Resolver = Callable[[str], Sequence[str]]

in_background = ContextVar("in_background", default=False)  # true on the fetch pool's workers


@dataclass
class Attempt:
    """The state of one fetch. Sockets outlive fetches, so they look it up in `current_attempt`."""

    deadline: float
    is_new_connection: bool = False  # a connection was opened for the request, rather than reused

    def remaining(self) -> float:
        """Seconds until the deadline. Raises TimeoutError once it has passed."""
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds


current_attempt: ContextVar[Attempt] = ContextVar("current_attempt")


class _DeadlineSocket(ssl.SSLSocket):
    """Gives each operation only the time that is left, so that dripped bytes cannot outlast the deadline."""

    def read(self, *args: Any, **kwargs: Any) -> Any:
        self._limit_timeout(current_attempt.get().remaining())
        return super().read(*args, **kwargs)

    def send(self, *args: Any, **kwargs: Any) -> int:
        self._limit_timeout(current_attempt.get().remaining())
        return super().send(*args, **kwargs)

    def settimeout(self, value: float | None) -> None:
        if value is not None:  # urllib3 has no timeout of its own here, and would clear ours
            super().settimeout(value)

    def _limit_timeout(self, seconds: float) -> None:
        # Setting a timeout is a system call that releases the GIL, so small differences are ignored.
        timeout = self.gettimeout()
        if not timeout or abs(timeout - seconds) > _TIMEOUT_TOLERANCE_SECONDS:
            self.settimeout(seconds)


def resolve_with_dns(host: str) -> list[str]:
    records = socket.getaddrinfo(host, 443, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(record[4][0]) for record in records))


class Connector:
    """Opens TLS sockets, to the host's CONNECT_TO route or else to a checked public address."""

    def __init__(self, routes: Sequence[Route], ca_bundle: Path | None, resolve: Resolver) -> None:
        self._routes, self._resolve = routes, resolve
        self.tls = ssl.create_default_context(cafile=ca_bundle or certifi.where())
        self.tls.sslsocket_class = _DeadlineSocket
        self.tls.set_alpn_protocols(["http/1.1"])

    def connect(self, host: str) -> ssl.SSLSocket:
        attempt = current_attempt.get()
        attempt.is_new_connection = True
        with self._open_socket(self._endpoints(host, attempt), attempt) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.settimeout(attempt.remaining())  # bounds the whole handshake
            return self.tls.wrap_socket(plain, server_hostname=host)

    def _endpoints(self, host: str, attempt: Attempt) -> list[tuple[str, int]]:
        for route in self._routes:
            if fnmatchcase(host, route.pattern):
                return [(route.ip, route.port)]
        addresses = self._resolve_with_timeout(host, attempt.remaining())
        if not all(map(is_public, addresses)):
            raise AddressRefusedError(f"{host} resolves to an address that is not public")
        return [(address, 443) for address in addresses]

    def _resolve_with_timeout(self, host: str, timeout: float) -> Sequence[str]:
        """Resolve a host on a thread that can be abandoned, since getaddrinfo takes no timeout."""
        result: Future[Sequence[str]] = Future()

        def run() -> None:
            try:
                result.set_result(self._resolve(host))
            except Exception as error:
                result.set_exception(error)

        threading.Thread(target=run, name="dns", daemon=True).start()
        return result.result(timeout)

    @staticmethod
    def _open_socket(endpoints: list[tuple[str, int]], attempt: Attempt) -> socket.socket:
        # Alternate address families, so that broken IPv6 costs one short wait (RFC 8305, section 4).
        first = [endpoint for endpoint in endpoints if (":" in endpoint[0]) == (":" in endpoints[0][0])]
        other = [endpoint for endpoint in endpoints if endpoint not in first]
        *earlier, last = first[:1] + other[:1] + first[1:2] + other[1:2]
        for endpoint in earlier:
            try:
                return socket.create_connection(endpoint, attempt.remaining() / 4)
            except OSError:
                continue
        return socket.create_connection(last, attempt.remaining())


class _Response(HTTPResponse):
    """Skips every interim response, such as 103 Early Hints (RFC 9110, section 15.2).

    http.client skips only 100. It would take any other as final, and leave the real response to the next
    request. There is no public hook for this, so a test of Early Hints guards the private one.
    """

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status < 200 else status, reason


class _Connection(HTTPSConnection):
    response_class = _Response

    def __init__(self, *args: Any, connector: Connector, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._connector = connector

    def connect(self) -> None:
        self.sock = self._connector.connect(self.host.strip("[]"))
        self.is_verified = True


class _Pool(HTTPSConnectionPool):
    ConnectionCls = _Connection


class HostAdapter(HTTPAdapter):
    """Sends every request to one host, whatever requests and urllib3 would make of its URL."""

    def __init__(self, host: str, connector: Connector) -> None:
        super().__init__()
        self._pool = _Pool(host, 443, maxsize=CONNECTIONS_PER_HOST, connector=connector)

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> HTTPSConnectionPool:
        return self._pool

    def request_url(self, request: PreparedRequest, proxies: object) -> str:
        """Escape stray "%" signs, or urllib3 would re-escape every real escape (RFC 3986, section 2.4)."""
        return "/" + _STRAY_PERCENT.sub("%25", str(request.url).split("/", 3)[3])

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """Does nothing: the connector's TLS context verifies certificates."""

    def build_response(self, req: PreparedRequest, resp: Any) -> Response:
        """Skip cookie parsing and encoding detection, neither of which the hub uses."""
        response = Response()
        response.status_code, response.headers, response.raw = resp.status, resp.headers, resp
        return response

    def close(self) -> None:
        self._pool.close()


class HostConnections:
    """Per-host connection limits. Visitors never hold both connections, but get the next free one."""

    def __init__(self, connector: Connector) -> None:
        limit = partial(ConcurrencyLimit, message=_BUSY, error=HostBusyError)
        # Visitors and workers first queue at their own limits, so at most one fetch waits for a connection.
        self._visitors = limit(CONNECTIONS_PER_HOST - 1)
        self._workers = limit(CONNECTIONS_PER_HOST)
        self._connections = limit(CONNECTIONS_PER_HOST)
        self._connector, self._lock = connector, threading.Lock()
        self._adapters: dict[str, HostAdapter] = {}
        self._users = Counter[str]()

    @contextmanager
    def connection(self, host: str, timeout: float) -> Iterator[HostAdapter]:
        """Wait for a connection: up to `timeout` for a visitor, and much longer for a background worker."""
        queue, timeout = (self._workers, 12 * timeout) if in_background.get() else (self._visitors, timeout)
        deadline = time.monotonic() + timeout
        with (
            self.keep_alive(host) as adapter,
            queue.slot(host, timeout=timeout),
            self._connections.slot(host, timeout=deadline - time.monotonic()),
        ):
            yield adapter

    @contextmanager
    def keep_alive(self, host: str) -> Iterator[HostAdapter]:
        """Keep a host's connections open. They close when their last user leaves."""
        with self._lock:
            if host not in self._adapters:
                self._adapters[host] = HostAdapter(host, self._connector)
            self._users[host] += 1
        try:
            yield self._adapters[host]
        finally:
            with self._lock:
                self._users[host] -= 1
                if not self._users[host]:
                    del self._users[host]
                    self._adapters.pop(host).close()
