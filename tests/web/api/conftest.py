import pytest

from tests.web.api.contract import HeldClient
from tests.web.api.passwords import one_password_hash  # noqa: F401


@pytest.fixture
def anyone(site):
    return HeldClient(site)


@pytest.fixture
def ada(site):
    return HeldClient(site, site.bearer("ada"))
