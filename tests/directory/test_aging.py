from app.directory.aggregate import aggregate
from app.models.state import hub_state
from tests.directory.inspection import article, health, read_after


def test_stale_then_unreachable_then_hidden_then_well(site, listed):
    def after(**length):
        read_after(site, **length)
        server = site.json(f"/servers/{listed.name}.json")
        assert len(server["people"]) == server["peopleCount"] == len(site.handles()) == bool(article(site))
        return server["health"], server["peopleCount"]

    listed.go_down()
    assert after(days=1) == ("ok", 1)
    assert after(seconds=1) == ("stale", 1)
    assert after(days=6, seconds=-1) == ("stale", 1)
    assert after(seconds=1) == ("unreachable", 1)
    assert after(days=23, seconds=-1) == ("unreachable", 1)
    assert after(seconds=1) == ("unreachable", 0)
    listed.publish()
    assert after(days=1) == ("ok", 1)


def test_a_server_that_was_not_tried_is_not_ailing(site, listed):
    site.wait(days=40)
    aggregate(site.hub)
    assert (health(site, listed), site.handles()) == ("ok", ["alice"])


def test_when_nearly_all_fail_the_hub_suspects_itself_and_hides_nobody(site):
    def in_outage():
        with site.hub.db.read() as session:
            return hub_state(session).outage_since is not None

    readers = [site.reader(f"s{n}.test", shares_url=f"https://s{n}.test").share(f"p{n}") for n in range(5)]
    site.admit(*readers)
    for reader in readers[1:]:
        reader.go_down()
    read_after(site, days=31)
    assert (in_outage(), len(site.handles())) == (True, 5)

    # The first sign of recovery hides nobody either: the others are tried first.
    for reader in readers[1:4]:
        reader.publish()
    site.nudge(readers[1])
    aggregate(site.hub)
    assert (in_outage(), len(site.handles())) == (False, 5)
    site.crawl()
    assert site.handles() == ["p0", "p1", "p2", "p3"]
