import threading
from types import SimpleNamespace

import pytest

from app.waiters import Waiters


@pytest.mark.parametrize(("max_patient", "deadline"), [(1, 105), (0, 101)])
def test_a_waiter_past_the_limit_keeps_its_short_deadline_for_what_follows(
    monkeypatch, max_patient, deadline
):
    monkeypatch.setattr("app.waiters.time", SimpleNamespace(monotonic=lambda: 100))
    waiters, lock = Waiters(max_patient), threading.Lock()
    assert waiters.acquire(lock, 5) == deadline
    assert waiters.acquire(lock, 0) is None


def test_patience_that_has_run_out_is_no_wait_at_all():
    waiters, lock = Waiters(), threading.Lock()
    assert waiters.acquire(lock, -0.5) is not None
    assert waiters.acquire(lock, -0.5) is None
