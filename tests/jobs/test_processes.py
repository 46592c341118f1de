"""Real processes on one database."""

import signal
import sys
import threading
from collections import Counter

import pytest
from sqlalchemy import func, select

from app.demo.reader_server import Shared
from app.directory.crawl.tasks import count_due
from app.models.directory import CrawlRun, Server, Share
from app.models.state import hub_state
from tests.processes import GUNICORN, HUB, PATIENCE, eventually, free_port, get

WSGI = ("-c", "python:jobs.gunicorn_options", f"--timeout={PATIENCE}", "wsgi:app")
# Answers are held back while another process starts, which may take longer than a read is allowed.
PATIENT_READS = f"""
import functools, app.hub
app.hub.Fetcher = functools.partial(app.hub.Fetcher, seconds={PATIENCE})"""
PATIENT_GUNICORN = f"""{PATIENT_READS}
import jobs.serving  # once, rather than in each worker
from gunicorn.app.wsgiapp import run
run()"""
# A crawl that takes on only a few servers at once, so that a small network is too much for one.
AT_ONCE = 4
SMALL_CRAWL = f"""{PATIENT_READS}
from app.cli.main import main
from app.directory.crawl import crawler
crawler.MAX_SERVERS = {AT_ONCE}
main()"""


class Network:
    """Approved servers that have not been crawled, with one feed each, which answers once `gate` is set."""

    def __init__(self, site, size):
        self.site, self.gate, self.feeds = site, threading.Event(), []
        for number in range(size):
            server = site.reader(f"reader.n{number}.test", shares_url=f"https://reader.n{number}.test")
            site.nudge(server.share("ada", Shared(f"https://news.test/{number}")))
            site.rule("approve", server)
            self.feeds.append(server.feed_url("ada"))
            site.web.resources[server.feed_url("ada")].before = lambda: self.gate.wait(PATIENCE)

    def reads(self):
        return Counter(request.url for request in self.site.web.requests if request.url in self.feeds)

    def stored(self, column):
        with self.site.hub.db.read() as session:
            return session.scalar(select(column))

    def is_crawled(self):
        return self.stored(func.count(Share.id)) == len(self.feeds) and not count_due(self.site.hub)


@pytest.mark.parametrize("kill", [False, True], ids=["both live", "one is killed"])
def test_two_processes_split_a_crawl(site, launch, kill):
    network = Network(site, AT_ONCE + 2)
    first = launch(site, sys.executable, "-c", SMALL_CRAWL, "crawl")
    eventually(lambda: len(network.reads()) == AT_ONCE)
    firsts = set(network.reads())
    second = launch(site, *HUB, "crawl")
    eventually(lambda: len(network.reads()) == len(network.feeds))
    assert network.stored(func.count(Server.holder.distinct())) == 2

    if kill:
        first.kill_all()
    network.gate.set()

    assert (first.wait(PATIENCE), second.wait(PATIENCE)) == (-signal.SIGKILL if kill else 0, 0)
    assert network.is_crawled()
    assert network.reads() == {url: 2 if kill and url in firsts else 1 for url in network.feeds}


@pytest.mark.parametrize("options", [(), ("--preload",)], ids=["plain", "preloaded"])
def test_several_workers_catch_up_at_start_and_crawl_exactly_once(site, launch, options):
    network, bind = Network(site, 3), f"127.0.0.1:{free_port()}"
    hub = launch(
        site,
        sys.executable,
        "-c",
        PATIENT_GUNICORN,
        *WSGI,
        "--workers=2",
        f"--bind={bind}",
        *options,
        SCHEDULER="on",
    )
    eventually(lambda: len(network.reads()) == 3)
    if site.hub.db.is_sqlite:  # a lock file shows that a scheduler has looked for work
        eventually(lambda: len(list(site.folder.glob("locks/*"))) == 2)
    network.gate.set()
    eventually(lambda: network.is_crawled() and network.stored(func.sum(CrawlRun.servers)) == 3)

    assert get(f"http://{bind}/healthz").json() == {"status": "ok", "database": "ok", "scheduler": "running"}
    with site.hub.db.read() as session:
        assert hub_state(session).ticked_at and hub_state(session).tidied_at
    hub.terminate()
    assert hub.wait(PATIENCE) == 0
    assert network.reads() == dict.fromkeys(network.feeds, 1)
    assert "ERROR" not in hub.output


def test_gunicorn_stops_on_a_bad_setting_and_names_it(site, launch):
    hub = launch(site, *GUNICORN, *WSGI, f"--bind=127.0.0.1:{free_port()}", SIGNUP="sometimes")
    assert hub.wait(PATIENCE) != 0
    assert "RSSNETWORK_SIGNUP: must be open or closed" in hub.output
    assert "Traceback" not in hub.output


def test_with_the_scheduler_off_the_crawl_command_does_the_chores_and_the_export(make_site, tmp_path):
    site = make_site(EXPORT_DIR=str(tmp_path))
    site.nudge(site.reader())
    result = site.run("crawl")
    assert (result.returncode, result.stderr) == (0, "")
    assert (tmp_path / "status" / "reader.one.test.json").exists()
    with site.hub.db.read() as session:
        assert hub_state(session).tidied_at
