import pytest

from app.demo.reader_server import Shared
from tests.directory.inspection import STORY


@pytest.fixture
def reader(site):
    """A server, not yet registered, where alice shared STORY an hour ago."""
    return _share_story(site, site.reader(shares_url="https://reader.one.test"))


@pytest.fixture
def listed(site, reader):
    site.admit_once("listed", lambda: [_share_story(site, reader)])
    return reader


def _share_story(site, server):
    return server.share("alice", Shared(STORY, site.ago(hours=1)))
