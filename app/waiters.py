"""A limit on the requests that may wait long for a lock, so that a slow holder cannot tie up every thread."""

import threading
import time

MAX_PATIENT_WAITERS = 16
_HURRIED_SECONDS = 1.0  # for any more


class Waiters:
    def __init__(self, max_patient: int = MAX_PATIENT_WAITERS) -> None:
        self._patient = threading.BoundedSemaphore(max_patient)

    def acquire(self, lock: "threading.Lock | threading.Semaphore", patience: float) -> float | None:
        """The caller's deadline on the monotonic clock, or None if that passed before the lock was free."""
        is_patient = self._patient.acquire(blocking=False)
        seconds = patience if is_patient else min(patience, _HURRIED_SECONDS)
        deadline = time.monotonic() + seconds
        try:
            return deadline if lock.acquire(timeout=max(seconds, 0)) else None
        finally:
            if is_patient:
                self._patient.release()
