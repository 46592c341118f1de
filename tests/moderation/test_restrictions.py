import pytest
from lxml import html

from tests.web.sample_site import TIDES, page, small_network, texts, words


def undo(mod):
    [action] = page(mod, "/admin/hidden").xpath("//form[contains(@action, 'undo')]/@action")
    mod.post(action)


def report(site, path, **fields):
    return site.client.post(f"/report/{path}", data={"category": "spam"} | fields)


def resolve(mod, resolution, **fields):
    action = page(mod, "/admin/reports").find_class("choices")[0].get("action")
    return action, mod.post(action, resolution=resolution, **fields)


@pytest.mark.parametrize(
    ("kind", "target", "sharers"),
    [
        ("person", "@Bob@reader.one.test", [3, 2]),
        ("article", TIDES, [2]),
        ("publisher", "https://www.news.test/x", [2]),
    ],
)
def test_hiding_survives_a_recrawl_and_can_be_undone(site, network, mod, kind, target, sharers):
    mod.post("/admin/hidden", kind=kind, target=target)
    site.crawl(force=True)
    assert [article["peopleCount"] for article in site.trending()] == sharers
    undo(mod)
    assert [article["peopleCount"] for article in site.trending()] == [4, 2]


def test_a_blocked_domain_is_refused_without_a_fetch(site, web, mod):
    inside, lookalike = site.reader("deep.in.spam.test"), site.reader("notspam.test")
    mod.post("/admin/hidden", kind="block", target="*.Spam.test")
    assert (site.nudge(inside).json["error"], web.requests) == ("blocked", [])
    assert site.nudge(lookalike).status_code == 202
    undo(mod)
    assert site.nudge(inside).status_code == 202


def test_a_target_that_makes_no_sense_is_explained(mod):
    assert "handle@server" in words(mod.post("/admin/hidden", kind="person", target="alice"))


def test_reports_are_resolved_by_hiding_suspending_or_dismissing(site, network, mod):
    for path in (f"person/bob@{network.one.name}", f"article/{network.key}", f"server/{network.two.name}"):
        assert report(site, path).location == "/report/thanks"
    report(site, f"person/bob@{network.one.name}", details="Again")

    action, _ = resolve(mod, "hide")
    assert "bob" not in site.handles()
    assert "mo has already resolved" in words(mod.post(action, resolution="dismiss", follow_redirects=True))
    resolve(mod, "dismiss")
    assert site.trending()[0]["url"] == TIDES
    assert resolve(mod, "suspend")[1].status_code == 422
    resolve(mod, "suspend", reason="Spam")
    assert site.status(network.two) == "suspended"
    assert texts(page(mod, "/admin/reports"), "empty-title") == ["No open reports"]


def test_the_report_form_keeps_what_was_typed_and_is_limited(make_site):
    site = make_site(RATE_LIMITS="on")
    path = f"server/{small_network(site).one.name}"
    slip = report(site, path, category="", details="My long story")
    assert (slip.status_code, "My long story" in slip.text) == (422, True)
    assert site.client.post(f"/report/{path}", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
    answers = [report(site, path) for _ in range(5)]
    assert [answer.status_code for answer in answers] == [303] * 4 + [429]
    assert "Try again in" in words(answers[-1])


def test_hiding_says_when_it_matched_nothing_or_very_much(site, network, mod):

    def told(kind, target):
        return texts(
            html.fromstring(mod.post("/admin/hidden", kind=kind, target=target, follow_redirects=True).text),
            "notice",
        )[0]

    assert (
        told("article", f"https://hub.test/articles/{network.key}?page=2")
        == "You hid “Why the tide is late”."
    )
    assert told("article", "https://news.test/typo").startswith(
        "You hid https://news.test/typo. Nothing here matches"
    )
    assert "check its spelling" in told("person", "alcie@reader.one.test")
    assert "unrelated sites" in told("block", "co.uk")


def test_a_suspension_closes_the_reports_on_the_server_and_its_people(site, network, mod):
    server = network.one.name
    for path in (f"person/bob@{server}", f"server/{server}", "person/carol@reader.two.test"):
        report(site, path)
    resolve(mod, "suspend", reason="Spam")
    assert page(mod, "/admin/reports").xpath("//main//li//bdi/text()") == ["Carol"]


def test_a_check_does_not_show_a_hidden_person(site):
    server = small_network(site).one.name
    site.restrict("person", f"alice@{server}")
    text = words(site.client.get(f"/register/check?server={server}"))
    assert ("1 person: Bob" in text, "alice" in text.lower()) == (True, False)
