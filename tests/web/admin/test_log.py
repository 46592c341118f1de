from urllib.parse import urlencode

from app.audit import Action, Actor, Channel, log_action
from tests.web.sample_site import TIDES, page, small_network


def test_entries_are_found_by_whatever_a_moderator_knows(site):
    network, mod = small_network(site), site.signed_in("mo", moderator=True)
    unshared = "https://www.blog.news.test/Later?id=A"
    for kind, target in (
        ("article", f"{TIDES}?utm_source=x"),
        ("article", unshared),
        ("person", "bob@reader.one.test"),
        ("block", "deep.reader.one.test"),
        ("publisher", "fakenews.test"),
    ):
        mod.post("/admin/hidden", kind=kind, target=target)
    mod.post("/admin/hidden/2/undo")
    with site.hub.db.write() as session:
        log_action(session, site.now, Actor(Channel.COMMAND_LINE, "Owner"), Action.REMOVED, "one.test")

    def found(**filters):
        lines = page(mod, f"/admin/log?{urlencode(filters)}").xpath("//ol/li/div/span[1]")
        return [" ".join(line.text_content().split()) for line in lines]

    tides = ["mo hid Why the tide is late on news.test"]
    later = [f"mo {verb} {unshared} on blog.news.test" for verb in ("unhid", "hid")]
    for typed in (TIDES, "news.test/tides/", network.key, f"https://hub.test/articles/{network.key}"):
        assert found(target=typed) == tides
    assert found(target=unshared) == found(target="blog.news.test") == later
    assert found(target="NEWS.test") == found(target="https://www.news.test/") == later + tides

    bob = ["mo hid bob@reader.one.test"]
    assert found(target="@Bob@Reader.One.test") == bob
    for domain in ("one.test", "reader.one.test"):
        assert found(target=domain, actor="MO") == ["mo blocked deep.reader.one.test", *bob]
    assert found(actor="owner") == ["Owner removed the account one.test"]
    assert found(target="%") == found(target="https://") == []
    for part in ("eader.on", "READER.ONE", "reader"):
        assert found(target=part, actor="mo") == ["mo blocked deep.reader.one.test", *bob]
    assert found(target="blog.ne") == later
    assert found(target="fake") == ["mo hid fakenews.test"]


def test_replaced_rules_are_kept_whole_and_as_typed(site, mod):
    rules = "\n".join(f"Rule {number}: write to <abuse@hub.test> & wait." for number in range(400))
    for text in (rules, "Be kind."):
        mod.post("/admin/rules", rules=text)
    assert page(mod, "/admin/log").xpath("//details/p/text()")[0] == f"Before: {rules}"
