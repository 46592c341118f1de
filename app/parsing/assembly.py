"""A raw feed, from any format, becomes a feed of cards."""

from itertools import islice

from app.parsing.cards import Source, first_line, first_link, make_card
from app.parsing.identity import DistinctCards
from app.parsing.images import https_image
from app.parsing.model import MAX_HEADLINE, MAX_ITEMS, Feed
from app.parsing.raw import RawFeed
from app.parsing.values import byline, language_tag, whole_number
from app.protocol.urls import publisher_of

_MAX_DESCRIPTION = 500
_MAX_RIGHTS = 300
# Repeats and empty items do not count towards MAX_ITEMS, but they take time.
_MOST_TRIED = 5 * MAX_ITEMS
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def assemble(raw: RawFeed, url: str) -> Feed:
    site_url = first_link(raw.links, url)
    icons = (https_image(icon, base or url) for icon, base in raw.icons)
    hours = (whole_number(hour) for hour in raw.skip_hours)
    days = (day.strip()[:3].lower() for day in raw.skip_days)
    feed = Feed(
        raw.format,
        title=first_line(raw.titles, MAX_HEADLINE) or publisher_of(url)[:MAX_HEADLINE],
        site_url=site_url,
        icon_url=next(filter(None, icons), None),
        description=first_line(raw.descriptions, _MAX_DESCRIPTION),
        language=language_tag(raw.language),
        rights=first_line(raw.rights, _MAX_RIGHTS),
        ttl_minutes=whole_number(raw.ttl) or None,
        # RSS 0.91 counted the hours from 1 to 24.
        skip_hours=frozenset(hour % 24 for hour in hours if hour is not None and hour <= 24),
        skip_days=frozenset(_DAYS.index(day) for day in days if day in _DAYS),
    )
    source = Source(url, site_url, byline(raw.authors) if raw.authors else None, feed.language)
    cards = DistinctCards()
    feed.surplus = raw.entry_count
    for entry in islice(raw.entries, _MOST_TRIED):
        feed.surplus -= 1
        if card := make_card(entry, source):
            cards.add(card)
            if len(cards.cards) == MAX_ITEMS:
                break
    feed.cards = cards.finish()
    return feed
