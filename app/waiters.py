"""A limit on the requests that may wait long for a lock, so that a slow holder cannot tie up every thread."""

import threading

MOST_PATIENT_WAITERS = 16
_HURRIED_SECONDS = 1.0  # for any more


class Waiters:
    def __init__(self, most_patient: int = MOST_PATIENT_WAITERS) -> None:
        self._patient = threading.BoundedSemaphore(most_patient)

    def acquire(self, lock: "threading.Lock | threading.Semaphore", patience: float) -> bool:
        if not self._patient.acquire(blocking=False):
            return lock.acquire(timeout=min(patience, _HURRIED_SECONDS))
        try:
            return lock.acquire(timeout=patience)
        finally:
            self._patient.release()
