"""The demo's world is made by the real nudge, approval and crawl, so a change to those can break it."""

from app.accounts.users import sign_in
from app.demo.world import build_world


def test_the_demo_has_something_to_show_everywhere(site, web):
    world = build_world(web, site.hub.settings)
    assert {server["health"] for server in site.json("/servers.json")["servers"]} == {"ok", "stale"}
    assert all(len(site.trending(window)) >= 3 for window in ("day", "week", "month"))
    assert sign_in(site.hub, world.moderator, world.password)
    assert site.nudge(world.newcomer).status_code == 202
    for name in world.sites:
        assert site.json("/v1/web-feeds/preview", query_string={"url": name})["items"]
