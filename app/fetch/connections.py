"""TLS connections that go only to checked addresses, and that honour one deadline for a whole read.

Shares each host's two connections between the fetch pool and visitors' requests.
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

Resolver = Callable[[str], Sequence[str]]


@dataclass
class Attempt:
    """One read. Sockets outlive reads, so they look up the current one instead of holding it."""

    deadline: float
    dialled: bool = False

    def remaining(self) -> float:
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return seconds


current_attempt: ContextVar[Attempt] = ContextVar("current_attempt")


class _DeadlineSocket(ssl.SSLSocket):
    """A timeout is per operation, so dripped bytes would outlast it. Each one gets only what is left."""

    def read(self, *args: Any, **kwargs: Any) -> Any:
        self._allow(current_attempt.get().remaining())
        return super().read(*args, **kwargs)

    def send(self, *args: Any, **kwargs: Any) -> int:
        self._allow(current_attempt.get().remaining())
        return super().send(*args, **kwargs)

    def settimeout(self, value: float | None) -> None:
        if value is not None:  # urllib3 has no timeout of its own here, and would clear ours
            super().settimeout(value)

    def _allow(self, seconds: float) -> None:
        # Setting one is a system call that releases the GIL, so small differences are ignored.
        timeout = self.gettimeout()
        if not timeout or abs(timeout - seconds) > _TIMEOUT_TOLERANCE_SECONDS:
            self.settimeout(seconds)


def resolve_with_dns(host: str) -> list[str]:
    answers = socket.getaddrinfo(host, 443, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(answer[4][0]) for answer in answers))


class Connector:
    """Opens sockets: to where CONNECT_TO says, or else to a checked public address."""

    def __init__(self, routes: Sequence[Route], ca_bundle: Path | None, resolve: Resolver) -> None:
        self._routes, self._resolve = routes, resolve
        self.tls = ssl.create_default_context(cafile=ca_bundle or certifi.where())
        self.tls.sslsocket_class = _DeadlineSocket
        self.tls.set_alpn_protocols(["http/1.1"])

    def dial(self, host: str) -> ssl.SSLSocket:
        attempt = current_attempt.get()
        attempt.dialled = True
        with self._connect(self._endpoints(host, attempt), attempt) as plain:
            plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            plain.settimeout(attempt.remaining())  # it bounds the handshake as a whole
            return self.tls.wrap_socket(plain, server_hostname=host)

    def _endpoints(self, host: str, attempt: Attempt) -> list[tuple[str, int]]:
        for route in self._routes:
            if fnmatchcase(host, route.pattern):
                return [(route.ip, route.port)]
        addresses = self._look_up(host, attempt.remaining())
        if not all(map(is_public, addresses)):
            raise AddressRefusedError(f"{host} resolves to an address that is not public")
        return [(address, 443) for address in addresses]

    def _look_up(self, host: str, seconds: float) -> Sequence[str]:
        """getaddrinfo takes no timeout, so it runs on a thread that can be left behind."""
        answer: Future[Sequence[str]] = Future()

        def ask() -> None:
            try:
                answer.set_result(self._resolve(host))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=ask, name="dns", daemon=True).start()
        return answer.result(seconds)

    @staticmethod
    def _connect(endpoints: list[tuple[str, int]], attempt: Attempt) -> socket.socket:
        # The families alternate, so that broken IPv6 costs one short wait (RFC 8305, section 4).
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
    """Any interim answer, such as 103 Early Hints, is skipped (RFC 9110, section 15.2).

    http.client skips only 100. It would take another for the answer, and leave the real one to the next read.
    It has no public hook for this, so a test of Early Hints guards the private one.
    """

    def _read_status(self) -> tuple[str, int, str]:
        version, status, reason = super()._read_status()  # type: ignore[misc]
        return version, 100 if status < 200 else status, reason


class _Connection(HTTPSConnection):
    response_class = _Response

    def __init__(self, *args: Any, dialler: Connector, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._dialler = dialler

    def connect(self) -> None:
        self.sock = self._dialler.dial(self.host.strip("[]"))
        self.is_verified = True


class _Pool(HTTPSConnectionPool):
    ConnectionCls = _Connection


class HostAdapter(HTTPAdapter):
    """Sends every request to one host, whatever requests and urllib3 would make of its URL."""

    def __init__(self, host: str, dialler: Connector) -> None:
        super().__init__()
        self._pool = _Pool(host, 443, maxsize=CONNECTIONS_PER_HOST, dialler=dialler)

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> HTTPSConnectionPool:
        return self._pool

    def request_url(self, request: PreparedRequest, proxies: object) -> str:
        """At one stray "%", urllib3 would escape every real escape again (RFC 3986, section 2.4)."""
        return "/" + _STRAY_PERCENT.sub("%25", str(request.url).split("/", 3)[3])

    def cert_verify(self, *args: Any, **kwargs: Any) -> None:
        """The dialler's TLS context does the verifying."""

    def build_response(self, req: PreparedRequest, resp: Any) -> Response:
        """Without the cookies and the guess at an encoding, neither of which the hub uses."""
        response = Response()
        response.status_code, response.headers, response.raw = resp.status, resp.headers, resp
        return response

    def close(self) -> None:
        self._pool.close()


in_background = ContextVar("in_background", default=False)  # true on the fetch pool's workers

_BUSY = "the hub is busy with other reads of {key}; try again shortly"


class HostConnections:
    """Visitors never hold both of a host's connections, and the next one that comes free is theirs."""

    def __init__(self, dialler: Connector) -> None:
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
