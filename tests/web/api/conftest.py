import pytest

from tests.web.api.contract import HeldClient


@pytest.fixture
def anyone(site):
    return HeldClient(site)


@pytest.fixture
def ada(site):
    return HeldClient(site, site.bearer("ada"))
