"""Parsing the feeds that the crawl has fetched and storing them in batches, on the pool's own thread."""

import logging
import time
from dataclasses import astuple, dataclass
from operator import add

from app.db.database import is_outage
from app.directory.crawl.share_sync import FeedRead, sync_shares, trim_servers
from app.directory.crawl.tasks import CrawlTask, FeedToRead, end_task, no_longer_listed
from app.directory.shared_feed import ParsedFeed, read_shared_feed
from app.fetch.errors import CRASHED, FetchError
from app.fetch.response import FetchResponse
from app.formatting import counted
from app.hub import Hub

# Small, so that other writers get their turn.
_BATCH_ITEMS, _BATCH_FEEDS, _BATCH_SECONDS = 3000, 200, 0.75

FeedResponse = tuple[FeedToRead, FetchResponse | FetchError]

log = logging.getLogger(__name__)


@dataclass
class CrawlStats:
    servers: int = 0
    servers_failed: int = 0
    feeds: int = 0
    feeds_changed: int = 0
    feeds_failed: int = 0
    seconds: float = 0

    def __add__(self, other: "CrawlStats") -> "CrawlStats":
        return CrawlStats(*map(add, astuple(self), astuple(other)))

    def __str__(self) -> str:
        if not self.servers and not self.feeds:
            return "No server was due."
        return (
            f"Read {counted(self.servers, 'server')} ({self.servers_failed} failed)"
            f" and {counted(self.feeds, 'feed')}"
            f" ({self.feeds_changed:,} changed, {self.feeds_failed:,} failed) in {self.seconds:.1f} s."
        )


class ShareWriter:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.stats, self.received_at = CrawlStats(), 0.0
        self.needs_aggregation = False  # set on every write, and cleared by the crawler
        self._begin_batch()

    def receive(self, task: CrawlTask, responses: list[FeedResponse]) -> None:
        """Parse responses into the batch. An empty list signals that the task's documents were stored."""
        for feed, response in responses:
            self._parse_feed(task, feed, response)
        self.received_at, self.needs_aggregation = time.monotonic(), True

    def end(self, task: CrawlTask) -> None:
        self._ended.append(task)

    @property
    def batch_is_ready(self) -> bool:
        full = self._items >= _BATCH_ITEMS * self._scale or len(self._reads) >= _BATCH_FEEDS * self._scale
        return full or time.monotonic() >= self._write_at

    def write_batch(self) -> list[CrawlTask]:
        """Store the batch, and end its finished tasks. Returns those tasks."""
        reads, ended = self._reads, self._ended
        self._begin_batch()
        if reads:
            self._write_reads(reads)
            if any(read.parsed.items for _, read in reads):
                trim_servers(self._hub)
            self.needs_aggregation = True
        if ended:
            holder = self._hub.leases.holder()
            with self._hub.db.write() as session:
                for task in ended:
                    end_task(session, task, holder, self._hub.now())
            self.stats.servers += len(ended)
            self.stats.servers_failed += sum(task.failed for task in ended)
        self._write_at = time.monotonic() + _BATCH_SECONDS * self._scale
        return ended

    def _begin_batch(self) -> None:
        self._reads: list[tuple[CrawlTask, FeedRead]] = []
        self._ended: list[CrawlTask] = []
        self._scale: int = self._hub.db.batch_scale
        self._items, self._write_at = 0, 0.0

    def _parse_feed(self, task: CrawlTask, feed: FeedToRead, response: FetchResponse | FetchError) -> None:
        now = self._hub.now()
        try:
            parsed = read_shared_feed(response, feed.known, now)
        except Exception:
            log.exception("Parsing %s crashed", feed.url)
            parsed = ParsedFeed(feed.known, error=CRASHED)
        downloaded_at = (
            now
            if isinstance(response, FetchResponse) and response.ok and not parsed.error
            else feed.downloaded_at
        )
        self._reads.append((task, FeedRead(feed.id, feed.url, parsed, task.departed, downloaded_at)))
        self._items += len(parsed.items or ())
        self.stats.feeds += 1
        self.stats.feeds_failed += parsed.error is not None
        self.stats.feeds_changed += parsed.error is None and parsed.items is not None

    def _write_reads(self, reads: list[tuple[CrawlTask, FeedRead]]) -> None:
        try:
            with self._hub.db.write() as session:
                sync_shares(session, [read for _, read in reads], self._hub.now())
                unlisted = no_longer_listed(session, {task.server for task, _ in reads})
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
        for task, _ in reads:
            if task.server in unlisted:
                task.stopped = True
