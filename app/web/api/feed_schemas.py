"""What REST and the MCP tools take and give for web feeds."""

from typing import get_args

from app.parsing.model import MAX_EXCERPT, MAX_HEADLINE, FeedFormat
from app.reading.copies import FeedState
from app.reading.follows import MAX_FOLLOWS, MAX_TITLE
from app.reading.previews import PREVIEW_ITEMS
from app.reading.timeline import DEFAULT_ITEMS, MAX_ITEMS
from app.web.api.schema_parts import ARTICLE_KEY, address, list_of, moment, number, one_of, record, text

TYPED_URL = text(
    "The address of a site, a page or a feed. The scheme may be left out; http: and feed: become https.",
    minLength=1,
    examples=["https://blog.example.org/feed.xml"],
)
FOLLOW_TARGET = TYPED_URL | {
    "description": f"{TYPED_URL['description']} handle@server follows a listed person, with every feed that"
    " they have now or add later."
}
OWN_TITLE = text(f"A name to show in place of the feed's own, clipped to {MAX_TITLE} characters.")
WHICH_FEED = text(
    "The id or feedUrl of a followed feed, or handle@server for all of a person's.", minLength=1
)
LIMIT = number(f"How many items, at most; above {MAX_ITEMS} counts as {MAX_ITEMS}.", 1, default=DEFAULT_ITEMS)
CURSOR = text("The cursor that came with the previous page. Leave it out for the newest items.")
SINCE = text("An earlier answer's latest. Only what has arrived since is given, whatever its date.")
FOLDER = text('Only this folder and those inside it. Join nested names with " / ", as in "News / Local".')
ONE_FEED = text("Only this feed: the id or feedUrl of a followed one.", minLength=1)

_OFFICIAL = record(
    {"domain": text()},
    "Official",
    "The feed is served from a major news outlet's or weather service's domain.",
)
_NOTICE = text("Present when a section's page led only to the feed of the whole site.")
_CARD = {
    "id": text("The publisher's id for the item, else its address."),
    "title": text(maxLength=MAX_HEADLINE),
    "url?": address(),
    "articleKey?": ARTICLE_KEY,
    "excerpt?": text(maxLength=MAX_EXCERPT),
    "imageUrl?": address(),
    "author?": text(),
    "publishedAt?": moment(),
    "language?": text("As the item or its feed declares it."),
    "rights?": text("The item's own copyright line."),
    "enclosure?": record(
        {"url": address(), "type?": text("A media type."), "seconds?": number()},
        "Enclosure",
        "An episode's audio or video.",
    ),
    "alert?": record(
        {
            "event?": text(),
            "severity?": text(),
            "urgency?": text(),
            "certainty?": text(),
            "area?": text(),
            "expires?": moment(),
        },
        "Alert",
        "Fields of the Common Alerting Protocol.",
    ),
}
PREVIEW = record(
    {
        "feedUrl": address("The feed that was found; this is the address to follow."),
        "format": one_of(get_args(FeedFormat)),
        "title": text(),
        "siteUrl?": address(),
        "iconUrl?": address(),
        "description?": text(),
        "language?": text(),
        "rights?": text("The feed's copyright line."),
        "official?": _OFFICIAL,
        "truncated?": {"type": "boolean", "description": "The feed was cut short, so items may be missing."},
        "notice?": _NOTICE,
        "otherFeeds?": list_of(record({"feedUrl": address(), "title?": text()}), "The page's other feeds."),
        "items": list_of(record(_CARD, "Card", "One item. All text is plain."), maxItems=PREVIEW_ITEMS),
    },
    "Preview",
)

_FEED = {"id": number("Belongs to this account's follow.", 1), "feedUrl": address(), "title": text()}
_FOLLOW = record(
    _FEED
    | {
        "state": one_of(FeedState, "unread: not fetched yet; failing: being retried; gone: given up."),
        "folder?": list_of(text(), "The folders that it is filed in, outermost first."),
        "error?": text("Why the last read failed."),
        "notice?": _NOTICE,
        "person?": text("As handle@server, if its owner is followed as a whole."),
        "muted?": {"type": "boolean", "description": "Its items come only with its folder or itself."},
    },
    "Follow",
)
FEEDS = record({"feeds": list_of(_FOLLOW, "By folder, then by title.", maxItems=MAX_FOLLOWS)})
FOLLOWED = record({"followed": _FOLLOW})
UNFOLLOWED = record({"unfollowed": _FOLLOW})

_ITEM = record(
    _CARD
    | {
        "feed": record(_FEED),
        "official?": _OFFICIAL,
        "peopleCount?": number("How many people on the network shared the article.", 1),
    },
    "Item",
    "A Card, with the followed feed that it came from.",
)
ITEMS = record(
    {
        "items": list_of(_ITEM, "Newest first.", maxItems=MAX_ITEMS),
        "cursor?": text("Present when there may be older items."),
        "latest": text("Pass it as since next time. It is the same on every page of one listing."),
    }
)
IMPORTED = record(
    {"added": number(), "skipped": list_of(record({"url": text("As the file has it."), "reason": text()}))}
)
