import logging
import sys
import threading
import time
from datetime import datetime, timedelta

import pytest

from app.cli.serve import _Gunicorn
from app.errors import HubError
from app.settings import PREFIX, load_settings
from jobs import scheduler
from jobs.scheduler import Scheduler
from jobs.tasks import JOBS, Context, Job
from tests.processes import PATIENCE, eventually

EXIT_WITH_A_STUCK_JOB = """
import threading
from app.factory import create_app
from app.settings import load_settings
from jobs import scheduler, tasks
running = threading.Event()
tasks.JOBS[:] = [tasks.Job("stuck", 60, lambda _: (running.set(), threading.Event().wait()))]
scheduler._DRAIN_SECONDS = 0.01
scheduler.start_in_worker(create_app(load_settings()))
running.wait()"""


@pytest.fixture
def start(make_site):
    started = []

    def start(site, jobs=JOBS):
        started.append(Scheduler(Context(site.hub), jobs))
        started[-1].start()

    yield start
    for each in started:
        each.stop()


def test_healthz_reports_a_stalled_scheduler_until_it_ticks(make_site, start):
    site = make_site(SCHEDULER="on")
    assert site.json("/healthz")["scheduler"] == "running"
    site.wait(minutes=6)
    assert site.json("/healthz") == {"status": "degraded", "database": "ok", "scheduler": "stalled"}
    start(site)
    eventually(lambda: site.json("/healthz")["status"] == "ok")


def test_what_fell_due_while_the_hub_was_down_is_read_at_start(site, start):
    server = site.reader().share("ada")
    site.admit(server)
    server.share("bo")
    site.wait(days=3)
    start(site)
    eventually(lambda: site.handles() == ["ada", "bo"])


def test_a_failed_job_is_logged_and_run_again_and_a_slow_one_never_overlaps(site, start, monkeypatch, caplog):
    failures, slow_runs = [], []

    def fail(_):
        failures.append(1)
        raise HubError("It broke.")

    monkeypatch.setattr(scheduler, "_PAUSE_AFTER_FAILURE_SECONDS", 0)
    slow = Job("slow", 0.02, lambda context: (slow_runs.append(1), context.stop.wait()))
    start(site, [Job("frail", 0.02, fail), slow])
    eventually(lambda: len(failures) >= 4)
    assert "The frail job stopped. It broke." in caplog.text
    assert slow_runs == [1]
    assert "skipped" not in caplog.text


@pytest.mark.parametrize("jump", [timedelta(hours=-1), timedelta(days=365)], ids=["back", "forward"])
def test_jobs_go_on_when_the_system_clock_is_set(site, start, monkeypatch, jump):
    runs = []

    class SystemClock(datetime):
        @classmethod
        def now(cls, tz):
            return datetime.now(tz) + (jump if is_set else timedelta())

    is_set = False
    for module in ("apscheduler.schedulers.base", "jobs.scheduler"):
        monkeypatch.setattr(f"{module}.datetime", SystemClock)
    monkeypatch.setattr(scheduler, "_CLOCK_CHECK_SECONDS", 0.05)
    start(site, [Job("tick", 0.02, lambda _: runs.append(1))])
    eventually(lambda: runs)
    is_set, before = True, len(runs)
    eventually(lambda: len(runs) >= before + 4)
    assert len(runs) < 10_000  # the runs that were missed are not made up


def test_stopping_waits_for_a_job_to_finish(site, monkeypatch):
    running, finished = threading.Event(), []
    job = Job("crawl", 60, lambda it: (running.set(), it.stop.wait(), time.sleep(0.1), finished.append(1)))
    monkeypatch.setattr(scheduler, "_DRAIN_SECONDS", 60)
    (started := Scheduler(Context(site.hub), [job])).start()
    assert running.wait(PATIENCE)
    started.stop()
    assert finished == [1]


def test_a_stuck_job_does_not_keep_the_process_alive(site, launch):
    process = launch(site, sys.executable, "-c", EXIT_WITH_A_STUCK_JOB, SCHEDULER="on")
    assert (process.wait(PATIENCE), process.output) == (0, "")


def test_a_worker_of_serve_that_cannot_start_says_why_and_stops_gunicorn(tmp_path, caplog):
    for package in ("app", "jobs"):
        caplog.set_level(logging.INFO, package)  # so that the levels are put back afterwards
    (tmp_path / "hub.sqlite").write_text("Not a database. " * 100)
    settings = load_settings({f"{PREFIX}DATA_DIR": str(tmp_path)})
    with pytest.raises(SystemExit, match="4"):
        _Gunicorn(settings, "127.0.0.1:0").load()
    assert "file is not a database" in caplog.text
