"""The fetching half of one server's turn in the crawl, which runs on threads of its own.

They send messages to the writer, which answers only through the turn's queue and event.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from queue import SimpleQueue
from typing import NamedTuple

from app.directory.registration.publication import Known, Publication, fetch_publication
from app.directory.shared_feed import fetch_shared_feed
from app.fetch.errors import CRASHED, FetchError
from app.fetch.reply import Reply, Validators
from app.hub import Hub

log = logging.getLogger(__name__)

_QUICK_SECONDS = 0.05
_UNCHANGED_PER_MESSAGE = 25


class FeedToRead(NamedTuple):
    id: int
    url: str
    known: Validators


@dataclass(frozen=True, eq=False)
class Turn:
    server: str
    known: Known
    ends_at: datetime
    plan: SimpleQueue[tuple[FeedToRead, ...]] = field(default_factory=SimpleQueue)  # the feeds to fetch
    cancelled: threading.Event = field(default_factory=threading.Event)


class DocumentsFetched(NamedTuple):
    turn: Turn
    found: Publication  # the writer owns it until it sends the plan


class FeedsFetched(NamedTuple):
    turn: Turn
    replies: tuple[tuple[FeedToRead, Reply | FetchError], ...]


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
                feeds = turn.plan.get()
            if feeds and not found.retry_at:
                _fetch_feeds(hub, turn, deque(feeds), deliver)
    finally:
        deliver(TurnOver(turn))


def failed_read(server: str, now: datetime, why: str) -> Publication:
    return Publication(server, now, problems=[f"The server was not read: {why}."])


def _fetch_documents(hub: Hub, turn: Turn) -> Publication:
    try:
        return fetch_publication(hub, turn.server, turn.known, for_crawl=True)
    except FetchError as error:
        return failed_read(turn.server, hub.now(), str(error))
    except Exception:
        log.exception("Reading %s crashed", turn.server)
        return failed_read(turn.server, hub.now(), CRASHED)


def _fetch_feeds(hub: Hub, turn: Turn, feeds: deque[FeedToRead], deliver: Callable[[Message], None]) -> None:
    first, second = _FeedWorker(hub, turn, feeds, deliver), _FeedWorker(hub, turn, feeds, deliver)
    first_is_done = threading.Event()

    def help_if_slow() -> None:
        """A quick host gets no second connection, whose handshake would cost more than it saved."""
        while not first_is_done.wait(_QUICK_SECONDS):
            if time.monotonic() - first.requested_at > _QUICK_SECONDS:
                second.run()
                return

    helper = threading.Thread(target=help_if_slow, name="crawl", daemon=True)
    helper.start()
    try:
        first.run()
    finally:
        first_is_done.set()
        helper.join()  # so that no message follows TurnOver


@dataclass
class _FeedWorker:
    """Belongs to one thread. A turn's two workers take from the same deque, which is thread-safe."""

    hub: Hub
    turn: Turn
    feeds: deque[FeedToRead]
    deliver: Callable[[Message], None]
    requested_at: float = math.inf  # when the request under way began, on the monotonic clock

    def run(self) -> None:
        replies: list[tuple[FeedToRead, Reply | FetchError]] = []
        while not self.turn.cancelled.is_set() and self.hub.now() < self.turn.ends_at:
            try:
                feed = self.feeds.popleft()
            except IndexError:
                break
            reply = self._fetch(feed)
            if isinstance(reply, Reply) and reply.retry_at(self.hub.now()):
                self.feeds.clear()  # which stops the other worker too
            replies.append((feed, reply))
            # Waking the writer costs more than a 304 does, so those are batched.
            if isinstance(reply, FetchError) or reply.status != 304 or len(replies) == _UNCHANGED_PER_MESSAGE:
                self.deliver(FeedsFetched(self.turn, tuple(replies)))
                replies = []
        if replies:
            self.deliver(FeedsFetched(self.turn, tuple(replies)))

    def _fetch(self, feed: FeedToRead) -> Reply | FetchError:
        self.requested_at = time.monotonic()
        try:
            return fetch_shared_feed(self.hub.fetcher, feed.url, feed.known, for_crawl=True)
        except Exception:
            log.exception("Reading %s crashed", feed.url)
            return FetchError(CRASHED)
        finally:
            self.requested_at = math.inf
