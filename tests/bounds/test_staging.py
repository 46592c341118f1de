"""A large roster is written ahead in parts, and ends up right whatever comes between them."""

import pytest
from sqlalchemy import select

from app.directory.registration import store
from app.directory.registration.reader import read_documents
from app.models.directory import Person, Server, SharedFeed


@pytest.fixture
def server(site, monkeypatch):
    monkeypatch.setattr(store, "_BYTES_PER_WRITE", 500)
    monkeypatch.setattr(store, "_FEEDS_AT_ONCE", 5)
    server = site.reader()
    site.admit(everyone(server, "old"))
    return server


def everyone(server, word):
    server.roster["users"] = {f"p{n}": {"bio": word} for n in range(12)}
    for handle in server.roster["users"]:
        server.roster["users"][handle] |= {"displayName": handle, "feeds": []}
        server.write_feed(handle, title=word)
    return server.publish()


def stored(site, column):
    with site.hub.db.read() as session:
        return set(session.scalars(select(column)))


def words_indexed(site):
    return {terms.split()[-1] for terms in stored(site, Person.terms)}


@pytest.mark.parametrize(("in_parts", "feeds_at_once"), [(True, 5), (True, 10**9), (False, 5)])
@pytest.mark.parametrize("word", ["old", "new", "other"])
def test_the_crawl_mends_what_interrupted_staging_left(
    site, server, monkeypatch, word, in_parts, feeds_at_once
):
    with read_documents(site.hub, everyone(server, "new").name) as found:
        store.stage_roster(site.hub, found)
    assert words_indexed(site) == stored(site, SharedFeed.title) == {"new"}
    assert stored(site, Person.bio) == {"old"}
    monkeypatch.setattr(store, "_BYTES_PER_WRITE", 500 if in_parts else 10**9)
    monkeypatch.setattr(store, "_FEEDS_AT_ONCE", feeds_at_once)
    everyone(server, word)
    site.crawl(force=True)
    assert words_indexed(site) == stored(site, Person.bio) == stored(site, SharedFeed.title) == {word}
    assert stored(site, Server.staging_token) == {None}


def test_staging_stops_once_another_roster_is_stored(site, server, monkeypatch):
    portions = store._batches

    def interrupted(*given):
        for some in portions(*given):
            yield some
            monkeypatch.setattr(store, "_batches", portions)
            site.nudge(everyone(server, "old"))

    with read_documents(site.hub, everyone(server, "new").name) as found:
        monkeypatch.setattr(store, "_batches", interrupted)
        store.stage_roster(site.hub, found)
    assert words_indexed(site) == stored(site, SharedFeed.title) == {"old"}
