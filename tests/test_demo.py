"""The demo's world is made by the real nudge, approval and crawl, so a change to those can break it."""

from app.accounts.users import sign_in
from app.demo.network import build_network
from tests.harness import Visitor


def test_the_demo_has_something_to_show_everywhere(site, web):
    world = build_network(web, site.hub.settings)
    assert {server["health"] for server in site.json("/servers.json")["servers"]} == {"ok", "stale"}
    assert all(len(site.trending(window)) >= 3 for window in ("day", "week", "month"))
    assert sign_in(site.hub, world.moderator, world.password)
    assert site.nudge(world.newcomer).status_code == 202
    for name in world.sites:
        assert site.json("/v1/web-feeds/preview", query_string={"url": name})["items"]
    assert (
        len(site.json("/topics.json")["topics"]) > 5
        and site.json("/trending.json?language=de&window=month")["articles"]
    )
    visitor = Visitor(site.app.test_client())
    visitor.post("/login", name=world.moderator, password=world.password)
    assert "one.echoes.example" in visitor.get("/admin/lockstep").text
    assert "People to follow" in visitor.get("/reading/popular").text
