import pytest
from hypothesis import settings

from app.demo.loopback import LoopbackWeb
from tests.harness import Site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
    """Makes hubs with empty databases. Keywords are settings, as in `make_site(SIGNUP="closed")`."""
    sites = []

    def make(**overrides):
        sites.append(Site(tmp_path_factory.mktemp("hub"), web, overrides))
        return sites[-1]

    yield make
    for site in sites:
        site.close()


@pytest.fixture
def site(make_site):
    return make_site()
