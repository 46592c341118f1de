import pytest

from app.demo.reader_server import Shared
from tests.directory.looking import STORY


@pytest.fixture
def reader(site):
    """A server, not yet registered, where alice shared STORY an hour ago."""
    return site.reader(shares_url="https://reader.one.test").share("alice", Shared(STORY, site.ago(hours=1)))


@pytest.fixture
def listed(site, reader):
    site.admit(reader)
    return reader
