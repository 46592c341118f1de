import pytest

from tests.web.oauth.app import App


@pytest.fixture
def app(site):
    return App(site)


@pytest.fixture
def ada(site):
    return site.signed_in("ada")
