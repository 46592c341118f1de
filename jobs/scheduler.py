"""Runs the background jobs with APScheduler, once in each serving process."""

import atexit
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.executors.debug import DebugExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from flask import Flask
from sqlalchemy.exc import DBAPIError

from app.db.database import describe_failure
from app.errors import HubError
from app.maintenance.export import Exporter
from app.web.context import hub_of
from jobs.tasks import JOBS, Context, Job

_PAUSE_AFTER_FAILURE_SECONDS = 30
_CLOCK_CHECK_SECONDS = 1
_DRAIN_SECONDS = 4

log = logging.getLogger(__name__)


class Scheduler:
    """Each run of a job schedules the next, so runs never overlap or pile up after a clock jump."""

    def __init__(self, context: Context, jobs: list[Job]) -> None:
        self._context, self._jobs = context, jobs
        self._threads: dict[str, threading.Thread] = {}
        # This executor calls `_launch` directly. Python would wait at exit for a thread pool's jobs.
        self._scheduler = BackgroundScheduler(timezone=UTC, executors={"default": DebugExecutor()})
        self._clock_watcher = threading.Thread(target=self._watch_clock, name="clock", daemon=True)

    def start(self) -> None:
        for job in self._jobs:
            self._schedule(job, 0)
        self._scheduler.start()
        self._clock_watcher.start()

    def stop(self) -> None:
        """Stop, giving running jobs a few seconds to store what they have read. Unfinished work stays due."""
        self._context.stop.set()
        self._clock_watcher.join()
        self._scheduler.remove_all_jobs()  # waits for any job that is being launched
        self._scheduler.shutdown()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for thread in self._threads.values():
            thread.join(max(deadline - time.monotonic(), 0))

    def _schedule(self, job: Job, seconds: float) -> None:
        at = datetime.now(UTC) + timedelta(seconds=seconds)
        self._scheduler.add_job(self._launch, "date", [job, seconds], run_date=at, misfire_grace_time=None)

    def _launch(self, job: Job, _seconds: float) -> None:
        """Run the job on a daemon thread. `_seconds` is in the arguments only for `_watch_clock` to read."""
        self._threads[job.name] = threading.Thread(target=self._run, args=[job], name=job.name, daemon=True)
        self._threads[job.name].start()

    def _run(self, job: Job) -> None:
        pause: float = _PAUSE_AFTER_FAILURE_SECONDS
        try:
            job.run(self._context)
            pause = 0
        except DBAPIError as error:
            log.error("The %s job stopped. %s", job.name, describe_failure(error))
        except (HubError, OSError) as error:
            log.error("The %s job stopped. %s", job.name, error)
        except Exception:
            log.exception("The %s job crashed", job.name)
        if not self._context.stop.is_set():
            self._schedule(job, max(job.every_seconds, pause))

    def _watch_clock(self) -> None:
        """Reschedule jobs after a clock jump. Set back an hour, APScheduler would run nothing for an hour."""
        while not self._context.stop.wait(_CLOCK_CHECK_SECONDS):
            for entry in self._scheduler.get_jobs():
                _, seconds = entry.args
                if abs(entry.next_run_time - (now := datetime.now(UTC))).total_seconds() > seconds:
                    with suppress(JobLookupError):  # it has just been launched
                        entry.modify(next_run_time=now)  # wakes the scheduler


def start_in_worker(app: Flask) -> None:
    """Start the scheduler, or defer it to each worker if gunicorn preloads: threads do not survive a fork."""
    settings = hub_of(app).settings
    if not (settings.scheduler or settings.export_dir):
        return
    # A worker sets its signal handlers before it loads the app; a preloading master, only afterwards.
    if "gunicorn.arbiter" in sys.modules and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        master = os.getpid()
        os.register_at_fork(after_in_child=lambda: _start(app) if os.getppid() == master else None)
    else:
        _start(app)


def _start(app: Flask) -> None:
    hub = hub_of(app)
    folder = hub.settings.export_dir
    context = Context(hub, export=Exporter(app, folder).update if folder else lambda: None)
    # With the scheduler off the site still takes nudges and decisions, which the export folder must follow.
    scheduler = Scheduler(context, [job for job in JOBS if hub.settings.scheduler or job.name == "export"])
    scheduler.start()
    atexit.register(scheduler.stop)
