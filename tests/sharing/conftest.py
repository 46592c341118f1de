import pytest

from tests.sharing.sharer import HOST


@pytest.fixture
def home(make_site):
    return make_site(BASE_URL=f"https://{HOST}", SHARING="open")
