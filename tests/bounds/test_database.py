"""One snapshot a request, and a bounded wait to write."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import pytest
from sqlalchemy import select, text, update
from sqlalchemy.exc import DBAPIError
from werkzeug.test import EnvironBuilder

from app.db import database
from app.db.database import DatabaseBusyError, is_disk_full, is_outage
from app.errors import HubError
from app.hub import Hub
from app.limits import ConcurrencyLimit
from app.models.state import HubState, mark_changed
from app.timeline.follow import follow
from app.timeline.opml import import_opml
from app.web.api import actions
from app.web.context import reads
from tests.directory.inspection import during_next_read
from tests.follower import opml
from tests.maintenance.populated import BLOG, serve_blog

GENERATION = select(HubState.generation)


@pytest.fixture
def _one_long_list(monkeypatch):
    monkeypatch.setattr(actions, "LONG_LISTS", ConcurrencyLimit(1, timeout=0))


@contextmanager
def another_writer(site):
    with closing(Hub(site.hub.settings)) as other, other.db.write():
        yield


def test_a_request_reads_one_snapshot_until_it_writes(site):
    with closing(Hub(site.hub.settings)) as other, site.app.test_request_context():
        assert reads().scalar(GENERATION) == 0
        with other.db.write() as session:
            mark_changed(session)
        with site.hub.db.read() as session:
            assert (session is reads(), session.scalar(GENERATION)) == (True, 0)
        with site.hub.db.write():
            assert site.hub.db.snapshots.pool.checkedout() == 0
        assert reads().scalar(GENERATION) == 1


def test_a_write_through_a_snapshot_fails(site):
    with site.app.test_request_context(), pytest.raises(DBAPIError, match=r"read-?only"):
        reads().execute(update(HubState).values(generation=9))


def test_a_request_holds_no_connection_while_it_waits_on_the_network(site, web):
    held, ada = [], site.signed_in()
    serve_blog(web, "first")
    during_next_read(web, BLOG, lambda: held.append(site.hub.db.snapshots.pool.checkedout()))
    assert (ada.get(f"/search?q={BLOG}").status_code, held) == (200, [0])


def test_more_readers_than_connections_all_get_their_page(site, web):
    cookie = site.signed_in().client.get_cookie("rssnetwork")
    serve_blog(web, "first")
    follow(site.hub, 1, BLOG)
    together = threading.Barrier(2 * database.READ_CONNECTIONS)

    def read(_):
        client = site.app.test_client(use_cookies=False)
        together.wait()
        return client.get("/reading", headers={"Cookie": f"rssnetwork={cookie.value}"}).status_code

    with ThreadPoolExecutor(together.parties) as pool:
        assert set(pool.map(read, range(together.parties))) == {200}
    assert site.hub.db.snapshots.pool.checkedout() == 0


def test_while_another_process_writes_reads_go_on_and_writes_get_503(site, web, monkeypatch):
    monkeypatch.setattr(database, "REQUEST_TIMEOUT", 0.1)
    ada, server = site.signed_in(), site.reader()
    with another_writer(site):
        assert [ada.get(path).status_code for path in ("/reading", "/healthz", "/people.json")] == [200] * 3
        refused = site.nudge(server)
    assert (refused.status_code, refused.headers["Retry-After"], site.status(server)) == (503, "5", None)
    assert site.nudge(server).status_code == 202


@pytest.mark.sqlite_only
def test_so_too_when_the_lock_is_some_other_programs(site):
    with closing(sqlite3.connect(site.hub.db.file, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseBusyError), site.hub.db.write(timeout=0.05):
            pass


@pytest.mark.sqlite_only
def test_no_other_process_can_commit_during_the_checkpoint_after_a_commit(site):
    """SQLite's own lock is free by then, which is what lets its WAL-reset bug in."""
    with (
        closing(Hub(site.hub.settings)) as other,
        site.hub.db.write_lock.held(1),
        pytest.raises(DatabaseBusyError),
        other.db.write(timeout=0.05),
    ):
        pass


