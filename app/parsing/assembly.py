"""A raw feed, from any format, becomes a feed of cards."""

from app.parsing.cards import Source, first_line, first_link, make_card
from app.parsing.dates import parse_date
from app.parsing.identity import DistinctCards
from app.parsing.images import https_image
from app.parsing.links import link
from app.parsing.model import MAX_HEADLINE, MAX_ITEMS, MAX_RIGHTS, Feed
from app.parsing.raw import RawFeed
from app.parsing.values import byline, language_tag, whole_number
from app.protocol.urls import publisher_of

_MAX_DESCRIPTION = 500
# Repeats and empty items do not count towards MAX_ITEMS, but they take time.
_MOST_TRIED = 5 * MAX_ITEMS
_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


def assemble(raw: RawFeed, url: str) -> Feed:
    site_url = first_link(raw.links, url)
    icons = (https_image(icon, base or url, url) for icon, base in raw.icons)
    hours = (whole_number(hour) for hour in raw.skip_hours)
    days = (day.strip()[:3].lower() for day in raw.skip_days)
    feed = Feed(
        format=raw.format,
        title=first_line(raw.titles, MAX_HEADLINE) or publisher_of(url)[:MAX_HEADLINE],
        site_url=site_url,
        icon_url=next(filter(None, icons), None),
        description=first_line(raw.descriptions, _MAX_DESCRIPTION),
        language=language_tag(raw.language),
        rights=first_line(raw.rights, MAX_RIGHTS),
        ttl_minutes=whole_number(raw.ttl) or None,
        # RSS 0.91 counted the hours from 1 to 24.
        skip_hours=frozenset(hour % 24 for hour in hours if hour is not None and hour <= 24),
        skip_days=frozenset(_DAYS.index(day) for day in days if day in _DAYS),
        moved_to=link(raw.moved_to),
        expired=raw.expired,
    )
    source = Source(url, site_url, byline(raw.authors) if raw.authors else None, feed.language)
    cards = DistinctCards()
    feed.surplus = raw.entry_count
    backwards = raw.entry_count > MAX_ITEMS and _runs_oldest_first(raw)
    for entry in map(raw.read, raw.items[:: -1 if backwards else 1][:_MOST_TRIED]):
        feed.surplus -= 1
        if card := make_card(entry, source):
            cards.add(card, entry.updated)
            if len(cards.cards) == MAX_ITEMS:
                break
    feed.cards = cards.finish()[:: -1 if backwards else 1]
    return feed


def _runs_oldest_first(raw: RawFeed) -> bool:
    """By a few entries from each end, since one may be pinned or misdated."""
    ends = (raw.read(raw.items[index]) for step in range(5) for index in (step, -1 - step))
    dates = [parse_date(entry.shared_at or next(iter(entry.dates), None)) for entry in ends]
    rises = [early < late for early, late in zip(dates[::2], dates[1::2], strict=True) if early and late]
    return sum(rises) > len(rises) / 2
