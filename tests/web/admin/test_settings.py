import pytest

from app.accounts.users import remove_user
from app.models.accounts import User
from app.moderation.rules import clean_rules
from app.timeline.private_feeds import list_private_feeds, make_private_feed
from tests.follower import Account
from tests.harness import MODERATOR, PASSWORD, Visitor
from tests.web.sample_site import page, submit, texts, words


def link_in(response):
    return "/reset/" + response.text.partition("/reset/")[2].partition("<")[0]


def test_the_rules_keep_only_a_small_subset_of_html(site):
    mod = site.signed_in(moderator=True)
    mod.post(
        "/admin/rules",
        rules='<p onclick="a()">Be <em>kind</em><script>b()</script>'
        ' <a href="javascript:c()">here</a><img src=x>',
    )
    assert "<p>Be <em>kind</em>b() <a>here</a></p>" in site.client.get("/about").text


def test_presets_can_be_added_changed_and_removed(site):
    mod = site.signed_in(moderator=True)
    first, second, *_ = page(mod, "/admin/rules").xpath("//input[@name='id']/@value")
    mod.post("/admin/rules/presets", id=first, text="Changed")
    mod.post("/admin/rules/presets", id=second, text="Whatever", remove="1")
    mod.post("/admin/rules/presets", text="Added")
    presets = page(mod, "/admin/rules").xpath("//form[@class='preset']/textarea/text()")
    assert (presets[0], presets[-1], len(presets)) == ("Changed", "Added", 4)


def test_a_new_moderator_gets_a_link_that_works_once(site):
    mod, bo = site.signed_in(moderator=True), Visitor(site.app.test_client())
    link = link_in(mod.post("/admin/accounts", verb="create", name="Bo", follow_redirects=True))
    assert bo.post(link, password=PASSWORD).location == "/admin"
    assert site.client.get(link).status_code == 404

    mod.post("/admin/accounts", verb="demote", name="bo")
    assert bo.get("/admin").status_code == 403
    assert "only moderator" in words(mod.post("/admin/accounts", verb="demote", name="ada", confirmed="yes"))


@pytest.mark.parametrize("disabled_by", ["the console", "an earlier release"])
def test_enabling_an_account_brings_back_no_token_or_secret_address(site, disabled_by):
    mod, bo = site.signed_in(moderator=True), Account(site, "bo")
    make_private_feed(site.hub, bo.id, [])
    with site.hub.db.read() as session:
        address = f"/feeds/{list_private_feeds(session, bo.id)[0].secret}.rss"

    def answers():
        return bo.request("GET").status_code, site.client.get(address).status_code

    mod.post("/admin/accounts", verb="enable", name="bo")  # as from an outdated page
    assert answers() == (200, 200)
    if disabled_by == "the console":
        mod.post("/admin/accounts", verb="disable", name="bo")
    else:
        with site.hub.db.write() as session:
            session.get_one(User, bo.id).disabled = True
    mod.post("/admin/accounts", verb="enable", name="bo")
    assert answers() == (401, 404)
    bo.sign_in()
    assert bo.browser.get("/reading").status_code == 200


def test_disabling_ends_sessions_and_a_reset_link_expires(site):
    mod, bo = site.signed_in(moderator=True), site.signed_in("bo")
    mod.post("/admin/accounts", verb="disable", name="bo")
    assert bo.get("/reading").status_code == 302
    assert "disabled" in words(bo.post("/login", name="bo", password=PASSWORD))

    mod.post("/admin/accounts", verb="enable", name="bo")
    link = link_in(mod.post("/admin/accounts", verb="reset", name="bo", follow_redirects=True))
    assert site.client.get(link).status_code == 200
    site.wait(hours=25)
    assert site.client.get(link).status_code == 404


