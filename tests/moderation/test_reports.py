from app.protocol.article_key import article_key
from tests.web.sample_site import TIDES, page, submit, texts, words

ALONE, TRAINS = article_key("https://news.test/alone"), article_key("https://rail.test/night")


def report(site, *paths):
    for path in paths:
        assert site.client.post(f"/report/{path}", data={"category": "spam"}).status_code == 303


def reported(mod, view=""):
    return page(mod, f"/admin/reports?view={view}").xpath("//main//li//a/@href")


def test_a_decision_made_anywhere_closes_the_reports_that_it_answers(site, network, mod):
    people = [f"person/{each}" for each in ("bob@reader.one.test", "alice@reader.one.test")]
    report(site, *people, "person/carol@reader.two.test", "server/reader.two.test")
    report(site, *(f"article/{key}" for key in (network.key, ALONE, TRAINS)))

    told = mod.post("/admin/hidden", kind="person", target="bob@reader.one.test", follow_redirects=True)
    assert "You hid bob@reader.one.test. That closed 1 report." in words(told)
    mod.post("/admin/hidden", kind="block", target="reader.two.test")
    assert len(reported(mod)) == 6
    site.rule("suspend", network.two, "Spam")  # as the command does
    mod.post("/admin/reports/5", resolution="hide-publisher")
    assert reported(mod) == ["/admin/people/alice@reader.one.test", f"/admin/articles/{TRAINS}"]
    assert words(mod.get("/admin/reports?view=resolved")).count("mo chose “hide publisher”") == 2


def test_a_dismissal_is_named_and_can_be_undone_while_there_is_something_to_decide(site, network, mod):
    report(site, "person/bob@reader.one.test")
    after = submit(mod, page(mod, "/admin/reports"), "Dismiss")
    assert texts(after, "notice") == ["You dismissed the report on bob@reader.one.test. Undo"]
    assert texts(submit(mod, after, "Undo"), "notice") == ["You reopened the report on bob@reader.one.test."]
    assert "is open already" in words(mod.post("/admin/reports/1/reopen", follow_redirects=True))

    submit(mod, page(mod, "/admin/reports"), "Dismiss")
    site.restrict("person", "bob@reader.one.test")
    assert (
        "no longer shown" in submit(mod, page(mod, "/admin/reports?view=resolved"), "Reopen").text_content()
    )
    assert reported(mod) == []


def test_a_reports_link_shows_its_target_when_hidden_and_when_gone(site, network, mod):
    report(site, f"article/{network.key}", "person/bob@reader.one.test")
    site.restrict("publisher", "news.test")
    site.restrict("person", "bob@reader.one.test")
    person, article = (page(mod, link) for link in reported(mod, "resolved"))
    assert [texts(each, "state") for each in (person, article)] == [["Hidden"]] * 2
    assert "Why the tide is late" in person.text_content()
    assert "carol@reader.two.test" in article.text_content()
    assert texts(submit(mod, article, "Undo news.test"), "state") == ["Shown"]
    assert site.trending()[0]["url"] == TIDES

    for server in (network.one, network.two, network.three):
        site.rule("suspend", server, "Spam")
    for link in reported(mod, "resolved"):
        assert "holds nothing" in page(mod, link).text_content()
