import threading

import pytest

from app.errors import HubError
from jobs import scheduler
from jobs.scheduler import Scheduler
from jobs.tasks import Job
from tests.processes import eventually


@pytest.fixture
def start(make_site):
    started = []

    def start(site):
        started.append(Scheduler(site.app))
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

    def fail():
        failures.append(1)
        raise HubError("It broke.")

    def jobs_for(app, stop: threading.Event):
        return [Job("frail", 0.02, fail), Job("slow", 0.02, lambda: (slow_runs.append(1), stop.wait()))]

    monkeypatch.setattr(scheduler, "jobs_for", jobs_for)
    monkeypatch.setattr(scheduler, "_REST_AFTER_FAILURE", 0)
    start(site)
    eventually(lambda: len(failures) >= 4)
    assert "The frail job stopped. It broke." in caplog.text
    assert slow_runs == [1]
