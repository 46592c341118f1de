from tests.harness import PASSWORD, Visitor
from tests.web.scenery import page, words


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
    link = link_in(mod.post("/admin/accounts", verb="promote", name="Bo"))
    assert bo.post(link, password=PASSWORD).location == "/admin"
    assert site.client.get(link).status_code == 404

    mod.post("/admin/accounts", verb="demote", name="bo")
    assert bo.get("/admin").status_code == 403
    assert "only moderator" in words(mod.post("/admin/accounts", verb="demote", name="ada"))


def test_disabling_ends_sessions_and_a_reset_link_expires(site):
    mod, bo = site.signed_in(moderator=True), site.signed_in("bo")
    mod.post("/admin/accounts", verb="disable", name="bo")
    assert bo.get("/reading").status_code == 302
    assert "disabled" in words(bo.post("/login", name="bo", password=PASSWORD))

    mod.post("/admin/accounts", verb="enable", name="bo")
    link = link_in(mod.post("/admin/accounts", verb="reset", name="bo"))
    assert site.client.get(link).status_code == 200
    site.wait(hours=25)
    assert site.client.get(link).status_code == 404


def test_plain_rules_stay_whole_and_a_stale_edit_overwrites_nothing(site):
    mod = site.signed_in(moderator=True)
    [edition] = page(mod, "/admin/rules").xpath("//input[@name='edition']/@value")
    mod.post("/admin/rules", rules="No <5 people.\r\n\r\nWrite to <mods@hub.test>.", edition=edition)
    assert mod.post("/admin/rules", rules="Mine", edition=edition).status_code == 422
    assert "<p>No &lt;5 people.</p>\n<p>Write to &lt;mods@hub.test&gt;.</p>" in site.client.get("/about").text
