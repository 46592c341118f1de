from app.demo.reader_server import Shared
from app.maintenance.cleanup import record_totals, record_totals_if_due
from tests.web.sample_site import page, small_network, texts


def test_the_chart_has_each_days_last_count(site):
    mod = site.signed_in(moderator=True)
    assert "Nothing is counted yet" in page(mod, "/admin/health").text_content()
    record_totals(site.hub)
    assert texts(page(mod, "/admin/health"), "growth")[0].startswith("0 servers")
    site.wait(days=1)
    record_totals_if_due(site.hub)
    small_network(site)
    record_totals_if_due(site.hub)
    site.wait(days=3)
    site.admit(site.reader("four.test").share("eve", Shared("https://news.test/more")))
    record_totals(site.hub)

    health = page(mod, "/admin/health")
    assert [" ".join(each.text_content().split()) for each in health.iter("figcaption")] == [
        "4 servers +4 in 4 days",
        "5 people +5 in 4 days",
        "8 shares +8 in 4 days",
    ]
    assert health.xpath("//polyline/@points")[0].split() == ["0.0,70.0", "74.0,22.0", "296.0,6.0"]


def test_a_new_owner_is_told_what_is_unset(site, make_site):
    def unset(mod):
        return page(mod, "/admin/health").xpath("//div[strong='Still to set up']//li/strong/text()")

    assert unset(site.signed_in(moderator=True)) == ["A contact.", "A webhook.", "The rules."]
    site = make_site(CONTACT="owner@hub.test", WEBHOOK_URL="https://chat.test/hook")
    mod = site.signed_in(moderator=True)
    assert unset(mod) == ["The rules."]
    mod.post("/admin/rules", rules="Be kind.")
    assert "Still to set up" not in mod.get("/admin/health").text
