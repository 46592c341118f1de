"""The pool that does all scheduled fetching. Worker threads fetch; the thread that runs it parses and stores.

Each source of work has its own share of the workers and its own queue of results, and the sources divide the
storing thread's time equally, so none can starve another.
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

MAX_QUEUED_BYTES = 8 * 1024 * 1024  # for each source, and one result more
TICK_SECONDS = 0.05
_MIN_WANTED, _MAX_WANTED = 4, 128
_SAMPLE_SECONDS = 0.1
_LONG_TASK_SECONDS = 5

T = TypeVar("T")


class WorkSource(ABC):
    """One kind of work. Its methods run on the pool's own thread."""

    min_workers: int  # what it may use however busy the process is
    max_workers: int

    @abstractmethod
    def advance(self, pool: "FetchPool") -> bool:
        """Start what is due. Called after every result and every tick. False when nothing is left to do."""

    @abstractmethod
    def close(self) -> None:
        """Release the leases of unfinished work, which stays due."""


class _Lane:
    """The pool's state for one source."""

    def __init__(self, lock: threading.Lock) -> None:
        self.started_at: dict[object, float] = {}  # of each task whose result has not been handled
        self.results: deque[tuple[Callable[[], object], int]] = deque()
        self.queued_bytes = 0
        self.has_room = threading.Condition(lock)
        self.seconds_used = 0.0  # of the pool's thread


class FetchPool:
    def __init__(self, sources: Sequence[WorkSource]) -> None:
        self._lock = threading.Lock()
        self._has_result = threading.Condition(self._lock)
        self._lanes = {source: _Lane(self._lock) for source in sources}
        self._closed = False
        self._wanted, self._sampled_at, self._cpu = _MIN_WANTED, time.monotonic(), time.process_time()

    def run(self, stop: threading.Event | None = None) -> None:
        """Until no source has work left, or `stop` is set."""
        with ExitStack() as cleanup:
            for source in self._lanes:
                cleanup.callback(source.close)
            cleanup.callback(self._close)
            while not (stop and stop.is_set()) and self._advance():
                self._handle_result()

    def free_workers(self, source: WorkSource) -> int:
        """Long tasks count only against the maximum, so that slow hosts cannot block the rest."""
        started_at, long_ago = self._lanes[source].started_at, time.monotonic() - _LONG_TASK_SECONDS
        recent = sum(at > long_ago for at in started_at.values())
        return min(source.max_workers - len(started_at), max(self._wanted, source.min_workers) - recent)

    def submit(self, source: WorkSource, task: Callable[[], T], on_done: Callable[[T], object]) -> None:
        """Run `task` on a worker, then `on_done` on the pool's thread. An error of either ends the run."""
        started_at, result = self._lanes[source].started_at, Future[T]()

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
        """Have `handle` run on the pool's thread. Waits while the source's queue is full."""
        lane = self._lanes[source]
        with self._lock:
            lane.has_room.wait_for(lambda: lane.queued_bytes < MAX_QUEUED_BYTES or self._closed)
            if not self._closed:
                lane.results.append((handle, size))
                lane.queued_bytes += size
                self._has_result.notify()
                lane.has_room.notify()  # one at a time: waking every worker costs more than parsing a feed

    def _advance(self) -> bool:
        self._adapt()
        has_work = False
        for source, lane in self._lanes.items():
            began = time.monotonic()
            has_work |= source.advance(self) or bool(lane.started_at or lane.results)
            lane.seconds_used += time.monotonic() - began
        return has_work

    def _handle_result(self) -> None:
        """The next one of the source that has had the least time."""
        lanes = self._lanes.values()
        with self._lock:
            ready = self._has_result.wait_for(lambda: [each for each in lanes if each.results], TICK_SECONDS)
            if not ready:
                return
            lane = min(ready, key=lambda each: each.seconds_used)
            handle, size = lane.results.popleft()
            lane.queued_bytes -= size
            lane.has_room.notify()
        for other in lanes:  # an idle source saves up no time
            other.seconds_used = max(other.seconds_used, lane.seconds_used)
        began = time.monotonic()
        handle()
        lane.seconds_used += time.monotonic() - began

    def _adapt(self) -> None:
        """Slow hosts need many workers. With quick ones, more would only compete for the GIL."""
        if (elapsed := time.monotonic() - self._sampled_at) < _SAMPLE_SECONDS:
            return
        # A backlog counts as busy, since a process that waits for a disk or a core uses little CPU.
        is_behind = any(lane.queued_bytes > MAX_QUEUED_BYTES // 2 for lane in self._lanes.values())
        busy = 1.0 if is_behind else (time.process_time() - self._cpu) / elapsed
        self._wanted = workers_wanted(self._wanted, busy)
        self._sampled_at, self._cpu = time.monotonic(), time.process_time()

    def _close(self) -> None:
        with self._lock:
            self._closed = True
            for lane in self._lanes.values():
                lane.results.clear()
                lane.has_room.notify_all()


def workers_wanted(before: int, busy: float) -> int:
    """`busy` is the share of one core that the process has lately used."""
    if busy < 0.5:
        return min(before * 2, _MAX_WANTED)
    return max(before - 1 - before // 8, _MIN_WANTED) if busy > 0.85 else before
