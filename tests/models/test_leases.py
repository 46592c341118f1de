import os

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import DBAPIError

from app.directory.crawl.tasks import claim_tasks
from app.hub import Hub
from app.models.directory import Server
from tests import postgres
from tests.processes import eventually


@pytest.fixture
def other(site):
    """A second hub on the database, which holds the lease on the only server."""
    server = site.reader()
    site.nudge(server)
    site.rule("approve", server)
    hub = Hub(site.hub.settings, lambda: site.now)
    assert len(claim_tasks(hub, 5)) == 1
    yield hub
    hub.close()


def test_a_living_holder_keeps_its_lease_until_it_runs_out(site, other):
    assert claim_tasks(site.hub, 5) == []
    site.wait(minutes=21)
    assert len(claim_tasks(site.hub, 5)) == 1


def test_a_departed_holder_loses_it_at_once(site, other):
    other.close()
    assert eventually(lambda: claim_tasks(site.hub, 5))  # PostgreSQL ends the session in its own time
    with site.hub.db.read() as session:
        assert session.scalar(select(Server.holder)) == site.hub.leases.holder()


@pytest.mark.sqlite_only
def test_only_the_lock_files_of_the_dead_are_removed(site, other):
    locks = site.folder / "locks"
    [living] = locks.iterdir()
    for name in ("dead", "another file"):
        (locks / name).touch()
    for path in locks.iterdir():
        os.utime(path, (0, 0))
    (locks / "abc").touch()  # just made, and not yet locked
    site.hub.leases.remove_leftover_files()
    assert {path.name for path in locks.iterdir()} == {living.name, "abc", "another file"}


@pytest.mark.postgres_only
@pytest.mark.parametrize("outage", [False, True], ids=["at once", "after an outage"])
def test_a_holder_whose_connection_was_cut_announces_itself_again(site, other, outage):
    before = other.leases.holder()
    with site.hub.db.read() as session:
        here = "(SELECT oid FROM pg_database WHERE datname = current_database())"
        holders = f"pg_locks WHERE locktype = 'advisory' AND database = {here}"
        session.execute(text(f"SELECT pg_terminate_backend(pid, 5000) FROM {holders}"))
    if outage:
        allow = f"ALTER DATABASE {other.db.engine.url.database} ALLOW_CONNECTIONS"
        postgres.execute(postgres.SERVER_URL, f"{allow} false")
        other.db.close()
        with pytest.raises(DBAPIError):
            other.leases.holder()
        postgres.execute(postgres.SERVER_URL, f"{allow} true")
    assert other.leases.holder() != before
    assert len(claim_tasks(other, 5)) == 1
    assert claim_tasks(site.hub, 5) == []
