import threading
import time

import pytest

from app.fetch.pool import MAX_QUEUED_BYTES, FetchPool, WorkSource, workers_wanted
from tests.processes import PATIENCE, eventually


class Tasks(WorkSource):
    min_workers = max_workers = 8

    def __init__(self, *tasks):
        self.tasks, self.closed = list(tasks), False

    def advance(self, pool):
        while self.tasks and pool.free_workers(self) > 0:
            pool.submit(self, self.tasks.pop(0), lambda _: None)
        return bool(self.tasks)

    def close(self):
        self.closed = True


def test_the_number_of_workers_grows_while_idle_and_shrinks_while_busy():
    def settled(wanted, busy):
        for _ in range(50):
            wanted = workers_wanted(wanted, busy)
        return wanted

    assert [settled(16, busy) for busy in (0.1, 0.7, 1.0)] == [128, 16, 4]


def test_it_does_not_grow_while_storing_is_behind(monkeypatch):
    monkeypatch.setattr("app.fetch.pool._SAMPLE_SECONDS", 1e-9)
    monkeypatch.setattr("time.process_time", lambda: 0.0)
    source, free = Tasks(), []
    source.min_workers, source.max_workers = 1, 64
    pool = FetchPool([source])
    for size in (0, MAX_QUEUED_BYTES // 2 + 1, 0):
        pool.deliver(source, lambda: free.append(pool.free_workers(source)), size)
    pool.run()
    assert free == [4, 4, 8]


@pytest.mark.parametrize("stopping", [False, True])
def test_a_full_queue_holds_back_its_own_source_until_there_is_room_or_the_pool_stops(stopping):
    source, other, handled, stop = Tasks(), Tasks(), [], threading.Event()
    pool = FetchPool([source, other])
    pool.deliver(
        source, lambda: eventually(lambda: not any(map(threading.Thread.is_alive, senders))), 1 << 30
    )
    senders = [
        threading.Thread(target=pool.deliver, args=[source, lambda: handled.append(1), 1]) for _ in "abcde"
    ]
    for sender in senders:
        sender.start()
    senders[-1].join(0.05)
    pool.deliver(other, lambda: None, 1)
    assert all(sender.is_alive() for sender in senders)
    if stopping:
        stop.set()
    pool.run(stop)
    for sender in senders:
        sender.join(PATIENCE)
    assert (len(handled), any(sender.is_alive() for sender in senders)) == (0 if stopping else 5, False)


def test_costly_results_of_one_source_do_not_starve_cheap_ones_of_another(monkeypatch):
    costly, cheap, order, clock = Tasks(), Tasks(), [], [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    pool = FetchPool([costly, cheap])

    def spend(name, seconds):
        order.append(name)
        clock[0] += seconds

    for _ in range(9):
        pool.deliver(costly, lambda: spend("C", 3))
        pool.deliver(cheap, lambda: spend("c", 1))
    pool.run()
    assert "".join(order).startswith("CcccCcccCccc")


def test_a_workers_error_ends_the_run_and_closes_every_source():
    go_on = threading.Event()
    sources = [Tasks(lambda: go_on.wait(PATIENCE)), Tasks(lambda: 1 / 0)]
    with pytest.raises(ZeroDivisionError):
        FetchPool(sources).run()
    go_on.set()
    assert all(source.closed for source in sources)
