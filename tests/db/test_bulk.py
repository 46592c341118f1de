from datetime import UTC, datetime

import pytest
from sqlalchemy import bindparam, select

from app.db.sql import fetch_rows
from app.models.feeds import WebFeed

AT = datetime(2026, 3, 1, 12, 0, 0, 123000, UTC)
FEEDS = select(
    *(WebFeed.url, WebFeed.error, WebFeed.about, WebFeed.backing_off),
    *(WebFeed.created_at, WebFeed.read_at, WebFeed.stored_bytes),
).where(WebFeed.url == bindparam("url"))


@pytest.mark.parametrize("text", ['{"looks": "like JSON"}', "null", "12", "", 'a "\\" \n\t\x1f שלום 🌊'])
def test_fetched_rows_hold_what_was_stored(site, text):
    stored = {"url": "https://a.test/", "error": text, "about": {"title": [text]}, "backing_off": True}
    stored |= {"created_at": AT, "read_at": None, "stored_bytes": 2**62 + 1}
    with site.hub.db.write() as session:
        session.add(WebFeed(**stored))
    with site.hub.db.read() as session:
        [row] = fetch_rows(session.connection(), FEEDS, {"url": stored["url"]})
        assert (row._asdict(), type(row.backing_off)) == (stored, bool)
        assert fetch_rows(session.connection(), FEEDS, {"url": "https://other.test/"}) == []
