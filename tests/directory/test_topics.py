import re
from types import SimpleNamespace

import pytest

from app.demo.reader_server import Shared
from app.directory.topics import feed_topic, item_topics, topic_key
from app.directory.trends.topics import agreed_name
from app.parsing.opml import read_opml
from tests.web.sample_site import page, texts


def filed(number, *topics, **more):
    return Shared(f"https://news.test/{number}", title=f"Story {number}", categories=topics, **more)


def readers(site, count):
    return [site.reader(f"reader.site{number}.test") for number in range(count)]


def listed(site):
    return [(each["topic"], each["peopleCount"]) for each in site.json("/topics.json")["topics"]]


@pytest.mark.parametrize(
    ("basename", "title", "topic"),
    [
        ("tag-1", "ann · Deep Space", "Deep Space"),
        ("cat-1", "Ann Lee · News", "News"),
        ("tag-1", "Ann Lee’s #birds", "birds"),
        ("tag-1", "Annuals", "Annuals"),
        ("tag-1", "Ann-Marie fans", "Ann-Marie fans"),
        ("tag-1", "Art · Design", "Art · Design"),
        ("tag-1", "tag-1", None),
        ("tag-1", "ann · …", None),
        ("saved", "ann · Space", None),
    ],
)
def test_a_feeds_topic(basename, title, topic):
    assert feed_topic(basename, title, "ann", "Ann Lee") == topic


def test_only_case_and_accents_make_no_difference():
    assert len({topic_key(name) for name in ("Café Life", "CAFE  life", "café-life", "cafe\u0301 life")}) == 1
    assert len({topic_key(name) for name in ("C", "C++", "C#")}) == 3
    assert item_topics(["a", "A", " ", "b", "c", "d"]) == "A\nb\nc"


def test_spellings_that_differ_in_case_outvote_a_defaced_one_together():
    names = ["Ṁȧċḧïṅë/Learning", "Machine Learning", "machine learning"]
    uses = [SimpleNamespace(person_id=n, domain=f"{n}.test", name=name) for n, name in enumerate(names)]
    assert agreed_name(uses, names[0]) == "Machine Learning"


def test_a_topic_has_its_people_articles_neighbours_and_feeds(site):
    one, two = readers(site, 2)
    one.write_feed("ann", filed(1), filed(2, "Ice"), basename="tag-1", title="ann · Deep Space")
    one.share("ann", filed(9))
    two.share("bob", filed(2, "deep space", "ice"), filed(3, "Bread"))
    site.admit(one, two)
    assert listed(site) == [("deep-space", 2), ("ice", 2)]
    topic = site.json("/topics/DEEP SPACE.json")
    assert [each["title"] for each in topic["articles"]] == ["Story 2", "Story 1"]
    assert [each["handle"] for each in topic["people"]] == ["ann", "bob"]
    assert texts(page(site.client, "/topics/deep-space"), "chips") == ["Ice"]
    assert site.client.get("/topics/deep-space.rss").text.count("<item>") == 2
    outlines = read_opml(site.client.get("/topics/deep-space.opml").data)
    assert [each.url for each in outlines] == [one.feed_url("ann", "tag-1")]
    assert texts(page(site.client, f"/people/{two.name}/bob"), "chips") == ["Breaddeep spaceice"]

    one.person("ann")["feeds"][0]["title"] = "ann · Comets"
    site.nudge(one.publish())
    assert listed(site) == [("ice", 2)]
    assert len(site.json("/topics/comets.json")["articles"]) == 2
    assert site.json("/topics/deep-space.json")["peopleCount"] == 1


def test_reshared_articles_lead_and_the_rest_go_by_time(site):
    one, two = readers(site, 2)
    stories = [filed(n, "Ice", "Sea", "Sky", at=site.ago(hours=n + 1)) for n in range(5)]
    site.admit(one.share("ann", *stories), two.share("bob", stories[3]))
    best = [f"Story {n}" for n in (3, 0, 1, 2, 4)]
    assert [each["title"] for each in site.json("/topics/ice.json")["articles"]] == best
    assert page(site.client, "/topics").xpath("//h2/following-sibling::p[@dir]/text()") == best[:3]


