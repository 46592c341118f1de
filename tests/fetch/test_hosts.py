import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import pytest

from app.fetch.connections import HostConnections, in_background
from app.fetch.errors import HostBusyError
from tests.processes import PATIENCE, eventually


def as_worker(function, *arguments):
    return copy_context().run(lambda: (in_background.set(True), function(*arguments))[1])


def test_a_host_gets_two_connections_and_the_rest_wait(web, fetcher):
    url = web.serve("https://a.test/", "hi")
    web.resources[url].before = threading.Barrier(2, timeout=PATIENCE).wait  # answers only in pairs
    web.latency = 0.02
    with fetcher.keep_alive("a.test"), ThreadPoolExecutor(8) as pool:
        bodies = list(pool.map(lambda _: as_worker(fetcher.get, url, 9).body, range(8)))
    assert bodies == [b"hi"] * 8
    assert len({request.client_port for request in web.requests}) == 2


def test_previews_leave_a_connection_for_the_crawl(web, fetcher):
    arrived, go_on = threading.Event(), threading.Event()
    slow, quick = web.serve("https://a.test/slow", "slow"), web.serve("https://a.test/quick", "quick")
    web.resources[slow].before = lambda: (arrived.set(), go_on.wait(PATIENCE))
    with ThreadPoolExecutor(3) as pool:
        previews = [pool.submit(fetcher.get, slow, 9) for _ in range(3)]
        assert arrived.wait(PATIENCE)
        assert as_worker(fetcher.get, quick, 9).body == b"quick"
        assert fetcher.get(web.serve("https://b.test/", "other"), 9).body == b"other"
        assert len(web.requests_for(slow)) == 1
        go_on.set()
    assert [preview.result().body for preview in previews] == [b"slow"] * 3


def test_a_visitor_goes_ahead_of_the_workers_that_wait(web, fetcher):
    go_on = threading.Semaphore(0)
    slow, quick = web.serve("https://a.test/slow"), web.serve("https://a.test/quick", "quick")
    web.resources[slow].before = lambda: go_on.acquire(timeout=PATIENCE)
    with ThreadPoolExecutor(7) as pool:
        for _ in range(6):
            pool.submit(as_worker, fetcher.get, slow, 9)
        eventually(lambda: len(web.requests) == 2 and fetcher._hosts._workers.users("a.test") == 6)
        visit = pool.submit(fetcher.get, quick, 9)
        eventually(lambda: fetcher._hosts._connections.users("a.test") == 3)
        go_on.release()
        assert visit.result().body == b"quick"
        go_on.release(5)
    assert [request.url for request in web.requests].index(quick) == 2


def test_giving_up_the_wait_keeps_no_place():
    hosts = HostConnections(None)
    with hosts.connection("a.test", 0), pytest.raises(HostBusyError), hosts.connection("a.test", 0):
        pass
    with hosts.connection("a.test", 0) as adapter:
        assert as_worker(lambda: hosts.connection("a.test", 0).__enter__()) is adapter
