import pytest

from tests.reading.follower import Follower


@pytest.fixture
def ada(site):
    return Follower(site, "ada")


@pytest.fixture
def bo(site):
    return Follower(site, "bo")
