"""APScheduler, started once in each process that serves."""

import atexit
import logging
import os
import signal
import sys
import threading
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger
from flask import Flask
from sqlalchemy.exc import DBAPIError

from app.errors import HubError
from app.models.failures import describe_failure
from app.web.context import hub_of
from jobs.executor import DaemonExecutor
from jobs.tasks import Job, jobs_for

_PAUSE_AFTER_FAILURE_SECONDS = 30
_CLOCK_CHECK_SECONDS = 1

log = logging.getLogger(__name__)
# It warns of each tick that it skips because the job is still running, which is normal during a crawl.
logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)


class _IntervalFromNow(IntervalTrigger):  # type: ignore[misc]
    """With the clock set far forward, APScheduler would list every missed run before it coalesced them."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        next_time: datetime = now + self.interval
        return next_time


class Scheduler:
    def __init__(self, app: Flask) -> None:
        self._app = app
        self._stop = threading.Event()
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DaemonExecutor()},
            job_defaults={"max_instances": 1, "coalesce": True, "misfire_grace_time": None},
        )
        self._clock_watcher = threading.Thread(target=self._watch_clock, name="clock", daemon=True)

    def start(self) -> None:
        for job in jobs_for(self._app, self._stop):
            trigger = _IntervalFromNow(seconds=job.every_seconds, timezone=UTC)
            self._scheduler.add_job(self._run, trigger, [job], name=job.name, next_run_time=datetime.now(UTC))
        self._scheduler.start()
        self._clock_watcher.start()

    def stop(self) -> None:
        """Let running jobs store what they have read. Whatever they leave stays due."""
        self._stop.set()
        self._clock_watcher.join()
        self._scheduler.shutdown()

    def _watch_clock(self) -> None:
        """APScheduler goes by the system clock: set back an hour, it would run nothing for an hour."""
        while not self._stop.wait(_CLOCK_CHECK_SECONDS):
            for job in self._scheduler.get_jobs():
                due, now = job.next_run_time, datetime.now(UTC)
                if abs(due - now) > job.trigger.interval:
                    job.modify(next_run_time=now)  # which wakes the scheduler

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
        self._stop.wait(_PAUSE_AFTER_FAILURE_SECONDS)


def start_in_worker(app: Flask) -> None:
    """Start now; or, in a preloading gunicorn master, in each worker: threads do not survive a fork."""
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
    scheduler = Scheduler(app)
    scheduler.start()
    atexit.register(scheduler.stop)
