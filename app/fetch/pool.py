"""The pool that does all scheduled fetching.

Worker threads fetch; the thread that runs the pool parses and stores. Each work source has its own allowance
of workers and its own result queue, and the sources divide the pool thread's time equally, so none can starve
another.
"""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from typing import TypeVar

from app.fetch.connections import in_background

MAX_QUEUED_BYTES = 8 * 1024 * 1024  # per source; the last result queued may overshoot it
TICK_SECONDS = 0.05
_MIN_TARGET_WORKERS, _MAX_TARGET_WORKERS = 4, 128
_SAMPLE_SECONDS = 0.1
_LONG_TASK_SECONDS = 5

T = TypeVar("T")


class WorkSource(ABC):
    """One kind of work. Its methods run on the pool's own thread."""

    min_workers: int  # allowed however busy the process is
    max_workers: int

    @abstractmethod
    def advance(self, pool: "FetchPool") -> bool:
        """Start the work that is due, after every result and tick. Returns False when none is left."""

    @abstractmethod
    def close(self) -> None:
        """Release the leases of unfinished work, which stays due."""


class _SourceState:
    """One work source's running tasks, queued results and time used."""

    def __init__(self, lock: threading.Lock) -> None:
        self.started_at: dict[object, float] = {}  # per task, until its result is handled
        self.results: deque[tuple[Callable[[], object], int]] = deque()
        self.queued_bytes = 0
        self.not_full = threading.Condition(lock)
        self.seconds_used = 0.0  # time spent on the pool's thread


class FetchPool:
    def __init__(self, sources: Sequence[WorkSource]) -> None:
        self._lock = threading.Lock()
        self._has_result = threading.Condition(self._lock)
        self._states = {source: _SourceState(self._lock) for source in sources}
        self._closed, self._stop = False, threading.Event()
        self._target_workers = _MIN_TARGET_WORKERS
        self._sampled_at, self._cpu = time.monotonic(), time.process_time()

    def run(self, stop: threading.Event | None = None) -> None:
        """Run until no source has work left, or `stop` is set."""
        self._stop = stop or self._stop
        with ExitStack() as cleanup:
            for source in self._states:
                cleanup.callback(source.close)
            cleanup.callback(self._close)
            while not self.is_stopping and self._advance():
                self._handle_result()

    @property
    def is_stopping(self) -> bool:
        return self._stop.is_set()

    def free_workers(self, source: WorkSource) -> int:
        """How many more tasks the source may start.

        Long-running tasks count only against `max_workers`, so that slow hosts cannot block the rest.
        """
        started_at, long_ago = self._states[source].started_at, time.monotonic() - _LONG_TASK_SECONDS
        recent = sum(at > long_ago for at in started_at.values())
        target = max(self._target_workers, source.min_workers)
        return min(source.max_workers - len(started_at), target - recent)

    def submit(self, source: WorkSource, task: Callable[[], T], on_done: Callable[[T], object]) -> None:
        """Run `task` on a worker, then `on_done` on the pool's thread. An error in either ends the run."""
        started_at, result = self._states[source].started_at, Future[T]()

        def finish() -> None:
            del started_at[result]
            on_done(result.result())

        def work() -> None:
            in_background.set(True)
            try:
                result.set_result(task())
            except BaseException as error:
                result.set_exception(error)
            self.deliver(source, finish)

        started_at[result] = time.monotonic()
        # Not a ThreadPoolExecutor, whose threads would keep a stopping process waiting for their hosts.
        threading.Thread(target=work, name="fetch", daemon=True).start()

    def deliver(self, source: WorkSource, handle: Callable[[], object], size: int = 0) -> None:
        """Queue `handle` to run on the pool's thread. Blocks while the source's queue is full."""
        state = self._states[source]
        with self._lock:
            state.not_full.wait_for(lambda: state.queued_bytes < MAX_QUEUED_BYTES or self._closed)
            if not self._closed:
                state.results.append((handle, size))
                state.queued_bytes += size
                self._has_result.notify()
                state.not_full.notify()  # one at a time: waking every worker costs more than parsing a feed

    def _advance(self) -> bool:
        self._tune_workers()
        has_work = False
        for source, state in self._states.items():
            began = time.monotonic()
            has_work |= source.advance(self) or bool(state.started_at or state.results)
            state.seconds_used += time.monotonic() - began
        return has_work

    def _handle_result(self) -> None:
        """Handle the next result of the source that has used the least time."""
        states = self._states.values()
        with self._lock:
            ready = self._has_result.wait_for(lambda: [s for s in states if s.results], TICK_SECONDS)
            if not ready:
                return
            state = min(ready, key=lambda each: each.seconds_used)
            handle, size = state.results.popleft()
            state.queued_bytes -= size
            state.not_full.notify()
        for other in states:  # an idle source earns no credit
            other.seconds_used = max(other.seconds_used, state.seconds_used)
        began = time.monotonic()
        handle()
        state.seconds_used += time.monotonic() - began

    def _tune_workers(self) -> None:
        """Tune the worker count. Slow hosts need many; with fast ones, more only compete for the GIL."""
        if (elapsed := time.monotonic() - self._sampled_at) < _SAMPLE_SECONDS:
            return
        # A backlog counts as busy, since a process that waits for a disk or a core uses little CPU.
        is_behind = any(state.queued_bytes > MAX_QUEUED_BYTES // 2 for state in self._states.values())
        busy = 1.0 if is_behind else (time.process_time() - self._cpu) / elapsed
        self._target_workers = workers_wanted(self._target_workers, busy)
        self._sampled_at, self._cpu = time.monotonic(), time.process_time()

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            for state in self._states.values():
                state.results.clear()
                state.not_full.notify_all()


def workers_wanted(current: int, busy: float) -> int:
    """The next target worker count. `busy` is the process's recent CPU use, as a fraction of one core."""
    if busy < 0.5:
        return min(current * 2, _MAX_TARGET_WORKERS)
    return max(current - 1 - current // 8, _MIN_TARGET_WORKERS) if busy > 0.85 else current
