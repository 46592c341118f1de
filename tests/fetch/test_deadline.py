"""Every drip is quicker than the deadline, and ends in a good answer if the fetcher waits for it."""

import socket
import threading
import time

import pytest

from app.demo.loopback import Resource
from app.fetch.errors import FetchError
from app.fetch.fetcher import Fetcher
from app.settings import PREFIX, load_settings
from tests.processes import PATIENCE

URL = "https://slow.test/"
OK = b"HTTP/1.1 200 OK\r\n"
TOO_SLOW = r"slow\.test did not finish answering within 0\.25 seconds"


def hasty(environ, **options):
    return Fetcher(load_settings(environ), seconds=0.25, **options)


@pytest.mark.parametrize(
    ("start", "drop", "end"),
    [
        (OK + b"X-Slow: ", b"x", b"\r\nContent-Length: 0\r\n\r\n"),
        (OK + b"Content-Length: 60\r\n\r\n", b"x", b""),
        (OK + b"Connection: close\r\n\r\n", b"x", b""),
        (OK + b"Transfer-Encoding: chunked\r\n\r\n", b"1\r\nx\r\n", b"0\r\n\r\n"),
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n", OK + b"Content-Length: 0\r\n\r\n"),
    ],
    ids=["headers", "body", "body with no length", "chunks", "interim answers"],
)
def test_a_drip_is_cut_off(web, start, drop, end):
    def drip():
        yield start
        for _ in range(60):
            time.sleep(0.05)
            yield drop
        yield end

    web.resources[URL] = Resource(raw=drip)
    with pytest.raises(FetchError, match=TOO_SLOW):
        hasty(web.environ).get(URL, 1000)


def test_redirects_share_one_deadline(web):
    web.latency = 0.1
    for hop in range(4):
        web.serve(f"{URL}{hop}", status=302, Location=f"/{hop + 1}")
    web.serve(f"{URL}4", "arrived")
    with pytest.raises(FetchError, match=TOO_SLOW):
        hasty(web.environ).get(f"{URL}0", 1000)


def test_slow_dns_is_left_behind():
    answer = threading.Event()
    with pytest.raises(FetchError, match=TOO_SLOW):
        hasty({}, resolve=lambda host: (answer.wait(PATIENCE), ["127.0.0.1"])[1]).get(URL, 1000)
    answer.set()


def test_a_handshake_that_never_comes():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(FetchError, match=TOO_SLOW):
        hasty({f"{PREFIX}CONNECT_TO": f"*=127.0.0.1:{silent.getsockname()[1]}"}).get(URL, 1000)
