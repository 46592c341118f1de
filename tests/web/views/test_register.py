import threading
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from lxml import html

from app.demo.reader_server import Shared
from app.publisher.kinds import KINDS
from app.web.rate_limits import WAITING_ON_ONE_HOST
from tests.processes import PATIENCE
from tests.web.sample_site import page, words


def submit(site, server, step, path="join"):
    form = {"server": server.name, "step": step, "path": path}
    return site.client.post("/register", data=form, follow_redirects=True)


def buttons(response):
    return [button.text for button in html.fromstring(response.text).xpath("//main//form//button")]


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
        "Register reader.one.test",
    ):
        assert part in text
    assert site.status(server) is None


@pytest.mark.parametrize(
    ("document", "answer", "said", "unsaid"),
    [
        ("roster", {"status": 404}, "without shares.json nobody is listed", "All three"),
        ("profile", {"status": 500}, "look in its error log", "publish the document"),
        ("profile", {"status": 429}, "rate limit", "publish the document"),
        ("record", {"status": 403}, "open to everyone without signing in", "To leave"),
        (
            "record",
            {"status": 302, "Location": "https://sso.test/login"},
            "If that is a sign-in page",
            "To leave",
        ),
        ("record", {"body": "<html>" + " " * 300_000, "Content_Type": "text/html"}, "an HTML page", "larger"),
        ("profile", {"body": "<html>"}, "is an HTML page, not JSON", "To leave"),
        ("record", {"body": "<!doctype html>"}, "is an HTML page, not JSON", "To leave"),
    ],
)
def test_the_checks_advice_fits_what_it_met(site, web, document, answer, said, unsaid):
    server = site.reader()
    web.serve(getattr(server, f"{document}_url"), **answer)
    text = words(submit(site, server, "check"))
    assert (said in text, unsaid in text) == (True, False)


@pytest.mark.parametrize("kind", KINDS)
def test_each_program_gets_its_own_file_and_the_lines_that_serve_it(site, kind):
    text = words(site.client.get(f"/register?runs={kind}&server=new.test"))
    for part in (
        'server = "new.test"',
        f'kind = "{kind}"',
        'hubs = ["http://127.0.0.1:8000"]',
        "cron.d",
        "file_server",
    ):
        assert part in text


def test_only_the_path_for_leaving_erases_a_listing_and_it_says_so(site):
    server = site.reader().share("alice")
    site.admit(server)
    assert (
        site.client.get(f"/register?server={server.name}").location
        == f"/register/update?server={server.name}"
    )
    assert '"listed": false' in words(site.client.get(f"/register/leave?server={server.name}"))
    assert buttons(submit(site, server, "check", "update")) == ["Update my listing", "Check again"]
    assert buttons(submit(site, server, "check", "leave")) == ["Check again"]
    server.record["listed"] = False
    assert buttons(submit(site, server.publish(), "check", "update")) == ["Check again"]
    assert buttons(submit(site, server, "check", "leave")) == ["Leave, and erase my listing", "Check again"]
    assert (buttons(submit(site, server, "register", "update")), site.status(server)) == (
        ["Check again"],
        "listed",
    )
    assert "You have left" in words(submit(site, server, "register", "leave"))


def test_whoever_is_leaving_is_told_why_a_removed_record_does_not_do(site, web):
    site.admit(server := site.reader())
    web.serve(server.record_url, status=403)
    assert 'publish the record with "listed": false' in words(submit(site, server, "check", "leave"))
    assert "To leave" in site.nudge(server).json["reason"]


def test_pages_are_found_without_their_ending(site):
    server = site.reader()
    site.admit(server)
    for folder in ("status", "servers"):
        assert server.name in site.client.get(f"/{folder}/{server.name}", follow_redirects=True).text
        assert site.client.get(f"/{folder}/unknown.test").status_code == 404


def test_checks_do_not_use_up_the_nudge(make_site):
    site = make_site(RATE_LIMITS="on")
    server = site.reader()
    assert [submit(site, server, "check").status_code for _ in range(11)][-2:] == [200, 429]
    assert "Your application is in" in words(submit(site, server, "register"))


@pytest.mark.parametrize(("then", "warned"), [("dcb", True), ("ca", False), ("cb", False), ("dca", False)])
def test_a_feed_that_pushes_recent_shares_off_its_end_is_warned_of(site, then, warned):
    def share(names):
        return server.share(
            "alice", *(Shared(f"https://news.test/{n}", site.ago(days=110 - ord(n))) for n in names)
        )

    server = site.reader()
    site.admit(share("cba"))
    assert ("dropped 1 share under 30 days old" in words(submit(site, share(then), "check"))) == warned
    site.crawl(force=True)
    assert ("leaves the rankings" in words(site.client.get(f"/status/{server.name}.html"))) == warned


def test_a_new_feed_that_looks_cut_to_its_newest_is_warned_of(site):
    server = site.reader().share("alice", *(Shared(f"https://news.test/{n}", site.now) for n in range(20)))
    assert "may hold only the newest 20" in words(submit(site, server, "check"))


def test_an_empty_hub_tells_its_owner_how_to_start(site):
    moderator = site.signed_in(moderator=True)
    assert ["Be its first server" in moderator.get(path).text for path in ("/", "/admin")] == [True, True]
    site.admit(site.reader())
    assert ["Be its first server" in moderator.get(path).text for path in ("/", "/admin")] == [False, False]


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


def test_a_slow_host_holds_only_a_bounded_share_of_the_threads(site, web, monkeypatch):
    # They all come to write at once, and the queue for that has tests of its own.
    monkeypatch.setattr("app.limits.SHORT_WAIT_SECONDS", PATIENCE)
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