def test_plain_rules_stay_whole_and_a_stale_edit_overwrites_nothing(site):
    mod = site.signed_in(moderator=True)
    [edition] = page(mod, "/admin/rules").xpath(
        "//form[@action='/admin/rules']/input[@name='edition']/@value"
    )
    mod.post("/admin/rules", rules="No <5 people.\r\n\r\nWrite to <mods@hub.test>.", edition=edition)
    assert mod.post("/admin/rules", rules="Mine", edition=edition).status_code == 409
    assert "<p>No &lt;5 people.</p>\n<p>Write to &lt;mods@hub.test&gt;.</p>" in site.client.get("/about").text


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("One\nTwo\n \n\nThree", "<p>One<br>\nTwo</p>\n<p>Three</p>"),
        ("Give <a reason> & <b>", "<p>Give &lt;a reason&gt; &amp; &lt;b&gt;</p>"),
        ("<p>Mail <abuse@hub.test> please</p>", "<p>Mail &lt;abuse@hub.test&gt; please</p>"),
        ("<em>See</em> <https://hub.test>\nnow", "<p><em>See</em> &lt;https://hub.test&gt;<br>\nnow</p>"),
        ("<ul>\n<li>a</li>\n</ul>\nb\n<your name>", "<ul>\n<li>a</li>\n</ul><p>b<br>\n&lt;your name&gt;</p>"),
        ("a<br>\nb", "<p>a<br>\nb</p>"),
    ],
)
def test_rules_keep_their_line_breaks_and_whatever_is_not_a_tag(typed, shown):
    assert clean_rules(typed) == clean_rules(shown) == shown


def test_rules_come_back_for_editing_as_they_were_typed(site):
    mod, typed = site.signed_in(moderator=True), "No spam.\nMail <abuse@hub.test> please"
    after = submit(mod, page(mod, "/admin/rules"), "Save the rules", rules=typed)
    assert after.get_element_by_id("rules").text == typed


def test_a_preset_that_was_changed_or_removed_meanwhile_is_not_overwritten_unseen(site):
    mo, jo = site.signed_in("mo", moderator=True), site.signed_in("jo", moderator=True)
    stale = page(mo, "/admin/rules")
    submit(jo, page(jo, "/admin/rules"), "Save preset 1", text="Jo’s")
    assert "Someone has changed" in texts(submit(mo, stale, "Remove preset 1"), "notice")[0]
    refused = submit(mo, stale, "Save preset 1", text="Mo’s")
    assert (texts(refused, "typed"), refused.get_element_by_id("preset-1").text) == (["Jo’s"], "Mo’s")
    assert texts(submit(mo, refused, "Save preset 1"), "notice") == ["You changed the preset “Mo’s”"]

    submit(jo, page(jo, "/admin/rules"), "Remove preset 2")
    refused = submit(mo, stale, "Save preset 2", text="Still wanted")
    assert "Someone has removed" in texts(refused, "notice")[0]
    assert refused.get_element_by_id("preset").text == "Still wanted"


def test_a_strangers_account_gets_the_console_only_when_a_moderator_says_yes_to_that_account(site):
    mod, stranger = site.signed_in(moderator=True), site.signed_in("bo")
    assert "is taken" in submit(mod, page(mod, "/admin/accounts"), "Add", name="Bo").text_content()
    question = page(mod, mod.post("/admin/accounts", verb="promote", name="bo").location)
    assert stranger.get("/admin").status_code == 403

    remove_user(site.hub, "bo", MODERATOR)
    namesake = site.signed_in("bo")
    assert "has been deleted" in submit(mod, question, "Make bo a moderator").text_content()
    assert namesake.get("/admin").status_code == 403
    submit(mod, page(mod, "/admin/accounts/confirm?verb=promote&name=bo"), "Make bo a moderator")
    assert namesake.get("/admin").status_code == 200

    question = page(mod, mod.post("/admin/accounts", verb="demote", name="ada").location)
    assert texts(submit(mod, question, "Remove me"), "notice") == ["You are no longer a moderator."]
    assert mod.get("/admin").status_code == 403
