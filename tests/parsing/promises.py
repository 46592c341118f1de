"""What holds for the result of any bytes. The property tests and the fuzzer both check it."""

import re
from contextlib import suppress
from datetime import timedelta

from app.parsing.dedupe import MAX_ID
from app.parsing.feed import parse_feed
from app.parsing.model import MAX_EXCERPT, MAX_HEADLINE, Card, ParseError, card_to_json, feed_to_json
from app.parsing.opml import read_opml, write_opml
from app.parsing.page import read_page

ADDRESS = "https://journal.example/feed.xml"
UNFIT = re.compile("[\0-\x1f\x7f-\x9f\ud800-\udfff]")


def check_everything(body: bytes) -> None:
    with suppress(ParseError):
        feed = parse_feed(body, ADDRESS)
        assert feed.title
        check_fields(feed_to_json(feed))
        assert len({(card.id, card.url) for card in feed.cards}) == len(feed.cards)
        for card in feed.cards:
            check_card(card)
    with suppress(ParseError):
        write_opml("Feeds", read_opml(body))
    page = read_page(body, ADDRESS)
    check_fields({"url": page.refresh, "iconUrl": page.icon})
    for link in page.links + page.visible:
        check_fields({"url": link.url, "title": link.title or ""})


def check_card(card: Card) -> None:
    assert card.id
    assert 0 < len(card.title) <= MAX_HEADLINE
    assert len(card.excerpt or "") <= MAX_EXCERPT
    assert (card.article_url is None) == (card.article_key is None)
    for moment in filter(None, (card.published_at, card.shared_at)):
        assert moment.year >= 1970
        assert moment.utcoffset() == timedelta(0)
    check_fields(card_to_json(card))


def check_fields(fields: dict[str, object]) -> None:
    for name, value in fields.items():
        if isinstance(value, dict):
            check_fields(value)
        elif isinstance(value, str):
            assert len(value) <= MAX_ID
            assert not UNFIT.search(value)
            if name in ("url", "siteUrl"):
                assert value.startswith(("https://", "http://"))
            elif name in ("imageUrl", "iconUrl"):
                assert value.startswith("https://")
