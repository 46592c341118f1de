import threading

from tests.processes import PATIENCE


def test_slow_servers_are_read_together(site, web):
    servers = [site.reader(f"reader.n{number}.test").share("ada") for number in range(12)]
    together = threading.Barrier(len(servers), timeout=PATIENCE)
    for server in servers:
        web.resources[server.feed_url("ada")].before = together.wait
    assert site.admit(*servers).feeds_failed == 0


def test_only_a_slow_server_gets_a_second_connection(site, web, monkeypatch):
    server = site.reader()
    for number in range(6):
        server.share(f"p{number}")

    def connections(quick_seconds):
        monkeypatch.setattr("app.directory.crawl.crawler._QUICK_SECONDS", quick_seconds)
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
