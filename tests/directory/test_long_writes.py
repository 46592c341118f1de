"""Bulk work shares transactions on a large SQLite file, and gives way to any other writer."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from app.db.database import Database, make_engine
from app.demo.reader_server import Shared
from app.directory.crawl import writer
from app.directory.crawl.crawler import Crawler
from app.directory.dirty import drain
from app.errors import HubError
from app.fetch.pool import FetchPool
from app.hub import Hub
from app.models.directory import Share
from app.models.host_backoff import backoffs
from app.models.state import HubState, mark_changed
from app.protocol.urls import host_of
from tests.directory.inspection import STORY, article
from tests.processes import PATIENCE, eventually

pytestmark = pytest.mark.sqlite_only

PEOPLE = 9


@pytest.fixture
def _large(monkeypatch):
    """Each feed is a batch, they all fit one transaction, and the backlog goes to the disk."""
    monkeypatch.setattr(Database, "batches_per_write", 100)
    monkeypatch.setattr(writer, "_BATCH_BYTES", 500)
    monkeypatch.setattr(writer, "_BATCH_SECONDS", PATIENCE)
    monkeypatch.setattr(writer, "_IDLE_SECONDS", PATIENCE)


@pytest.fixture
def server(site):
    server = site.reader()
    for number in range(PEOPLE):
        own = Shared(f"{STORY}/{number}", site.ago(hours=1))
        server.share(f"p{number}", Shared(STORY, site.ago(hours=2)), own)
    return server


@pytest.fixture(params=["thread", "process"])
def other(request, site):
    """Another writer's database. A second `Hub` shares no lock in memory, like another process."""
    with closing(Hub(site.hub.settings)) as hub:
        yield (site.hub if request.param == "thread" else hub).db


def before_each_batch(monkeypatch, action):
    def sync(session, reads, now):
        action(session, reads)
        real(session, reads, now)

    real = writer.sync_shares
    monkeypatch.setattr(writer, "sync_shares", sync)


def count_shares(database):
    with database.write(timeout=PATIENCE) as session:
        return session.scalar(select(func.count(Share.id)))


