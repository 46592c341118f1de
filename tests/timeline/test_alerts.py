from datetime import timedelta

import pytest
from lxml import html

from app.feeds.previews import preview
from app.timeline.private_feeds import list_private_feeds, make_private_feed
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
    "head",
    [
        "<status>Test</status>",
        "<status>exercise</status>",
        "<msgType>Cancel</msgType>",
        "<message_type>Cancel</message_type>",
    ],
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


def cancel(references, status="Actual"):
    head = f"<status>{status}</status><msgType>Cancel</msgType><references>{references}</references>"
    return alert("All clear", head=head)


@pytest.mark.parametrize(
    ("message", "left"),
    [
        (cancel("met,A1,2026-03-04T10:00:00-00:00"), ["Fog", "urn:oid:7"]),
        (cancel("met,A0,2026-03-04T10:00:00Z\n met,\n A1,2026-03-04T10:00:00Z met,Fog,x"), ["urn:oid:7"]),
        (cancel("nws,urn:oid:7,2026-03-04T10:00:00Z"), ["Fog", "Gale"]),
        (cancel("A1"), ["Fog", "urn:oid:7"]),
        (cancel("other,A1,2026-03-04T10:00:00Z met,A,x met,7,x met,,"), ["Fog", "Gale", "urn:oid:7"]),
        (cancel("met,A1,2026-03-04T10:00:00Z", "Exercise"), ["Fog", "Gale", "urn:oid:7"]),
    ],
    ids=["identifier", "several", "end of the id", "bare", "near misses", "exercise"],
)
@pytest.mark.parametrize("end", ["</feed>", "<entry>"], ids=["whole", "truncated"])
def test_a_cancel_withdraws_what_it_names(site, web, message, left, end):
    blocks = info("Severe", site.now + timedelta(minutes=30)), info("Minor")
    gale = alert("Gale", *blocks, head="<identifier>A1</identifier><sender>met</sender>")
    american = alert("urn:oid:7").replace("<id>", "<id>https://met.test/alerts/")
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, alerts(gale, alert("Fog"), american)))
    web.serve(FEED, alerts(gale, message, alert("Fog"), american).replace("</feed>", end))
    site.requests_after(hours=1)
    assert sorted(ada.headlines()) == sorted(item["title"] for item in site.preview(FEED)["items"]) == left


@pytest.mark.parametrize("count", [1, 100])
def test_an_alert_widened_to_a_new_area_is_new(site, web, count):
    def rain(count):
        return alerts(
            alert(
                "Rain",
                info(more="".join(f"<area><areaDesc>Vale {n}</areaDesc></area>" for n in range(count))),
            )
        )

    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, rain(count)))
    web.serve(FEED, rain(count + 1))
    site.requests_after(hours=1)
    assert (ada.new(), ada.headlines(), list(ada.items()[0]["alert"])) == (
        ["Rain"],
        ["Rain"],
        ["severity", "area"],
    )


@pytest.mark.parametrize(
    ("head", "title"),
    [
        ("<status>Test</status>", "[Test, not a real alert] Tsunami"),
        ("<status>Exercise</status>", "[Test, not a real alert] Tsunami"),
        ("<msgType>Cancel</msgType>", "[Cancelled] Tsunami"),
        ("<status>Actual</status>", "Tsunami"),
    ],
)
def test_a_shared_alert_that_is_not_real_says_so(site, web, head, title):
    ada, reader = Account(site, "ada"), site.reader().share("alice")
    site.admit(reader)
    web.serve(reader.feed_url("alice"), alerts(alert("Tsunami", head=head)))
    site.crawl(force=True)
    ada.follow(reader.feed_url("alice"))
    assert [(item["title"], "alert" in item) for item in ada.items()] == [(title, title == "Tsunami")]
    for path in ("/latest", f"/people/{reader.name}/alice"):
        assert title in site.client.get(path).text


def ending(time):
    return f"<parameter><valueName>eventEndingTime</valueName><value>{time}</value></parameter>"


ONSET, EXPIRES = "<onset>2099-03-07T18:00:00-05:00</onset>", "<expires>2099-03-05T16:00:00-05:00</expires>"
FROM = "from 7 Mar 2099, 18:00 UTC-05:00"


@pytest.mark.parametrize(
    ("fields", "shown"),
    [
        (ONSET + EXPIRES + ending("2099-03-09T06:00:00-04:00"), [FROM, "until 9 Mar 2099, 06:00 UTC-04:00"]),
        (EXPIRES + ending("2099-03-06T02:00:00+00:00"), ["until 5 Mar 2099, 21:00 UTC-05:00"]),
        (ONSET + EXPIRES + ending("soon"), [FROM]),
        (EXPIRES, ["message valid until 5 Mar 2099, 16:00 UTC-05:00"]),
        ("<expires>2099-03-05T16:00:00Z</expires>", ["message valid until 5 Mar 2099, 16:00 UTC"]),
        (
            "<onset>2099-03-07T18:00:00+05:30</onset>" + ending("9999-12-31T23:59:00Z"),
            ["from 7 Mar 2099, 18:00 UTC+05:30", "until 31 Dec 9999, 23:59 UTC"],
        ),
    ],
)
def test_an_alert_shows_the_events_times_on_its_own_clock(site, web, fields, shown):
    ada = Account(site, "ada")
    ada.follow(web.serve(FEED, alerts(alert("Snow", info(more=fields)))))
    [box] = html.fromstring(ada.browser.get("/reading").text).find_class("alert")
    assert [each.text_content() for each in box.findall("span")] == shown
    make_private_feed(site.hub, ada.id, [])
    with site.hub.db.read() as session:
        secret = list_private_feeds(session, ada.id)[0].secret
    [item] = site.client.get(f"/feeds/{secret}.json").json["items"]
    assert item["content_text"] == f"Severe alert, {', '.join(shown)}."


def test_the_api_gives_an_alerts_times_in_utc(site, web):
    web.serve(FEED, alerts(alert("Snow", info(more=ONSET + EXPIRES + ending("2099-03-09T06:00:00-04:00")))))
    assert site.json("/v1/web-feeds/preview", query_string={"url": FEED})["items"][0]["alert"] == {
        "severity": "Severe",
        "expires": "2099-03-05T21:00:00.000Z",
        "starts": "2099-03-07T23:00:00.000Z",
        "ends": "2099-03-09T10:00:00.000Z",
    }
