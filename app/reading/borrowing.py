"""Redirects can lead several copies to one address. It is requested once, and the others borrow that read."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.fetch.schedule import LONGEST_WAIT, Pace
from app.models.due import is_past
from app.models.reading import WebFeed, WebItem
from app.parsing.card_json import card_from_json, feed_from_json
from app.parsing.model import Feed
from app.reading.copies import FeedState, find_copy, is_due, is_held
from app.reading.errors import Fault
from app.reading.outcomes import Failure, InDirectory, Outcome, Postponed, Success, validators_of


def find_lender(session: Session, url: str, borrower: WebFeed, now: datetime) -> WebFeed | None:
    """Another copy that is reading the address now, or whose read of it is not yet due to be repeated."""
    own = find_copy(session, url, now) if url != borrower.url else None
    # find_copy returns a moved row only when the copy that it moved to is gone.
    is_usable = own and own.id != borrower.id and (own.page or not own.moved_to)
    if own and is_usable and (is_held(own, now) or own.trying_successor or not is_due(own, now)):
        return own
    for other in session.scalars(select(WebFeed).where(WebFeed.led_to == url, WebFeed.id != borrower.id)):
        due_at = other.led_to_due_at
        if not is_past(due_at, now, LONGEST_WAIT) if due_at else is_held(other, now):
            return other
    return None


def borrow(session: Session, lender: WebFeed, url: str, borrower: WebFeed, now: datetime) -> Outcome | None:
    """The outcome of the lender's read; None when a quota has since removed some of its items."""
    due_at = lender.led_to_due_at if lender.led_to == url else lender.next_read_at
    if lender.page:
        page = lender.page | {"moved": False}
        return Failure(Fault.NO_FEED, "it is a web page, not a feed", page=page, borrowed=True)
    if lender.state == FeedState.UNREAD:
        return Postponed(due_at or now, lender.error or "it is still being read")
    if lender.error_code or lender.read_url is None:
        fault, retry_at = Fault(lender.error_code or Fault.FETCH_FAILED), due_at if lender.resting else None
        ended_at = url if lender.state == FeedState.GONE else lender.led_to
        return Failure(fault, lender.error or "", ended_at, lender.last_status, retry_at, borrowed=True)
    if lender.in_directory:
        return InDirectory(lender.read_url, borrowed=True)
    feed = None
    if (lender.read_url, lender.digest) != (borrower.read_url, borrower.digest) or lender.digest is None:
        feed = stored_document(session, lender)
        if len(feed.cards) < lender.item_count:
            return None
    pace, known = Pace(**lender.pace), validators_of(lender)
    return Success(
        lender.read_url, feed, known, pace, pace.max_age_seconds, lender.downloaded_at, borrowed=True
    )


def stored_document(session: Session, copy: WebFeed) -> Feed:
    """What its last good read gave, without the items that had left by then."""
    current = select(WebItem.card).where(WebItem.feed_id == copy.id, WebItem.position >= 0)
    cards = list(map(card_from_json, session.scalars(current.order_by(WebItem.position))))
    feed = feed_from_json(copy.about, cards)
    feed.moved_to, feed.expired = copy.successor, copy.state == FeedState.GONE
    return feed
