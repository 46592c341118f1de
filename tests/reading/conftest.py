import pytest

from tests.kept_site import kept_site, site  # noqa: F401
from tests.reading.follower import Follower


@pytest.fixture
def ada(site):  # noqa: F811
    return Follower(site, "ada")


@pytest.fixture
def bo(site):  # noqa: F811
    return Follower(site, "bo")
