import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from app.errors import BusyError
from app.limits import ConcurrencyLimit
from tests.processes import eventually


def use(limit, key=None, action=lambda: None, **options):
    with limit.slot(key, **options):
        action()


def test_a_full_limit_refuses_until_a_slot_is_free():
    limit = ConcurrencyLimit(2, "Full.", timeout=0)
    with limit.slot():
        with limit.slot(), pytest.raises(BusyError, match="Full"):
            use(limit)
        use(limit)
    assert limit.users() == 0


def test_each_key_has_its_own_slots_and_the_error_names_it():
    limit = ConcurrencyLimit(1, "{key} is busy", error=LookupError)
    with limit.slot("{a}"), limit.slot("b"), pytest.raises(LookupError, match=r"\{a\} is busy"):
        use(limit, "{a}", timeout=-1)


def test_an_idle_key_is_forgotten():
    limit, key = ConcurrencyLimit(1), threading.Event()
    use(limit, key)
    key = weakref.ref(key)
    assert key() is None


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_error_frees_the_slot(error):
    limit = ConcurrencyLimit(1, timeout=0)
    with pytest.raises(error), limit.slot():
        raise error
    assert limit.users() == 0


def test_an_abandoned_slot_is_freed():
    limit, held = ConcurrencyLimit(1), ExitStack()
    held.enter_context(limit.slot())
    assert limit.users() == 1
    del held
    assert limit.users() == 0


def test_waiters_are_served_in_order_even_if_one_gives_up():
    limit, served = ConcurrencyLimit(1), []
    with ThreadPoolExecutor(5) as pool, limit.slot():
        for number in range(5):
            pool.submit(use, limit, None, lambda number=number: served.append(number))
            eventually(lambda number=number: limit.users() == number + 2)
            with pytest.raises(BusyError):
                use(limit, timeout=0.001)
        assert served == []
    assert served == [0, 1, 2, 3, 4]


def test_only_so_many_wait_long_over_all_keys(monkeypatch):
    monkeypatch.setattr("app.limits.SHORT_WAIT_SECONDS", 0)
    limit = ConcurrencyLimit(1, max_waiting=1)
    for _ in range(2):
        with ThreadPoolExecutor(1) as pool, limit.slot("a"), limit.slot("b"):
            first = pool.submit(use, limit, "a")
            eventually(lambda: limit.users("a") == 2)
            with pytest.raises(BusyError):
                use(limit, "b")
        first.result()


def test_a_crowd_with_timeouts_never_exceeds_the_limit_or_loses_a_slot():
    limit, inside, counts = ConcurrencyLimit(3), [], []

    def visit(number):
        with suppress(BusyError), limit.slot(timeout=number % 4 / 1000 if number % 2 else None):
            inside.append(number)
            counts.append(len(inside))
            time.sleep(0.0002)
            inside.remove(number)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(visit, range(2000)))
    assert max(counts) <= 3
    assert len(counts) >= 1000
    assert limit.users() == 0
