"""One server's turn in the crawl: the part that waits on the network, on threads of its own."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from app.directory.people_mirror import ShareTimes
from app.directory.registration.publication import Known, Publication, fetch_publication
from app.directory.shared_feed import fetch_shared_feed
from app.fetch.errors import CRASHED, FetchError
from app.fetch.reply import Reply, Validators
from app.hub import Hub

log = logging.getLogger(__name__)

_QUICK_SECONDS = 0.05
_UNCHANGED_TOGETHER = 25


class FeedToRead(NamedTuple):
    id: int
    url: str
    known: Validators


@dataclass(eq=False)
class Turn:
    server: str
    known: Known
    ends_at: datetime
    feeds: deque[FeedToRead] = field(default_factory=deque)  # filled by the writer before `planned` is set
    planned: threading.Event = field(default_factory=threading.Event)
    departed: ShareTimes = field(default_factory=dict)
    retry_at: datetime | None = None
    cancelled: bool = False
    asked_at: float = math.inf  # when the read under way began, on the monotonic clock


class DocumentsFetched(NamedTuple):
    turn: Turn
    found: Publication


class FeedsFetched(NamedTuple):
    turn: Turn
    replies: list[tuple[FeedToRead, Reply | FetchError]]


class TurnOver(NamedTuple):
    turn: Turn


Message = DocumentsFetched | FeedsFetched | TurnOver


def take_turn(hub: Hub, turn: Turn, deliver: Callable[[Message], None]) -> None:
    """Fetch the documents, wait for the writer to name the feeds, then fetch those."""
    shares_host = (turn.known.record.shares_url or "").removeprefix("https://")
    try:
        with hub.fetcher.keep_alive(shares_host):
            with _fetch_documents(hub, turn) as found:
                deliver(DocumentsFetched(turn, found))
                turn.planned.wait()
            done = threading.Event()
            second = threading.Thread(
                target=_help_if_slow, args=(hub, turn, deliver, done), name="crawl", daemon=True
            )
            second.start()
            try:
                _fetch_feeds(hub, turn, deliver)
            finally:
                done.set()
            second.join()
    finally:
        deliver(TurnOver(turn))


def unread(server: str, now: datetime, why: str) -> Publication:
    return Publication(server, now, problems=[f"The server was not read: {why}."])


def _fetch_documents(hub: Hub, turn: Turn) -> Publication:
    try:
        return fetch_publication(hub, turn.server, turn.known, for_crawl=True)
    except FetchError as error:
        return unread(turn.server, hub.now(), str(error))
    except Exception:
        log.exception("Reading %s crashed", turn.server)
        return unread(turn.server, hub.now(), CRASHED)


def _help_if_slow(hub: Hub, turn: Turn, deliver: Callable[[Message], None], done: threading.Event) -> None:
    """A quick host is spared a second connection, whose handshake would cost more than it saved."""
    while not done.wait(_QUICK_SECONDS):
        if time.monotonic() - turn.asked_at > _QUICK_SECONDS:
            _fetch_feeds(hub, turn, deliver)
            return


def _fetch_feeds(hub: Hub, turn: Turn, deliver: Callable[[Message], None]) -> None:
    replies: list[tuple[FeedToRead, Reply | FetchError]] = []
    while not (turn.cancelled or turn.retry_at or hub.now() >= turn.ends_at):
        try:
            feed = turn.feeds.popleft()
        except IndexError:
            break
        turn.asked_at = time.monotonic()
        try:
            reply = fetch_shared_feed(hub.fetcher, feed.url, feed.known, for_crawl=True)
        except Exception:
            log.exception("Reading %s crashed", feed.url)
            reply = FetchError(CRASHED)
        if isinstance(reply, Reply) and (retry_at := reply.retry_at(hub.now())):
            turn.retry_at = retry_at
        turn.asked_at = math.inf
        replies.append((feed, reply))
        # Waking the writer costs more than a 304 does, so those go to it together.
        if isinstance(reply, FetchError) or reply.status != 304 or len(replies) == _UNCHANGED_TOGETHER:
            deliver(FeedsFetched(turn, replies))
            replies = []
    if replies:
        deliver(FeedsFetched(turn, replies))
