"""The HTTP client for the operator's sources and hubs. It allows any address, but limits time and size."""

import threading
import time
from concurrent.futures import Future
from http.client import responses
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple
from urllib.parse import urlsplit

import requests

from app import __version__
from app.fetch.errors import FetchError, to_fetch_error

MAX_BYTES = 32 * 1024 * 1024
TOKEN_HEADER = "X-Auth-Token"

_MAX_BYTES_IN_MEMORY = 256 * 1024  # a larger body is spooled to disk until it is parsed
_CHUNK_BYTES = 64 * 1024


class Response(NamedTuple):
    url: str  # after any redirects
    status: int
    content_type: str | None
    body: IO[bytes]

    @property
    def status_message(self) -> str:
        return f"it answered {self.status} {responses.get(self.status, '')}".rstrip()

    def read(self) -> bytes:
        with self.body:
            self.body.seek(0)
            return self.body.read()


class Client(requests.Session):
    """A session whose errors name only the host, since the rest of an address may hold a token."""

    def __init__(self, timeout: float) -> None:
        super().__init__()
        self._timeout = timeout
        self.max_redirects = 5
        self.headers["User-Agent"] = f"RSSNetworkPublish/{__version__}"
        # requests would read a redirect's body, however long.
        self.hooks["response"].append(
            lambda response, **_: response.close() if response.is_redirect else None
        )

    def fetch(self, method: str, url: str, **options: Any) -> Response:
        """Send a request and download its body within the timeout. Raises FetchError.

        The timeout of `requests` bounds only each socket operation, so this runs on a thread that can be
        abandoned.
        """
        future: Future[Response] = Future()
        deadline, parts = time.monotonic() + self._timeout, urlsplit(url)

        def run() -> None:
            try:
                future.set_result(self._download(method, url, deadline, options))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            return future.result(self._timeout)
        except requests.TooManyRedirects:
            raise FetchError(f"it redirects more than {self.max_redirects} times") from None
        except (OSError, ValueError) as error:
            port = parts.port or (443 if parts.scheme == "https" else 80)
            raise to_fetch_error(error, parts.hostname or "it", self._timeout, port) from None

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        super().rebuild_auth(prepared_request, response)
        if self.should_strip_auth(response.url, str(prepared_request.url)):
            prepared_request.headers.pop(TOKEN_HEADER, None)

    def _download(self, method: str, url: str, deadline: float, options: dict[str, Any]) -> Response:
        body = SpooledTemporaryFile(_MAX_BYTES_IN_MEMORY)  # noqa: SIM115 (`Response.read` closes it)
        try:
            with self.request(method, url, stream=True, timeout=self._timeout, **options) as response:
                for chunk in response.iter_content(_CHUNK_BYTES):
                    body.write(chunk)
                    if body.tell() > MAX_BYTES:
                        raise FetchError(f"its answer is larger than {MAX_BYTES >> 20} MB")
                    if time.monotonic() > deadline:
                        raise TimeoutError
        except BaseException:
            body.close()
            raise
        return Response(response.url, response.status_code, response.headers.get("Content-Type"), body)
