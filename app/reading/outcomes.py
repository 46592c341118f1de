"""The outcome of reading a web feed, in the form in which it is stored. Pure functions."""

from dataclasses import asdict, dataclass, field, replace
from datetime import datetime

from app.fetch.reply import Reply, Validators
from app.fetch.schedule import Pace, max_age
from app.models.reading import WebFeed
from app.parsing.feed import parse_feed
from app.parsing.model import Feed, ParseError, WebPageError
from app.parsing.page import FeedLink, Page, read_page
from app.protocol.fields import JsonObject
from app.reading.errors import Fault


@dataclass(frozen=True)
class Success:
    url: str  # the address finally read
    feed: Feed | None  # None when it has not changed
    validators: Validators
    pace: Pace
    fresh_seconds: int  # what is left of its max-age
    downloaded_at: datetime | None
    moved_to: str | None = None
    borrowed: bool = False  # from another copy's read, with no request of its own


@dataclass(frozen=True)
class Failure:
    fault: Fault
    reason: str
    url: str | None = None  # the address that answered, if any did
    status: int | None = None
    retry_at: datetime | None = None
    page: JsonObject = field(default_factory=dict)  # when the address is a web page
    moved_to: str | None = None
    borrowed: bool = False


@dataclass(frozen=True)
class Postponed:
    """The read was put off, which is not a failure of the feed."""

    until: datetime
    reason: str


@dataclass(frozen=True)
class InDirectory:
    """The read led to a person's feed, which only the crawl requests."""

    url: str
    moved_to: str | None = None
    borrowed: bool = False


Outcome = Success | Failure | Postponed | InDirectory


def validators_of(copy: WebFeed) -> Validators:
    return Validators(copy.etag, copy.last_modified, copy.digest)


def stored_page(shape: JsonObject) -> Page:
    links, visible = ([FeedLink(**link) for link in shape.get(name, ())] for name in ("links", "visible"))
    return Page(shape["url"], links, visible, shape.get("icon"))


def understand(copy: WebFeed, reply: Reply, now: datetime) -> Success | Failure:
    def failure(fault: Fault, reason: str) -> Failure:
        return Failure(fault, reason, reply.url, reply.status, reply.retry_at(now), moved_to=reply.moved_to)

    if reply.url == copy.read_url and reply.repeats(validators_of(copy)):
        return _success(copy, reply, None, now)
    if not reply.ok:
        return failure(Fault.FETCH_FAILED, reply.complaint)
    try:
        feed = parse_feed(reply.body, reply.url, reply.content_type, cut=reply.cut)
    except WebPageError as error:
        page = read_page(reply.body, reply.url, reply.content_type)
        return replace(failure(Fault.NO_FEED, str(error)), page=asdict(page) | {"moved": reply.moved})
    except ParseError as error:
        return failure(Fault.FETCH_FAILED if reply.cut else Fault.NO_FEED, str(error))
    return _success(copy, reply, feed, now)


def _success(copy: WebFeed, reply: Reply, feed: Feed | None, now: datetime) -> Success:
    pace, is_304 = Pace(**copy.pace), reply.status == 304
    # A 304 need not repeat the header.
    control = reply.headers.get("Cache-Control", f"max-age={pace.max_age_seconds}" if is_304 else "")
    if feed:
        pace = Pace(feed.ttl_minutes or 0, 0, sorted(feed.skip_hours), sorted(feed.skip_days))
    return Success(
        reply.url,
        feed,
        reply.validators(validators_of(copy)),
        replace(pace, max_age_seconds=max_age(control)),
        fresh_seconds=max_age(control, reply.headers.get("Age", "")),
        downloaded_at=copy.downloaded_at if is_304 else now,
        moved_to=reply.moved_to,
    )
