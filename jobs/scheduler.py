"""APScheduler, started once in each process that serves."""

import atexit
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.executors.debug import DebugExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from flask import Flask
from sqlalchemy.exc import DBAPIError

from app.errors import HubError
from app.models.failures import describe_failure
from app.web.context import hub_of
from jobs.tasks import Job, jobs_for

_DRAIN_SECONDS = 4
_REST_AFTER_FAILURE = 30

log = logging.getLogger(__name__)


class _SteadyScheduler(BackgroundScheduler):  # type: ignore[misc]
    """Starts a job's round afresh when the system clock has been set.

    APScheduler goes by that clock. Set back an hour, it would run nothing for an hour; set far forward, it
    would list every missed run before it coalesced them.
    """

    def _process_jobs(self) -> float | None:
        jobs, now = self.get_jobs(), datetime.now(UTC)
        with suppress(JobLookupError):  # shutting down removes the jobs
            for job in jobs:
                if abs(job.next_run_time - now) > job.trigger.interval:
                    job.modify(next_run_time=now)
        seconds_to_wait: float | None = super()._process_jobs()
        if seconds_to_wait is None:
            return None
        # The clock may have been set since the look above.
        return min([seconds_to_wait, *(job.trigger.interval_length for job in jobs)])


class Scheduler:
    """Each job runs on a daemon thread. APScheduler's own pool would keep a stopping process alive."""

    def __init__(self, app: Flask) -> None:
        self._app = app
        self._stop = threading.Event()
        self._threads: dict[str, threading.Thread] = {}
        self._clock = _SteadyScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},  # it calls `_launch` directly, which returns at once
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )

    def start(self) -> None:
        for job in jobs_for(self._app, self._stop):
            self._clock.add_job(
                self._launch, "interval", [job], seconds=job.every_seconds, next_run_time=datetime.now(UTC)
            )
        self._clock.start()

    def stop(self) -> None:
        """Let running jobs store what they have read. Whatever they leave stays due."""
        self._stop.set()
        self._clock.shutdown()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _launch(self, job: Job) -> None:
        previous = self._threads.get(job.name)
        if not (previous and previous.is_alive()):
            thread = threading.Thread(target=self._run, args=(job,), name=job.name, daemon=True)
            thread.start()
            self._threads[job.name] = thread

    def _run(self, job: Job) -> None:
        try:
            job.run()
            return
        except DBAPIError as error:
            log.error("The %s job stopped. %s", job.name, describe_failure(error))
        except (HubError, OSError) as error:
            log.error("The %s job stopped. %s", job.name, error)
        except Exception:
            log.exception("The %s job crashed", job.name)
        self._stop.wait(_REST_AFTER_FAILURE)


def start_in_worker(app: Flask) -> None:
    """Start now; or, in a preloading gunicorn master, in each worker: threads do not survive a fork."""
    if not hub_of(app).settings.scheduler:
        return
    # A worker sets its signal handlers before it loads the app; a preloading master, only afterwards.
    if "gunicorn.arbiter" in sys.modules and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        master = os.getpid()
        os.register_at_fork(after_in_child=lambda: _start(app) if os.getppid() == master else None)
    else:
        _start(app)


def _start(app: Flask) -> None:
    scheduler = Scheduler(app)
    scheduler.start()
    atexit.register(scheduler.stop)
