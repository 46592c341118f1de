import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

from app.web.throttle import WAITING_ON_ONE_HOST
from tests.web.scenery import page, words


def submit(site, server, step):
    return site.client.post("/register", data={"server": server.name, "step": step})


def test_the_check_lists_every_error_at_once_and_stores_nothing(site):
    server = site.reader()
    server.profile |= {"name": "", "version": 2}
    server.roster["users"], server.record["listed"] = [], "yes"
    text = words(submit(site, server.publish(), "check"))
    assert "4 things to mend" in text
    assert all(
        part in text for part in ('server.json: "name"', 'server.json: "version"', 'shares.json: "users"')
    )
    assert site.status(server) is None


def test_the_check_shows_drops_feeds_and_a_preview(site, web):
    server = site.reader().share("alice").share("bob").share("Bad")
    server.profile["description"] = "d" * 1200
    web.serve(server.feed_url("bob"), status=500)
    text = words(submit(site, server.publish(), "check"))
    for part in (
        "clipped from 1,200 to 1,000",
        '"Bad"',
        "answered 500",
        "2 people: Alice, Bob",
        "How to leave",
    ):
        assert part in text
    assert site.status(server) is None


def test_a_mistyped_host_is_explained_and_kept(site):
    response = site.client.get("/register?server=reader.test:8443")
    assert response.status_code == 400
    assert "no port" in words(response)
    assert 'value="reader.test:8443"' in response.text


def test_the_status_page_says_what_went_wrong_per_document_and_feed(site, web):
    server = site.reader().share("alice").share("Bad")
    web.serve(server.feed_url("alice"), "<html><body>Welcome</body></html>")
    site.admit(server)
    text = words(site.client.get(f"/status/{server.name}.html"))
    for part in ("Next crawl in 1 day", '"Bad"', server.feed_url("alice"), "web page"):
        assert part in text


def test_a_public_reason_is_text_with_its_addresses_linked(site):
    server = site.reader()
    site.nudge(server)
    site.rule("reject", server, "<b>See</b> https://hub.test/about?a=1&b=2 and server.py")
    [reason] = page(site.client, f"/status/{server.name}.html").xpath("//blockquote")
    assert reason.text_content() == "<b>See</b> https://hub.test/about?a=1&b=2 and server.py"
    assert [dict(link.attrib) for link in reason] == [
        {"href": "https://hub.test/about?a=1&b=2", "rel": "nofollow ugc noopener"}
    ]


def test_nudges_are_limited_by_server_and_by_caller(make_site):
    site = make_site(RATE_LIMITS="on")

    def nudge(name, caller):
        return site.client.post("/api/register", json={"server": name}, environ_base={"REMOTE_ADDR": caller})

    assert [nudge("same.test", f"192.0.2.{n}").status_code for n in range(7)] == [422] * 6 + [429]
    answers = [nudge(f"s{n}.test", f"2001:db8::{n:x}") for n in range(21)]
    assert [answer.status_code for answer in answers] == [422] * 20 + [429]
    assert (answers[-1].json["error"], int(answers[-1].headers["Retry-After"]) > 0) == ("rate_limited", True)


def test_a_slow_host_holds_only_a_bounded_share_of_the_threads(site, web):
    slow, quick, release = site.reader("slow.test"), site.reader("quick.test"), threading.Event()
    web.resources[slow.record_url].before = release.wait

    def nudge():
        return site.app.test_client().post("/api/register", json={"server": slow.name}).status_code

    with ThreadPoolExecutor(50) as pool:
        answers = as_completed([pool.submit(nudge) for _ in range(50)])
        try:
            turned_away = [next(answers).result() for _ in range(50 - WAITING_ON_ONE_HOST)]
            meanwhile = (site.client.get("/").status_code, site.nudge(quick).status_code)
        finally:
            release.set()
        assert set(turned_away) == {429}
        assert meanwhile == (200, 202)
        assert {each.result() for each in answers} == {202}
