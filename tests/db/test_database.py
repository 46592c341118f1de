from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from app.db.database import make_engine
from app.errors import HubError
from app.hub import Hub
from app.models.state import HubState, hub_state, mark_changed

GENERATION = select(HubState.generation)


def test_writers_with_their_own_connections_lose_no_update(site):
    def count(_):
        hub = Hub(site.hub.settings)
        for _ in range(20):
            with hub.db.write() as session:
                hub_state(session).generation += 1
        hub.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(count, range(3)))
    with site.hub.db.read() as session:
        assert session.scalar(GENERATION) == 60


def test_a_read_sees_one_moment_and_blocks_no_writer(site):
    with site.hub.db.read() as reading:
        assert reading.scalar(GENERATION) == 0
        with site.hub.db.write() as writing:
            mark_changed(writing)
        assert reading.scalar(GENERATION) == 0
    with site.hub.db.read() as reading:
        assert reading.scalar(GENERATION) == 1


def test_a_write_that_fails_leaves_nothing(site):
    with pytest.raises(KeyError), site.hub.db.write() as session:
        mark_changed(session)
        raise KeyError
    with site.hub.db.read() as session:
        assert session.scalar(GENERATION) == 0


def test_a_malformed_url_is_named_without_its_password():
    with pytest.raises(HubError, match="RSSNETWORK_DATABASE_URL") as refusal:
        make_engine("postgresql+psycopg://hub:sesame/hub")
    assert "sesame" not in str(refusal.value)
