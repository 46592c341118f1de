import threading

from app.directory.crawl.concurrency import MAX_CONCURRENCY, MIN_CONCURRENCY, ConcurrencyLimit, adjusted
from tests.processes import PATIENCE


def settled(limit, busy):
    for _ in range(50):
        limit = adjusted(limit, busy)
    return limit


def test_it_grows_while_idle_and_shrinks_while_busy():
    assert [settled(16, busy) for busy in (0.1, 0.7, 1.0)] == [MAX_CONCURRENCY, 16, MIN_CONCURRENCY]


def test_it_does_not_grow_while_the_writer_is_behind(monkeypatch):
    monkeypatch.setattr("app.directory.crawl.concurrency._SAMPLE_SECONDS", 1e-9)
    monkeypatch.setattr("time.process_time", lambda: 0.0)
    limit = ConcurrencyLimit()
    assert [limit.current(backlogged) for backlogged in (True, False, True)] == [4, 8, 6]


def test_slow_servers_are_read_together(site, web):
    servers = [site.reader(f"reader.n{number}.test").share("ada") for number in range(3 * MIN_CONCURRENCY)]
    together = threading.Barrier(len(servers), timeout=PATIENCE)
    for server in servers:
        web.resources[server.feed_url("ada")].before = together.wait
    assert site.admit(*servers).feeds_failed == 0


def test_only_a_slow_server_gets_a_second_connection(site, web, monkeypatch):
    server = site.reader()
    for number in range(6):
        server.share(f"p{number}")

    def connections(quick_seconds):
        monkeypatch.setattr("app.directory.crawl.turn._QUICK_SECONDS", quick_seconds)
        web.requests.clear()
        site.crawl(force=True)
        return len({request.client_port for request in web.requests if request.url.endswith(".xml")})

    site.admit(server)
    web.latency = 0.05
    assert (connections(quick_seconds=60), connections(quick_seconds=0.01)) == (1, 2)


def test_a_feed_that_hangs_does_not_hold_up_its_servers_others(site, web):
    server, other_was_read = site.reader().share("ada").share("bo"), threading.Event()
    web.resources[server.feed_url("ada")].before = lambda: other_was_read.wait(PATIENCE)
    web.resources[server.feed_url("bo")].before = other_was_read.set
    assert site.admit(server).feeds_failed == 0