@pytest.mark.parametrize("name", ["package.json", "AI/ML", "C#", "100% ?", "科学"])
def test_any_name_has_a_page_and_files(site, name):
    site.admit(*(reader.share("p", filed(1, name)) for reader in readers(site, 2)))
    [path] = page(site.client, "/topics").xpath("//h2/a/@href")
    assert page(site.client, path).xpath("string(//h1)") == name
    assert site.json(f"{path}.json")["name"] == name


def test_one_server_cannot_rename_or_flood(site):
    honest, farm, small = readers(site, 3)
    site.admit(honest.share("ann", filed("honest", "Biology", at=site.ago(days=2))))
    for handle in range(8):
        farm.share(f"h{handle}", *(filed(number, "BIOLOGY", f"spam {number}") for number in range(450)))
    for handle in "ab":
        small.share(handle, filed("bees", "Bees"))
    site.admit(farm, small)
    topics, biology = listed(site), site.json("/topics/biology.json")
    assert (topics[0], topics[11], len(topics)) == (("biology", 9), ("bees", 2), 200)
    assert biology["name"] == "Biology"
    shown = page(site.client, "/topics")
    assert (shown.xpath("//h2/a//text()"), shown.text_content().count("spam")) == (["Biology"], 10)
    assert texts(page(site.client, "/topics/biology"), "chips")[0].count("spam") == 2
    assert "ann" in [each["handle"] for each in biology["people"][:2]]
    assert biology["articles"][10]["title"] == "Story honest"
    assert "Story honest" in texts(page(site.client, "/topics/biology?show=latest"), "headline")


@pytest.mark.parametrize("how", ["hidden", "suspended", "removed"])
def test_someone_who_goes_leaves_no_trace(site, how):
    one, two = readers(site, 2)
    german = filed(2, "Secret", excerpt="Nach dem Sturm kehren die ersten Schiffe in den Hafen zurück.")
    one.share("mallory", filed(1, "KELP", "Secret"), german).write_feed(
        "mallory", basename="tag-1", title="Empty"
    )
    site.admit(one.publish())
    site.admit(two.share("bob", filed(1, "Kelp")))
    assert site.json("/topics/kelp.json")["name"] == "KELP"
    if how == "hidden":
        site.restrict("person", f"mallory@{one.name}")
    elif how == "suspended":
        site.rule("suspend", one, "Spam")
    else:
        del one.roster["users"]["mallory"]
        site.nudge(one.publish())
    assert (listed(site), site.json("/topics/kelp.json")["name"]) == ([], "Kelp")
    assert [site.client.get(f"/topics/{name}").status_code for name in ("secret", "empty")] == [404, 404]
    for path in (
        "/",
        "/topics/kelp",
        "/latest",
        "/publishers/news.test",
        "/people?language=de",
        "/search?q=story",
    ):
        assert not {"mallory", "secret", "schiffe"} & set(
            re.findall(r"\w+", site.client.get(path).text.lower())
        )


def test_documents_move_only_with_their_content(site):
    site.admit(*(reader.share("p", filed(1, "Kelp", at=site.ago(hours=1))) for reader in readers(site, 2)))
    paths = ("/topics.json", "/topics/kelp.json")
    before = list(map(site.json, paths))
    site.wait(hours=1)
    site.admit(site.reader("other.test").share("p", filed(2, "Bread")))
    site.crawl(force=True)
    assert list(map(site.json, paths)) == before


def test_a_moderator_hides_a_topic_until_it_is_undone(site):
    one, two = (reader.share("p", filed(1, "Crypto Deals", "Kelp")) for reader in readers(site, 2))
    one.write_feed("p", basename="tag-1", title="p · Crypto Deals")
    site.admit(one.publish(), two)
    moderator = site.signed_in(moderator=True)
    moderator.post("/admin/hidden", kind="topic", target="https://hub.test/topics/crypto-deals")
    site.crawl(force=True)
    assert (listed(site), site.client.get("/topics/crypto-deals").status_code) == ([("kelp", 2)], 404)
    for path in ("/people", "/topics/kelp", "/search?q=deal"):
        assert "Crypto" not in site.client.get(path).text
    assert "Nothing matches" in site.client.get("/search?q=deal").text
    assert "crypto-deals" in moderator.get("/admin/log?target=Crypto Deals").text
    moderator.post("/admin/hidden/1/undo")
    assert listed(site) == [("crypto-deals", 2), ("kelp", 2)]
