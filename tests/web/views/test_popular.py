import pytest

from app.timeline.follow import follow
from tests.web.sample_site import page, small_network, submit, texts


@pytest.fixture
def ada(site):
    network, visitor = small_network(site), site.signed_in()
    for person in (f"alice@{network.one.name}", f"dan@{network.three.name}"):
        follow(site.hub, 1, person)
    return visitor


def test_it_ranks_by_the_people_followed_and_names_them(site, ada):
    week, day = (page(ada, f"/reading/popular?window={window}") for window in ("week", "day"))
    assert texts(week, "headline") == ["Why the tide is late", "Only Dan read this", "Night trains are back"]
    assert texts(day, "headline") == texts(week, "headline")[:2]
    assert sorted(texts(week, "named")[0].split(" and ")) == ["Alice Åkesson", "Dan"]
    assert texts(week, "reason") == [
        "Shared “Why the tide is late” and 1 more that your people did",
        "Shared “Why the tide is late”, as your people did",
    ]
    assert week.xpath("//*[@class='tile-name']/a//text()") == ["Carol", "Bob"]
    assert "You follow nobody here yet" in site.signed_in("eve").get("/reading/popular").text


def test_what_is_hidden_does_not_count(site, ada):
    site.restrict("person", "dan@reader.three.test")
    site.restrict("person", "carol@reader.two.test")
    site.restrict("publisher", "rail.test")
    shown = page(ada, "/reading/popular")
    assert (texts(shown, "named"), len(texts(shown, "tile-name"))) == (["Alice Åkesson"], 1)


def test_its_private_feed_has_what_two_people_share(site, ada):
    addresses = submit(ada, page(ada, "/reading/popular?window=day"), "Get its address")
    assert "Popular in the past day" in addresses.text_content()
    [item] = site.json(addresses.xpath("//code/text()")[1])["items"]
    assert (
        "The address of Popular in the past day no longer" in submit(ada, addresses, "Revoke").text_content()
    )
    assert item["title"] == "Why the tide is late"
    assert sorted(item["authors"][0]["name"].split(", ")) == ["Alice Åkesson", "Dan"]