def test_transactions_grow_with_the_file_while_the_disk_has_room(site, monkeypatch):
    database, size = site.hub.db, site.hub.db.file.stat().st_size
    assert database.batches_per_write == 1
    monkeypatch.setattr("app.db.database._FILE_BYTES_PER_BATCH", size // 8)
    assert database.batches_per_write == 8
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size // 2))
    assert database.batches_per_write == 2


def test_a_slow_commit_halves_them(site, monkeypatch):
    database = site.hub.db
    monkeypatch.setattr("app.db.database._FILE_BYTES_PER_BATCH", database.file.stat().st_size // 8)
    count_shares(database)
    assert database.batches_per_write == 8
    monkeypatch.setattr("app.db.database._SLOW_COMMIT_SECONDS", -1)
    count_shares(database)
    assert database.batches_per_write == 4


def test_a_waiting_process_is_seen_through_a_symbolic_link(site, tmp_path):
    (link := tmp_path / "link.sqlite").symlink_to(site.hub.db.file)
    one, two = (Database(make_engine(f"sqlite:///{link}")) for _ in range(2))
    with closing(one), closing(two), ThreadPoolExecutor(1) as pool, one.write():
        assert not one.write_lock.is_wanted
        pool.submit(count_shares, two)
        eventually(lambda: one.write_lock.is_wanted)


@pytest.mark.usefixtures("_large")
def test_a_crawls_batches_share_a_transaction(site, server, monkeypatch):
    sessions = []
    before_each_batch(monkeypatch, lambda session, _: sessions.append(session))
    assert site.admit(server).feeds_changed == PEOPLE
    assert (len(sessions), len(set(sessions)), len(article(site)["shares"])) == (PEOPLE, 1, PEOPLE)


@pytest.mark.usefixtures("_large")
def test_a_crawl_commits_for_a_writer_that_waits(site, server, other, monkeypatch):
    waiting = []

    def start_waiting(*_):
        if not waiting:
            waiting.append(pool.submit(count_shares, other))
        eventually(lambda: waiting[0].done() or site.hub.db.write_lock.is_wanted)

    before_each_batch(monkeypatch, start_waiting)
    with ThreadPoolExecutor(1) as pool:
        site.admit(server)
    assert 0 < waiting[0].result() < count_shares(other) == 2 * PEOPLE


@pytest.mark.usefixtures("_large")
def test_a_feed_that_cannot_be_stored_fails_no_other(site, server, monkeypatch, caplog):
    def refuse_one(_, reads):
        if any(read.url == server.feed_url("p4") for read in reads):
            raise ValueError("a value that the database refuses")

    before_each_batch(monkeypatch, refuse_one)
    site.admit(server)
    assert [number for number in range(PEOPLE) if not article(site, f"{STORY}/{number}")] == [4]
    assert len(article(site)["shares"]) == PEOPLE - 1
    assert caplog.messages.count(f"Storing {server.feed_url('p4')} crashed") == 1


@pytest.mark.usefixtures("_large")
def test_recomputing_commits_for_a_writer_that_waits(site, other):
    def generation():
        with other.write(timeout=PATIENCE) as session:
            return session.scalar(select(HubState.generation))

    def batch(session):
        sessions.append(session)
        mark_changed(session)
        if len(sessions) == 3:
            waiting.append(pool.submit(generation))
        if waiting:
            eventually(lambda: waiting[0].done() or site.hub.db.write_lock.is_wanted)

    sessions, waiting = [], []
    with ThreadPoolExecutor(1) as pool:
        drain(site.hub, lambda _: len(sessions) < 20, batch)
    assert len(set(sessions[:3])) == 1
    assert 3 <= waiting[0].result() < 20


@pytest.mark.usefixtures("_large")
def test_a_stopped_crawl_keeps_what_it_has_stored_and_the_rest_stays_due(site, server, monkeypatch):
    site.nudge(server)
    site.rule("approve", server)
    stop = threading.Event()
    with monkeypatch.context() as stopping:
        before_each_batch(stopping, lambda *_: stop.set())
        stopping.setattr("app.directory.crawl.crawler._CLOSING_SECONDS", 0)
        FetchPool([Crawler(site.hub)]).run(stop)
    stored = count_shares(site.hub.db) // 2
    assert 0 < stored < PEOPLE
    assert site.crawl().feeds_changed == PEOPLE - stored
    assert len(article(site)["shares"]) == PEOPLE


@pytest.mark.usefixtures("_large")
def test_a_backlog_that_the_disk_cannot_hold_is_read_again(site, server, monkeypatch, caplog):
    with monkeypatch.context() as full:
        full.setattr("tempfile.TemporaryFile", lambda **_: Path("/dev/full").open("w+b"))  # noqa: SIM115
        with pytest.raises(HubError, match="could not set aside what it has read: No space left"):
            site.admit(server)
    assert (site.crawl().feeds_changed, len(article(site)["shares"])) == (PEOPLE, PEOPLE)
    assert "crashed" not in caplog.text


@pytest.mark.usefixtures("_large")
def test_a_refusal_is_recorded_while_other_servers_are_still_read(site, web, server):
    def is_backing_off():
        with site.hub.db.read() as session:
            return backoffs(session, {host_of(server.feed_url("p0"))}, site.hub.now())

    slow, seen = site.reader("slow.test").share("ada"), []
    web.resources[server.feed_url("p0")].status = 429
    web.resources[slow.feed_url("ada")].before = lambda: seen.append(eventually(is_backing_off, 8))
    assert (site.admit(server, slow).feeds_failed, len(seen)) == (1, 1)


def test_a_feed_that_is_twice_in_one_batch_is_stored_once(site, server, monkeypatch):
    before_each_batch(monkeypatch, lambda _, reads: reads.extend(reads.copy()))
    site.admit(server)
    assert count_shares(site.hub.db) == 2 * PEOPLE
