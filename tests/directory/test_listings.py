"""`updatedAt` and the ETag move when a document's content does, and only then."""

from app.demo.reader_server import Shared
from app.protocol.article_key import article_key
from tests.directory.inspection import STORY


def test_each_change_moves_just_the_documents_that_it_changes(site, web, listed):
    other = site.reader("two.test", shares_url="https://two.test").share("bob", Shared(STORY))
    site.admit(other)
    paths = {
        "servers": "/servers.json",
        "people": "/people.json",
        "one": f"/servers/{listed.name}.json",
        "two": f"/servers/{other.name}.json",
        "status": f"/status/{listed.name}.json",
        "trending": "/trending.json?window=month",
        "article": f"/articles/{article_key(STORY)}.json",
    }

    def look():
        responses = {name: site.client.get(path) for name, path in paths.items()}
        return {
            name: (each.json["updatedAt"], each.headers["ETag"], each.text)
            for name, each in responses.items()
        }

    def moved_by_a_crawl():
        before = look()
        site.wait(hours=25)
        site.crawl()
        after = look()
        moved = {name for name in paths if before[name] != after[name]}
        assert all(after[name][0] > before[name][0] and after[name][1] != before[name][1] for name in moved)
        return moved

    assert moved_by_a_crawl() == set()
    listed.profile["updatedAt"] = listed.roster["updatedAt"] = "2027-01-01T00:00:00.000Z"
    site.nudge(listed.publish())
    assert moved_by_a_crawl() == set()
    listed.profile["description"] = "New"
    listed.publish()
    assert moved_by_a_crawl() == {"servers", "one"}
    listed.person("alice")["bio"] = "New"
    listed.publish()
    assert moved_by_a_crawl() == {"people", "one"}
    listed.share("carol", Shared(STORY))
    assert moved_by_a_crawl() == {"servers", "people", "one", "trending", "article"}
    listed.go_down()
    assert moved_by_a_crawl() == {"servers", "one"}
    assert moved_by_a_crawl() == set()


def test_two_changes_in_one_instant_are_told_apart(site, listed):
    etag = site.client.get("/people.json").headers["ETag"]
    site.nudge(listed.share("bob"))
    assert len(site.json("/people.json", headers={"If-None-Match": etag})["people"]) == 2
