from contextlib import ExitStack

import pytest
from hypothesis import settings

from app.demo.loopback import LoopbackWeb
from app.settings import PREFIX
from tests import postgres
from tests.harness import Site
from tests.processes import Process

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("sqlite_only") and postgres.SERVER_URL:
        pytest.skip("about SQLite alone")
    if item.get_closest_marker("postgres_only") and not postgres.SERVER_URL:
        pytest.skip("needs PostgreSQL: run under .ci/with-postgres")


@pytest.fixture(scope="session")
def _loopback(tmp_path_factory):
    with LoopbackWeb(tmp_path_factory.mktemp("web")) as web:
        yield web


@pytest.fixture
def web(_loopback):
    """An empty web on loopback, where every host name leads."""
    _loopback.resources, _loopback.requests, _loopback.certified_as, _loopback.latency = {}, [], {}, 0
    return _loopback


@pytest.fixture
def make_site(tmp_path_factory, web):
    """Makes hubs with empty databases, on PostgreSQL if TEST_POSTGRES_URL is set.

    Keywords are settings, as in `make_site(SIGNUP="closed")`.
    """
    with ExitStack() as stack:

        def make(**overrides):
            if postgres.SERVER_URL and "DATABASE_URL" not in overrides:
                overrides["DATABASE_URL"] = stack.enter_context(postgres.fresh_database())
            site = Site(tmp_path_factory.mktemp("hub"), web, overrides)
            stack.callback(site.close)
            return site

        yield make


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
