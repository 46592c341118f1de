import pytest

from app.demo.reader_server import Shared
from tests.directory.looking import STORY
from tests.kept_site import kept_site, site  # noqa: F401


@pytest.fixture
def reader(site):  # noqa: F811
    """A server, not yet registered, where alice shared STORY an hour ago."""
    return site.reader(shares_url="https://reader.one.test").share("alice", Shared(STORY, site.ago(hours=1)))


@pytest.fixture
def listed(site, reader):  # noqa: F811
    site.admit(reader)
    return reader
