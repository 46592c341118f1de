import pytest

from app.fetch.fetcher import Fetcher
from app.settings import load_settings
from tests.processes import PATIENCE


@pytest.fixture
def fetcher(web):
    return Fetcher(load_settings(web.environ), seconds=PATIENCE)
