"""The half of the crawl that parses and stores what the turns fetch. One thread does it all, in batches."""

import logging
import time
from collections import defaultdict, deque

from app.directory.crawl.quota import trim_servers
from app.directory.crawl.schedule import Progress, end_turn, no_longer_listed, plan_turn
from app.directory.crawl.share_mirror import FeedRead, mirror_feeds
from app.directory.crawl.tally import Tally
from app.directory.crawl.turn import DocumentsFetched, FeedsFetched, FeedToRead, Message, Turn, failed_read
from app.directory.registration.publication import Publication, validate
from app.directory.registration.staging import stage_roster
from app.directory.registration.table import Finding
from app.directory.shared_feed import FeedCopy, read_shared_feed
from app.fetch.errors import CRASHED, FetchError
from app.fetch.reply import Reply
from app.hub import Hub
from app.models.failures import is_outage

_BATCH_ITEMS, _BATCH_FEEDS, _BATCH_SECONDS = 3000, 200, 0.75

log = logging.getLogger(__name__)


class Writer:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._progress: dict[Turn, Progress] = defaultdict(Progress)
        self._documents: deque[DocumentsFetched] = deque()
        self.tally = Tally()
        self.unpublished = False  # set by whatever is stored, and cleared by whoever publishes it
        self._begin_batch()

    def receive(self, message: Message) -> None:
        if isinstance(message, DocumentsFetched):
            self._documents.append(message)
        elif isinstance(message, FeedsFetched):
            for feed, reply in message.replies:
                self._parse_feed(message.turn, feed, reply)
        else:
            self._over.append(message.turn)

    def store_documents(self) -> None:
        """Those received so far. Each one's turn is waiting for its list of feeds."""
        while self._documents:
            self._store_documents(*self._documents.popleft())

    @property
    def batch_is_ready(self) -> bool:
        full = self._items >= _BATCH_ITEMS or len(self._reads) >= _BATCH_FEEDS
        return full or time.monotonic() >= self._write_at

    def write_batch(self) -> list[Turn]:
        """Returns the turns that it has ended."""
        if self._reads:
            self._write_reads(self._reads)
            if any(read.copy.items for _, read in self._reads):
                trim_servers(self._hub)
            self.unpublished = True
        if ended := self._over:
            holder = self._hub.leases.holder()
            with self._hub.db.write() as session:
                for turn in ended:
                    end_turn(session, turn, self._progress.pop(turn, Progress()), holder, self._hub.now())
            self.tally.servers += len(ended)
        self._begin_batch()
        return ended

    def _begin_batch(self) -> None:
        self._reads: list[tuple[Turn, FeedRead]] = []
        self._over: list[Turn] = []
        self._items = 0
        self._write_at = time.monotonic() + _BATCH_SECONDS

    def _store_documents(self, turn: Turn, found: Publication) -> None:
        try:
            if validate(found).finding == Finding.VALID and found.roster:
                self._progress[turn].departed = stage_roster(self._hub, found)
            feeds = self._plan(turn, found)
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("Storing %s crashed", turn.server)
            found = failed_read(turn.server, found.read_at, CRASHED)
            feeds = self._plan(turn, found)
        if found.finding == Finding.FAILED:
            self.tally.servers_failed += 1
            log.warning("Crawl of %s failed: %s", turn.server, " ".join(found.problems))
        self.unpublished = True
        self._progress[turn].feeds_left = len(feeds)
        turn.plan.put(tuple(feeds))

    def _plan(self, turn: Turn, found: Publication) -> list[FeedToRead]:
        with self._hub.db.write() as session:
            return plan_turn(session, turn, self._progress[turn], found, self._hub.now())

    def _parse_feed(self, turn: Turn, feed: FeedToRead, reply: Reply | FetchError) -> None:
        progress = self._progress[turn]
        progress.feeds_left -= 1
        if isinstance(reply, Reply):
            progress.retry_at = reply.retry_at(self._hub.now()) or progress.retry_at
        try:
            copy = read_shared_feed(reply, feed.known, self._hub.now())
        except Exception:
            log.exception("Parsing %s crashed", feed.url)
            copy = FeedCopy(feed.known, error=CRASHED)
        self._reads.append((turn, FeedRead(feed.id, feed.url, copy, progress.departed)))
        self._items += len(copy.items or ())
        self.tally.feeds += 1
        self.tally.feeds_failed += copy.error is not None
        self.tally.feeds_changed += copy.error is None and copy.items is not None

    def _write_reads(self, reads: list[tuple[Turn, FeedRead]]) -> None:
        try:
            with self._hub.db.write() as session:
                mirror_feeds(session, [read for _, read in reads], self._hub.now())
                unlisted = no_longer_listed(session, {turn.server for turn, _ in reads})
        except Exception as error:
            if is_outage(error):
                raise
            # One bad feed must neither fail the rest of its batch nor be retried for ever.
            if len(reads) > 1:
                for one in reads:
                    self._write_reads([one])
            else:
                log.exception("Storing %s crashed", reads[0][1].url)
            return
        for turn, _ in reads:
            if turn.server in unlisted:
                turn.cancelled.set()
