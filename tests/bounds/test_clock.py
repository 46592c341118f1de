from app.demo.reader_server import Shared
from app.timeline.follow import follow
from tests.directory.inspection import STORY, read_after, shared_at
from tests.maintenance.populated import BLOG, serve_blog


def test_a_clock_that_was_a_year_ahead_stops_nothing(site, web):
    server, resting = site.reader().share("alice"), site.reader("b.test")
    site.admit(server, resting)
    serve_blog(web, "first")
    follow(site.hub, site.account().id, BLOG)
    web.serve(resting.record_url, status=429, Retry_After="60")
    read_after(site, days=365)
    assert {server.feed_url("alice"), resting.record_url, BLOG} <= set(read_after(site, days=-365, minutes=1))
    assert read_after(site, seconds=1) == []
    resting.publish()
    read_after(site, days=1)
    assert site.status(resting) == "listed"


def test_a_clock_that_is_behind_moves_no_stored_time(site):
    times = {STORY: site.ago(hours=1), "https://news.test/undated": None}
    server = site.reader().share("alice", *(Shared(url, at) for url, at in times.items()))
    site.admit(server)
    before = [shared_at(site, url) for url in times]
    server.share("alice", *(Shared(url, at, "Edited") for url, at in times.items()))
    assert server.feed_url("alice") in read_after(site, days=-40)
    assert [shared_at(site, url) for url in times] == before
