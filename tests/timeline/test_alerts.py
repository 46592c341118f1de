from datetime import timedelta

import pytest

from app.feeds.previews import preview
from tests.follower import FEED, Account, read_after

CAP = "urn:oasis:names:tc:emergency:cap:1.2"


def info(severity="Severe", expires=None, more=""):
    end = f"<expires>{expires.isoformat()}</expires>" if expires else ""
    return f"<info><severity>{severity}</severity>{end}{more}</info>"


def alert(name, *blocks, head="", link="https://met.test/warnings"):
    body = f'<alert xmlns="{CAP}">{head}{"".join(blocks) or info()}</alert>'
    content = f'<content type="text/xml">{body}</content>'
    return f'<entry><id>{name}</id><title>{name}</title><link href="{link}"/>{content}</entry>'


def alerts(*entries):
    return f'<feed xmlns="http://www.w3.org/2005/Atom"><title>Met</title>{"".join(entries)}</feed>'


@pytest.mark.parametrize(
    "head", ["<status>Test</status>", "<status>exercise</status>", "<msgType>Cancel</msgType>"]
)
def test_only_alerts_in_force_show_in_timelines_and_previews(site, web, ada, head):
    real = alert("Real", head="<status>Actual</status><msgType>Update</msgType>")
    ada.follow(web.serve(FEED, alerts(real, alert("No", head=head), alert("Over", info(expires=site.now)))))
    assert ada.headlines() == [item["title"] for item in preview(site.hub, FEED)["items"]] == ["Real"]


def test_the_most_severe_block_that_has_not_expired_counts(site, web, ada):
    hour = timedelta(hours=1)
    blocks = info("Minor", site.now + 2 * hour), info("Extreme", site.now + hour)
    ada.follow(web.serve(FEED, alerts(alert("Gale", *blocks))))
    for severities in (["Extreme"], ["Minor"], []):
        assert [entry.card["alert"]["severity"] for entry in ada.entries()] == severities
        site.wait(hours=1)


def test_a_withdrawn_alert_goes_and_a_raised_one_is_new(site, web, ada):
    ada.follow(web.serve(FEED, alerts(alert("Rain", info("Minor")), alert("Fog"), alert("Ice"))))
    Account(site, "ada", exists=True).catch_up()
    web.serve(FEED, alerts(alert("Rain", info("Extreme")), alert("Ice")))
    read_after(site, hours=1)
    assert [(each.card["title"], each.is_new) for each in ada.entries()] == [("Rain", True), ("Ice", False)]


def test_two_feeds_warnings_about_one_page_are_two_cards(web, ada):
    for name in ("Flood", "Tornado"):
        ada.follow(web.serve(f"{FEED}/{name}", alerts(alert(name))))
    assert sorted(ada.headlines()) == ["Flood", "Tornado"]


def test_a_headline_opens_the_page_and_not_the_raw_alert(web, ada):
    gale = alert("Gale", info(more="<web>https://met.test/gale</web>"), link="https://met.test/1.cap")
    ada.follow(web.serve(FEED, alerts(gale)))
    assert ada.entries()[0].card["url"] == "https://met.test/gale"
