"""A fake web: one loopback HTTPS server that answers for any host name, with real TLS."""

import json
import socket
import ssl
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple, Self

import trustme

from app.settings import PREFIX


class Request(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes
    client_port: int  # tells connections apart


@dataclass
class Resource:
    body: bytes = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    before: Callable[[], object] | None = None  # runs before the response, and may delay it
    raw: Callable[[], Iterable[bytes]] | None = None  # the raw response bytes, for sending invalid HTTP


class LoopbackWeb:
    def __init__(self, folder: Path) -> None:
        self.resources: dict[str, Resource] = {}
        self.requests: list[Request] = []
        self.certified_as: dict[str, str] = {}  # maps a host to another whose certificate it presents
        self.latency = 0.0
        self._authority = trustme.CA()
        self._ca_bundle = folder / "loopback-ca.pem"
        self._authority.cert_pem.write_to_path(str(self._ca_bundle))
        self._context_for = cache(self._issue_certificate)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.sni_callback = self._choose_certificate
        self._server = _TlsServer(self)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    @property
    def port(self) -> int:
        return self._server.server_port

    @property
    def environ(self) -> dict[str, str]:
        """Settings that send all of a hub's traffic here."""
        return {f"{PREFIX}CONNECT_TO": f"*=127.0.0.1:{self.port}", f"{PREFIX}CA_BUNDLE": str(self._ca_bundle)}

    def serve(self, url: str, body: object = b"", status: int = 200, **headers: str) -> str:
        """Serve bytes, text or JSON, with a default ETag. Underscores in header names become hyphens."""
        text = body if isinstance(body, str | bytes) else json.dumps(body)
        data = text.encode() if isinstance(text, str) else text
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        tagged = {"ETag": f'"{zlib.crc32(data):x}"'} if status == 200 else {}
        self.resources[url] = Resource(
            data, status, {name: value for name, value in (tagged | named).items() if value}
        )
        return url

    def requests_for(self, url: str) -> list[Request]:
        return [request for request in self.requests if request.url == url]

    def _choose_certificate(self, connection: Any, host: str | None, _: object) -> None:
        connection.context = self._context_for(self.certified_as.get(host or "", host or "unnamed.invalid"))

    def _issue_certificate(self, host: str) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._authority.issue_cert(host).configure_cert(context)
        return context


class _TlsServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, web: LoopbackWeb) -> None:
        self.web = web
        super().__init__(("127.0.0.1", 0), _Handler)

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # The hub hangs up on slow hosts and bad certificates, as it should.
        with suppress(OSError), self.web.tls.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _TlsServer

    def do_GET(self) -> None:
        web, url = self.server.web, f"https://{self.headers['Host']}{self.path}"
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        web.requests.append(Request(url, dict(self.headers), body, self.client_address[1]))
        resource = web.resources.get(url, Resource(status=404))
        time.sleep(web.latency)
        if resource.before:
            resource.before()
        if resource.raw:
            self.close_connection = True
            for chunk in resource.raw():
                self.wfile.write(chunk)
            return
        unchanged = self.headers.get("If-None-Match", "") == resource.headers.get("ETag")
        content = b"" if unchanged else resource.body
        self.send_response_only(304 if unchanged else resource.status)
        for name, value in (resource.headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing, since `LoopbackWeb.requests` records every request."""
