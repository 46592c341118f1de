from tests.models.released import upgrade_from_release
from tests.upkeep.lived_in import rows


def test_the_directory_opens_whole_less_the_profiles_of_those_who_left(site):
    upgrade_from_release(site)
    assert site.handles() == ["alice", "bob"]
    assert [article["title"] for article in site.trending()] == ["Why the tide is late"]
    assert site.json("/status/reader.gone.test.json")["status"] == "delisted"
    servers = str(rows(site.hub.db)["servers"])
    assert [word in servers for word in ("Wim", "Greta", "greta", "lake", "https://gone.test")] == [True] + [
        False
    ] * 4


def test_a_listing_that_is_built_again_is_the_same(site):
    upgrade_from_release(site)
    before = site.json("/people.json")
    site.restrict("person", "nobody@reader.one.test")  # which builds the listing again
    assert site.json("/people.json") == before
