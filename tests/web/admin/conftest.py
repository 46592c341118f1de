import pytest

from tests.web.scenery import small_network


@pytest.fixture
def network(site):
    """Ask for it before `mod`: only an untouched site can take the saved copy."""
    return small_network(site)


@pytest.fixture
def mod(site):
    return site.signed_in("mo", moderator=True)
