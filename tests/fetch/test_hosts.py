import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.fetch.errors import HostBusyError
from app.fetch.hosts import Host
from tests.processes import PATIENCE


def test_a_host_gets_two_connections_and_the_rest_wait(web, fetcher):
    url = web.serve("https://a.test/", "hi")
    web.resources[url].before = threading.Barrier(2, timeout=PATIENCE).wait  # answers only in pairs
    web.latency = 0.02
    with fetcher.keep_alive("a.test"), ThreadPoolExecutor(8) as pool:
        bodies = list(pool.map(lambda _: fetcher.get(url, 9, for_crawl=True).body, range(8)))
    assert bodies == [b"hi"] * 8
    assert len({request.client_port for request in web.requests}) == 2


def test_previews_leave_a_connection_for_the_crawl(web, fetcher):
    arrived, go_on = threading.Event(), threading.Event()
    slow, quick = web.serve("https://a.test/slow", "slow"), web.serve("https://a.test/quick", "quick")
    web.resources[slow].before = lambda: (arrived.set(), go_on.wait(PATIENCE))
    with ThreadPoolExecutor(3) as pool:
        previews = [pool.submit(fetcher.get, slow, 9) for _ in range(3)]
        assert arrived.wait(PATIENCE)
        assert fetcher.get(quick, 9, for_crawl=True).body == b"quick"
        assert fetcher.get(web.serve("https://b.test/", "other"), 9).body == b"other"
        assert len(web.requests_for(slow)) == 1
        go_on.set()
    assert [preview.result().body for preview in previews] == [b"slow"] * 3


def test_giving_up_the_wait_keeps_no_place():
    host = Host("a.test", None)
    with host.connection(False, 0), pytest.raises(HostBusyError), host.connection(False, 0):
        pass
    with host.connection(False, 0), host.connection(True, 0) as adapter:
        assert adapter is host.adapter
