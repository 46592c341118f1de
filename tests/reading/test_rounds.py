"""One account's many dead feeds delay nobody else's."""

import threading
from concurrent.futures import ThreadPoolExecutor

from app.reading import rounds
from tests.processes import PATIENCE
from tests.reading.follower import FEED, read_after, rss


def test_hanging_feeds_leave_room_for_a_latecomer(site, web, ada, bo, monkeypatch):
    monkeypatch.setattr(rounds, "_LOOK_SECONDS", 0)
    hanging, served, stop = threading.Event(), threading.Event(), threading.Event()
    dead = [web.serve(f"https://dead{n}.test/feed", status=504) for n in range(40)]
    for url in dead:
        web.resources[url].before = lambda: (hanging.set(), stop.wait(PATIENCE))
    web.resources[web.serve(FEED, rss())].before = served.set
    ada.take_up(*dead)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(rounds.refresh_feeds, site.hub, stop)
        assert hanging.wait(PATIENCE)
        bo.take_up(FEED)
        in_time = served.wait(PATIENCE)
        stop.set()
    assert in_time


def test_accounts_take_turns_at_one_host(site, web, ada, bo, monkeypatch):
    monkeypatch.setattr(rounds, "_LOOK_SECONDS", 0)  # as when every read is slow
    ada.take_up(*(f"{FEED}/ada{n}" for n in range(6)))
    bo.take_up(*(f"{FEED}/bo{n}" for n in range(2)))
    assert sum("/bo" in url for url in read_after(site)[:4]) == 2