def test_a_bad_value_is_told_from_an_outage(site):
    # PostgreSQL's complaint of an index entry that is too long speaks of a "full" text index.
    too_long = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"
    origin = "NULL" if site.hub.db.is_sqlite else too_long
    with pytest.raises(DBAPIError) as raised, site.hub.db.write() as session:
        session.execute(text(f"INSERT INTO robots_files (origin, expires_at) VALUES ({origin}, 0)"))
    assert (is_outage(raised.value), is_disk_full(raised.value)) == (False, False)


@pytest.mark.sqlite_only
def test_a_full_disk_is_known_by_its_code(site):
    with pytest.raises(DBAPIError) as raised, site.hub.db.write() as session:
        session.execute(text("PRAGMA max_page_count = 1"))
        session.execute(update(HubState).values(rules_html="x" * 2_000_000))
    assert (is_outage(raised.value), is_disk_full(raised.value)) == (True, True)


def test_an_old_sqlite_is_named_at_start(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(HubError, match=r"needs SQLite 3\.35\.5 or newer"):
        database.make_engine("sqlite:///hub.sqlite")


def test_a_read_that_cannot_be_stored_leaves_no_lease_behind(site, web, monkeypatch):
    monkeypatch.setattr(database, "REQUEST_TIMEOUT", 0.05)
    serve_blog(web, "first")
    with ExitStack() as stuck:
        during_next_read(web, BLOG, lambda: stuck.enter_context(another_writer(site)))
        assert site.client.get(f"/v1/web-feeds/preview?url={BLOG}").status_code == 503
    serve_blog(web, "second")
    assert site.json(f"/v1/web-feeds/preview?url={BLOG}")["items"][0]["title"] == "second"


@pytest.mark.parametrize("accept", ["text/html", "*/*"])
@pytest.mark.usefixtures("_one_long_list")
def test_a_refused_form_gives_back_its_long_lists_slot(site, accept):
    ada = site.signed_in()
    import_opml(site.hub, 1, opml(*(f"{BLOG}?{number}" for number in range(201))))
    for path in ("/reading/follow", "/reading/import") * 2:
        with ada.post(path, {"Accept": accept}, url="not an address") as refusal:
            assert refusal.status_code == (303 if accept == "text/html" else 400)
        for method in (ada.client.head, ada.get):
            with method("/reading/feeds") as listing:
                assert listing.status_code == 200


@pytest.mark.parametrize("failing", ["view", "hook", "server"])
@pytest.mark.usefixtures("_one_long_list")
def test_a_request_that_fails_gives_back_its_long_lists_slot(site, monkeypatch, failing):
    def fail(*_):
        raise RuntimeError("broken")

    ada = site.bearer()
    import_opml(site.hub, 1, opml(*(f"{BLOG}?{number}" for number in range(201))))
    with monkeypatch.context() as broken:
        if failing == "view":
            broken.setattr(actions, "list_follows", fail)
        elif failing == "hook":
            broken.setitem(site.app.after_request_funcs, None, [fail])
        with pytest.raises(RuntimeError) as kept:  # its traceback keeps the collector from hiding a leak
            site.app(EnvironBuilder("/v1/me/web-feeds", headers=ada).get_environ(), fail)
    assert (str(kept.value), site.client.get("/v1/me/web-feeds", headers=ada).status_code) == ("broken", 200)


@pytest.mark.usefixtures("_one_long_list")
def test_only_a_few_long_lists_are_on_their_way_at_once(site):
    ada, bo = site.bearer(), site.bearer("bo")
    import_opml(site.hub, 1, opml(*(f"{BLOG}?{number}" for number in range(201))))
    with site.client.get("/v1/me/web-feeds", headers=ada):
        assert [site.client.get("/v1/me/web-feeds/opml", headers=who).status_code for who in (ada, bo)] == [
            503,
            200,
        ]
    assert site.client.get("/v1/me/web-feeds/opml", headers=ada).status_code == 200
