"""One account's many dead feeds delay nobody else's."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.processes import PATIENCE
from tests.reading.follower import FEED, Account, rss


def test_hanging_feeds_leave_room_for_a_latecomer(site, web):
    ada, bo = Account(site, "ada"), Account(site, "bo")
    hanging, served, go_on = threading.Event(), threading.Event(), threading.Event()
    dead = [web.serve(f"https://dead{n}.test/feed", status=504) for n in range(40)]
    for url in dead:
        web.resources[url].before = lambda: (hanging.set(), go_on.wait(2 * PATIENCE))
    web.resources[web.serve(FEED, rss())].before = served.set
    ada.take_up(*dead)
    with ThreadPoolExecutor(1) as pool:
        crawl = pool.submit(site.command, "crawl")
        assert hanging.wait(PATIENCE)
        bo.take_up(FEED)
        in_time = served.wait(PATIENCE / 2)
        go_on.set()
    assert in_time
    assert "Read 41 followed feeds (40 failed)." in crawl.result()


def test_accounts_take_turns_at_one_host(site):
    Account(site, "ada").take_up(*(f"{FEED}/ada{n}" for n in range(6)))
    Account(site, "bo").take_up(*(f"{FEED}/bo{n}" for n in range(2)))
    assert sum("/bo" in url for url in site.requests_after()[:4]) == 2
