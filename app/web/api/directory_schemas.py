"""The shapes of the protocol's documents, the nudge and the directory's MCP tools."""

from app.directory.states import Health, State
from app.directory.trends.score import DEFAULT_WINDOW, WINDOWS
from app.protocol.fields import MAX_LINKS, VERSION
from app.web.api.schema_parts import ARTICLE_KEY, address, list_of, moment, number, one_of, record, text

SERVER_NAME = text("A reader server's host name.", examples=["reader.example.org"])
WINDOW = one_of(WINDOWS, "The last 24 hours, 7 days or 30 days.", default=DEFAULT_WINDOW)
LANGUAGE = text("A two-letter code.", pattern="^[a-z]{2}$", examples=["de"])
ORDER = one_of(["trending", "shared"], "shared goes by the number of people alone.", default="trending")
PUBLISHER = text("A site's host name, with or without www.", examples=["example.org"], minLength=1)
TOPIC = text("Its name in lower case, with - for spaces. Any spelling of the name finds it.", minLength=1)
VERSIONED = {"version": {"type": "integer", "const": VERSION}}

_DOCUMENT = VERSIONED | {"updatedAt": moment("Moves only when the document's content does.")}
_LINKS = list_of(record({"label": text(), "url": address()}, "Link"), maxItems=MAX_LINKS)
_SHARED_FEED = record(
    {
        "basename": text(),
        "title": text(),
        "description?": text(),
        "xml": address("The address to follow."),
        "html?": address(),
    },
    "SharedFeed",
)

SERVER_FIELDS = {
    "server": SERVER_NAME,
    "sharesUrl": address("The origin that its people's feeds are served from."),
    "name": text(),
    "description?": text(),
    "operator?": text(),
    "website?": address(),
    "links": _LINKS,
    "avatarUrl?": address(),
    "health": one_of(Health, "While reads fail: stale after a day, unreachable after a week."),
    "peopleCount": number(),
}
PERSON_FIELDS = {
    "server": SERVER_NAME,
    "handle": text(),
    "displayName": text(),
    "bio?": text(),
    "website?": address(),
    "links": _LINKS,
    "avatarUrl?": address(),
    "feeds": list_of(_SHARED_FEED),
}
ARTICLE_FIELDS = {
    "articleKey": ARTICLE_KEY,
    "url": address(),
    "title": text(),
    "excerpt?": text(),
    "imageUrl?": address(),
    "language?": LANGUAGE,
    "peopleCount": number("How many people shared it; within the window, when it is shown as trending."),
    "serverCount": number("How many servers those people are on."),
}
TOPIC_FIELDS = {"topic": TOPIC, "name": text("As most domains spell it."), "peopleCount": number()}
SHARE_FIELDS = {"server": SERVER_NAME, "handle": text(), "sharedAt": moment()}

_PEOPLE = {"people": list_of(record(PERSON_FIELDS, "Person"))}
_OUTCOME = {
    "server": SERVER_NAME,
    "status": one_of(State),
    "reason?": text("Why, if there is a public reason."),
}

SERVERS = record(_DOCUMENT | {"servers": list_of(record(SERVER_FIELDS, "Server"))})
SERVER = record(_DOCUMENT | SERVER_FIELDS | _PEOPLE)
PEOPLE = record(_DOCUMENT | _PEOPLE)
STATUS = record(_DOCUMENT | _OUTCOME)
_NARROWED = _DOCUMENT | {"language?": LANGUAGE}
_ARTICLES = {"articles": list_of(record(ARTICLE_FIELDS, "Article"), "Best first.")}
TRENDING = record(_NARROWED | {"window": one_of(WINDOWS)} | _ARTICLES)
TOPICS = record(_NARROWED | {"topics": list_of(record(TOPIC_FIELDS, "Topic"), "Widest first.")})
ONE_TOPIC = record(_NARROWED | TOPIC_FIELDS | _PEOPLE | _ARTICLES)
ARTICLE = record(
    _DOCUMENT
    | ARTICLE_FIELDS
    | {"shares": list_of(record(SHARE_FIELDS, "Share"), "One a person, newest first.")}
)
_JSON_FEED_ITEM = {
    "id": ARTICLE_KEY,
    "url": address(),
    "title": text(),
    "content_text": text(),
    "image?": address(),
    "language?": LANGUAGE,
    "date_published": moment("When it was last shared."),
}
TRENDING_FEED = record(
    {
        "version": one_of(["https://jsonfeed.org/version/1.1"]),
        "title": text(),
        "description": text(),
        "home_page_url": address(),
        "feed_url": address(),
        "items": list_of(record(_JSON_FEED_ITEM), "Best first."),
    }
)
_OR_NULL = {"type": ["string", "null"], "description": "Null when the address has no key."}
KEY_VECTORS = list_of(record({"url": text(), "normalised": _OR_NULL, "key": ARTICLE_KEY | _OR_NULL}))
NUDGED = record(
    VERSIONED
    | _OUTCOME
    | {
        "status": one_of([*(state for state in State if state != State.REJECTED), "withdrawn"]),
        "warnings?": list_of(text(), "Each entry that was dropped, and each field that was clipped."),
        "nextCrawlAt?": moment("When a listed server's feeds will next be read."),
    },
    "Registration",
)
