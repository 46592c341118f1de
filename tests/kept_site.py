"""A `site` that is emptied between tests instead of rebuilt, which is several times quicker.

A folder opts in by importing both fixtures in its conftest.py.
"""

from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from sqlalchemy import delete, select, update

from app.directory.listings import later_than
from app.models.base import Base
from app.models.directory import Document
from app.models.state import HubState, mark_changed
from tests import postgres
from tests.harness import Site


@pytest.fixture(scope="session")
def kept_site(tmp_path_factory, _loopback):
    with ExitStack() as stack:
        overrides = {}
        if postgres.SERVER_URL:
            overrides["DATABASE_URL"] = stack.enter_context(postgres.fresh_database())
        kept = Site(tmp_path_factory.mktemp("hub"), _loopback, overrides)
        stack.callback(kept.close)
        yield kept


@pytest.fixture
def site(kept_site, web):
    kept_site.now = datetime.now(UTC).replace(microsecond=0)
    with kept_site.hub.db.write() as session:
        for table in reversed(Base.metadata.sorted_tables):
            if table not in (HubState.__table__, Document.__table__):
                session.execute(delete(table))
        for document in session.scalars(select(Document)):
            document.content, document.updated_at = None, later_than(document.updated_at, kept_site.now)
        session.execute(update(HubState).values(published_at=None, outage_since=None))
        mark_changed(session)
    return kept_site
