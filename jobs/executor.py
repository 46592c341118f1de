"""APScheduler's pool executor, on threads that cannot keep a stopping process alive."""

import threading
from collections.abc import Callable
from concurrent import futures
from typing import Any

from apscheduler.executors.pool import BasePoolExecutor

_DRAIN_SECONDS = 4


class DaemonExecutor(BasePoolExecutor):  # type: ignore[misc]
    """Python joins a ThreadPoolExecutor's threads with no timeout, before `atexit` can ask them to stop."""

    def __init__(self) -> None:
        super().__init__(_DaemonPool())


class _DaemonPool(futures.Executor):
    def __init__(self) -> None:
        self._running: list[futures.Future[Any]] = []

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> futures.Future[Any]:
        future: futures.Future[Any] = futures.Future()

        def run() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run, name="job", daemon=True).start()
        self._running = [*(each for each in self._running if not each.done()), future]
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        futures.wait(self._running, _DRAIN_SECONDS if wait else 0)
