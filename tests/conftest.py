import gc
from contextlib import ExitStack, nullcontext

import pytest
from hypothesis import HealthCheck, settings

from app.demo.loopback import LoopbackWeb
from app.hub import Hub
from app.interpreter import collect_less_often
from app.settings import PREFIX, load_settings
from tests import postgres
from tests.empty_sites import EmptySites
from tests.follower import Follower
from tests.processes import PATIENCE, Process
from tests.web.sample_site import small_network

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")
collect_less_often()


def pytest_collection_finish():
    gc.freeze()  # the collector would otherwise keep walking every library


def pytest_runtest_setup(item):
    if item.get_closest_marker("sqlite_only") and postgres.SERVER_URL:
        pytest.skip("about SQLite alone")
    if item.get_closest_marker("postgres_only") and not postgres.SERVER_URL:
        pytest.skip("needs PostgreSQL: run under .ci/with-postgres")


@pytest.fixture(autouse=True)
def _cheap_passwords(monkeypatch):
    """Still scrypt, but without the cost that is its purpose. Commands and servers keep the real one."""
    monkeypatch.setattr("app.accounts.passwords._METHOD", "scrypt:1024:8:1")
    monkeypatch.setattr("app.accounts.passwords._DECOY", f"scrypt:1024:8:1$decoy${'0' * 128}")


@pytest.fixture(autouse=True)
def _patient_writers(monkeypatch):
    """A busy machine must not turn a queue of writers into a 503. Tests of the queue set their own limit."""
    monkeypatch.setattr("app.db.database.REQUEST_TIMEOUT", PATIENCE)


@pytest.fixture(scope="session")
def _loopback(tmp_path_factory):
    with LoopbackWeb(tmp_path_factory.mktemp("web")) as web:
        web.tls.num_tickets = 0  # nobody resumes a session, and making them is slow
        yield web


@pytest.fixture
def web(_loopback):
    """An empty web on loopback, where every host name leads."""
    _loopback.resources, _loopback.requests, _loopback.certified_as, _loopback.latency = {}, [], {}, 0
    return _loopback


@pytest.fixture(scope="session")
def _empty_database(tmp_path_factory):
    """Migrated once and then copied, which is quicker: a SQLite file, or a PostgreSQL database's name."""
    with postgres.fresh_database() if postgres.SERVER_URL else nullcontext("") as url:
        folder = tmp_path_factory.mktemp("empty")
        hub = Hub(load_settings({f"{PREFIX}DATA_DIR": str(folder), f"{PREFIX}DATABASE_URL": url}))
        hub.close()
        yield hub.db.engine.url.database


@pytest.fixture(scope="session")
def _empty_sites(tmp_path_factory, _loopback, _empty_database):
    with EmptySites(tmp_path_factory, _loopback, _empty_database) as sites:
        yield sites


@pytest.fixture
def make_site(_empty_sites, web):
    """Gives hubs with empty databases, on PostgreSQL if TEST_POSTGRES_URL is set.

    Keywords are settings, as in `make_site(SIGNUP="closed")`. Change a site in no other way than through
    `monkeypatch`: a later test gets the same app.
    """
    with ExitStack() as stack:
        yield lambda **overrides: stack.enter_context(_empty_sites.lend(overrides))


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def launch(make_site, tmp_path_factory):
    """Starts programs with a site's settings, and any others given. They end before its database does."""
    started = []

    def start(site, *command, **overrides):
        environ = site.environ | {PREFIX + name: str(value) for name, value in overrides.items()}
        started.append(Process(command, environ, tmp_path_factory.mktemp("process") / "log"))
        return started[-1]

    yield start
    for process in started:
        process.kill_all()
        print(process.args, process.output)  # pytest shows it when the test fails


@pytest.fixture
def ada(site):
    return Follower(site, "ada")


@pytest.fixture
def bo(site):
    return Follower(site, "bo")


@pytest.fixture
def network(site):
    """Ask for it before `mod`: only an untouched site can take the saved copy."""
    return small_network(site)


@pytest.fixture
def mod(site):
    return site.signed_in("mo", moderator=True)
