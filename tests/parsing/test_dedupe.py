from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from app.parsing.dedupe import is_same_item
from app.parsing.feed import parse_feed
from app.parsing.model import Alert, Card, Enclosure

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
SOON, TOMORROW = NOON + timedelta(minutes=40), NOON + timedelta(days=1)
PAGE = "https://news.test/bridge"
POST = Card("g1", "Bridge shut after crash", PAGE, "Police are at the scene of it.", None, None, NOON)
REVISED = replace(POST, id=f"{PAGE}#0")
BARE = replace(POST, id=PAGE, excerpt=None, published_at=None)
OUTLOOK = replace(POST, title="Tropical outlook", excerpt="No storms expected this week.")
EPISODE = replace(POST, title="The show", enclosure=Enclosure("https://cdn.test/1.mp3?t=1"))
WARNING = replace(POST, title="Rain warning", alert=Alert(severity="Moderate", area="Hills"))
GALE = replace(POST, title="Gale", alert=Alert(expires=NOON + timedelta(hours=6)))
OPENING = "For the North Atlantic, the Caribbean Sea and the Gulf, during the next seven days:"
FORECAST = replace(OUTLOOK, excerpt=f"{OPENING} No storms expected.")

EDITS = {
    "nothing changed": (POST, {}),
    "a mended headline": (POST, {"title": "Bridge shut after a crash"}),
    "a revision number": (REVISED, {"id": f"{PAGE}#1", "title": "Bridge reopens", "published_at": SOON}),
    "a guid made from a mended headline": (
        replace(POST, published_at=SOON),
        {"id": "g2", "title": "Bridge shut after a crash"},
    ),
    "a first revision": (replace(POST, id=PAGE), {"id": f"{PAGE}#1", "published_at": TOMORROW}),
    "an aggregator's new link and id": (
        replace(POST, excerpt=None),
        {"id": "g2", "url": "https://all.test/x1"},
    ),
    "the same, with a new summary": (
        replace(POST, published_at=SOON),
        {"id": "g2", "url": "https://all.test/x1", "excerpt": "From 12 sources."},
    ),
    "a date from the clock, with no guid": (replace(POST, id=PAGE), {"published_at": TOMORROW}),
    "an alert for fewer areas": (
        replace(WARNING, alert=Alert(area="Hills; Coast")),
        {"alert": Alert(area="Coast")},
    ),
    "a new guid on the same text": (POST, {"id": "g2"}),
    "a text rewritten under its date": (POST, {"excerpt": "Two people were hurt."}),
    "a small edit that moves the date": (
        POST,
        {"excerpt": "Police are at the scene.", "published_at": TOMORROW},
    ),
    "a session id in the path": (POST, {"id": "g2", "url": f"{PAGE};jsessionid=A1"}),
    "a session id in the query": (BARE, {"id": "x", "url": f"{PAGE}?PHPSESSID=9f"}),
    "tracking parameters": (BARE, {"id": "x", "url": f"{PAGE}?utm_source=rss"}),
    "a new slug under its guid": (POST, {"url": f"{PAGE}-shut"}),
    "a typo in a bare link's title": (BARE, {"title": "Bridge shut after crahs"}),
    "an episode's signed address": (EPISODE, {"enclosure": Enclosure("https://cdn.test/1.mp3?t=2")}),
    "an episode on a new host": (EPISODE, {"enclosure": Enclosure("https://other.test/a.mp3")}),
    "a typo mended under a new guid": (POST, {"id": "g2", "excerpt": "Police are at the scenne of it."}),
    "a mended headline and slug": (
        POST,
        {"title": "Bridge closed", "url": f"{PAGE}-closed", "published_at": SOON},
    ),
    "an alert that is extended": (
        GALE,
        {"alert": Alert(expires=NOON + timedelta(hours=9)), "published_at": SOON},
    ),
    "an alert that is eased": (WARNING, {"alert": Alert(severity="Minor", area="Hills")}),
    "an alert that is reworded": (WARNING, {"excerpt": "Expect floods.", "published_at": SOON}),
}
NEWS = {
    "another river in the same minute": (
        replace(POST, title="Hochwasser an der Aare", published_at=SOON),
        {"id": "g2", "title": "Hochwasser an der Reuss"},
    ),
    "another headline under the old guid, later": (
        replace(POST, title="Gewitter möglich"),
        {"title": "Tornado gesichtet", "published_at": SOON},
    ),
    "another headline under one bare day": (replace(POST, id=PAGE), {"title": "Leave the valley now"}),
    "a prefix that turns the sense": (
        replace(POST, title="Tap water is safe"),
        {"id": "g2", "title": "Tap water is unsafe"},
    ),
    "a warning reissued with no guid": (
        replace(POST, id=PAGE, title="Flood warning"),
        {"published_at": TOMORROW},
    ),
    "an undated warning with a new guid": (
        replace(POST, title="Flood warning", published_at=None),
        {"id": "g2"},
    ),
    "an alert that is now observed": (
        replace(GALE, alert=Alert(certainty="Possible")),
        {"alert": Alert(certainty="Observed")},
    ),
    "a new headline under a new guid": (POST, {"id": "g2", "title": "Bridge reopens", "published_at": SOON}),
    "the same words under a new guid and date": (POST, {"id": "g2", "published_at": SOON}),
    "an episode's file under a new guid and date": (EPISODE, {"id": "g2", "published_at": TOMORROW}),
    "an alert under a new guid and date": (WARNING, {"id": "g2", "published_at": SOON}),
    "a numbered guid that is not the link": (replace(POST, id="w#1"), {"id": "w#2", "published_at": SOON}),
    "a number that is in the link too": (
        replace(REVISED, url=f"{PAGE}#0"),
        {"id": f"{PAGE}#1", "url": f"{PAGE}#1", "published_at": SOON},
    ),
    "a graver headline on stock text, with no guid": (
        replace(POST, id=PAGE, title="Flood warning"),
        {"title": "Severe flood warning", "published_at": SOON},
    ),
    "another river on the same day": (
        replace(POST, title="Flood warning for Avon"),
        {"id": "g2", "title": "Flood warning for Severn"},
    ),
    "another text under the same headline and whole hour": (
        POST,
        {"id": "g2", "url": f"{PAGE}2", "excerpt": "The other bridge."},
    ),
    "an alert that is widened": (WARNING, {"alert": Alert(severity="Moderate", area="Hills; Coast")}),
    "an alert of another event": (WARNING, {"alert": Alert("Tornado", "Moderate", area="Hills")}),
    "another article": (POST, {"id": "g2", "url": f"{PAGE}2", "title": "Ferry late", "excerpt": "Fog."}),
    "one guid with two links": (POST, {"url": f"{PAGE}2", "published_at": TOMORROW}),
    "a bulletin under a new guid": (
        OUTLOOK,
        {"id": "g2", "excerpt": "A hurricane.", "published_at": TOMORROW},
    ),
    "a bulletin under the old guid": (
        OUTLOOK,
        {"excerpt": "A hurricane is likely.", "published_at": TOMORROW},
    ),
    "a bulletin that differs by a word": (
        OUTLOOK,
        {"id": "g2", "excerpt": "Two storms expected this week.", "published_at": TOMORROW},
    ),
    "a bulletin with no date": (replace(OUTLOOK, published_at=None), {"excerpt": "A hurricane is likely."}),
    "a numbered title on one page": (replace(BARE, title="Release 1.2"), {"id": "x", "title": "Release 1.3"}),
    "another episode on the show's page": (
        EPISODE,
        {"id": "g2", "enclosure": Enclosure("https://cdn.test/2.mp3"), "published_at": TOMORROW},
    ),
    "a warning for another area": (WARNING, {"id": "g2", "alert": Alert(severity="Moderate", area="Coast")}),
    "a bulletin that is mostly boilerplate": (
        FORECAST,
        {"excerpt": f"{OPENING} A hurricane is likely.", "published_at": TOMORROW},
    ),
    "the same, with no date": (
        replace(FORECAST, published_at=None),
        {"excerpt": f"{OPENING} A hurricane is likely."},
    ),
    "the next advisory": (
        replace(FORECAST, title="Advisory 4"),
        {"id": "g2", "title": "Advisory 5", "published_at": SOON},
    ),
    "a short sid, which is an article's number": (
        replace(BARE, url=f"{PAGE}?sid=101"),
        {"id": "x", "url": f"{PAGE}?sid=102", "title": "Bridge open after crash"},
    ),
    "an alert that is issued again": (
        GALE,
        {"alert": Alert(expires=TOMORROW + timedelta(hours=2)), "published_at": TOMORROW},
    ),
    "a raised severity": (WARNING, {"alert": Alert(severity="Extreme", area="Hills")}),
}


@pytest.mark.parametrize("case", EDITS | NEWS)
def test_an_edit_is_the_same_item_and_news_is_not(case):
    stored, changes = (EDITS | NEWS)[case]
    assert is_same_item(stored, replace(stored, **changes)) == (case in EDITS)


def test_an_alert_is_widened_by_another_block_or_a_larger_shape():
    def card(*areas):
        infos = "".join(
            f"<info><language>{language}</language><event>Flood</event><area>{area}</area></info>"
            for language, area in areas
        )
        alert = f'<alert xmlns="urn:oasis:names:tc:emergency:cap:1.2">{infos}</alert>'
        feed = f"<rss><channel><item><guid>1</guid><title>Flood</title>{alert}</item></channel></rss>"
        return parse_feed(feed.encode(), PAGE, None).cards[0]

    north, south = (("en", f"<areaDesc>{name}</areaDesc>") for name in ("North", "South"))
    both = card(north, ("de", "<areaDesc>Norden</areaDesc>"), south)
    assert (both.alert.area, is_same_item(card(north), both)) == ("North; South", False)
    small, large = (card(("en", f"<circle>50,7 {km}</circle>")) for km in (5, 50))
    assert (is_same_item(small, small), is_same_item(small, large)) == (True, False)
