"""HTTP for the operator's own sources and hubs: any address will do, but not for ever or without end."""

import threading
import time
from concurrent.futures import Future
from http.client import responses
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple
from urllib.parse import urlsplit

import requests

from app import __version__
from app.fetch.errors import FetchError, explain

MAX_BYTES = 32 * 1024 * 1024
TOKEN_HEADER = "X-Auth-Token"

_IN_MEMORY = 256 * 1024  # a larger body waits on disk for its turn to be parsed
_CHUNK = 64 * 1024


class Answer(NamedTuple):
    url: str  # after any redirects
    status: int
    content_type: str | None
    body: IO[bytes]

    @property
    def complaint(self) -> str:
        return f"it answered {self.status} {responses.get(self.status, '')}".rstrip()

    def read(self) -> bytes:
        with self.body:
            self.body.seek(0)
            return self.body.read()


class Client(requests.Session):
    """Its errors name the host at most, since the rest of an address may be a token."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds = seconds
        self.max_redirects = 5
        self.headers["User-Agent"] = f"RSSNetworkPublish/{__version__}"
        # requests would read a redirect's body, however long.
        self.hooks["response"].append(
            lambda response, **_: response.close() if response.is_redirect else None
        )

    def ask(self, method: str, url: str, **options: Any) -> Answer:
        """A timeout bounds only each step of a read, so the read runs on a thread that can be left behind."""
        answer: Future[Answer] = Future()
        deadline, parts = time.monotonic() + self._seconds, urlsplit(url)

        def run() -> None:
            try:
                answer.set_result(self._download(method, url, deadline, options))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            return answer.result(self._seconds)
        except requests.TooManyRedirects:
            raise FetchError(f"it redirects more than {self.max_redirects} times") from None
        except (OSError, ValueError) as error:
            port = parts.port or (443 if parts.scheme == "https" else 80)
            raise explain(error, parts.hostname or "it", self._seconds, port) from None

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        super().rebuild_auth(prepared_request, response)
        if self.should_strip_auth(response.url, str(prepared_request.url)):
            prepared_request.headers.pop(TOKEN_HEADER, None)

    def _download(self, method: str, url: str, deadline: float, options: dict[str, Any]) -> Answer:
        body = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 (`Answer.read` closes it)
        try:
            with self.request(method, url, stream=True, timeout=self._seconds, **options) as response:
                for chunk in response.iter_content(_CHUNK):
                    body.write(chunk)
                    if body.tell() > MAX_BYTES:
                        raise FetchError(f"its answer is larger than {MAX_BYTES >> 20} MB")
                    if time.monotonic() > deadline:
                        raise TimeoutError
        except BaseException:
            body.close()
            raise
        return Answer(response.url, response.status_code, response.headers.get("Content-Type"), body)
