"""Parsing the feeds that the crawl has fetched and storing them in batches, on the pool's own thread."""

import logging
import os
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass
from operator import add
from tempfile import SpooledTemporaryFile
from typing import IO, NamedTuple

import brotli

from app.db.database import is_outage
from app.directory.crawl.share_sync import FeedRead, sync_shares, trim_servers
from app.directory.crawl.tasks import CrawlTask, FeedToRead, end_task, no_longer_listed
from app.directory.shared_feed import ParsedFeed, read_shared_feed
from app.errors import HubError
from app.fetch.errors import CRASHED, FetchError
from app.fetch.response import FetchResponse
from app.formatting import counted
from app.hub import Hub

# A batch is what another writer may have to wait for.
_BATCH_BYTES, _BATCH_FEEDS, _BATCH_SECONDS = 3_500_000, 200, 0.75
_IDLE_SECONDS = 0.1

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


class _Pending(NamedTuple):
    """A parsed feed that waits, compressed, in the backlog's file."""

    task: CrawlTask
    feed: FeedToRead
    offset: int
    length: int
    batches: float  # its size, as a fraction of a batch


class ShareWriter:
    """Keeps a backlog of as many batches as one transaction should hold. A long one goes to the disk."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.stats, self._active_at, self._write_at = CrawlStats(), 0.0, 0.0
        self.needs_aggregation = False  # set on every write, and cleared by the crawler
        self._pending: list[_Pending] = []
        self._ended: list[CrawlTask] = []
        self._most_feeds: int | None = None  # in one transaction, after a failure
        self._begin_backlog()

    def receive(self, task: CrawlTask, responses: list[FeedResponse]) -> None:
        """Parse responses into the backlog. An empty list signals that the task's documents were stored."""
        for feed, response in responses:
            self._parse_feed(task, feed, response)
        self._active_at, self.needs_aggregation = time.monotonic(), True

    def end(self, task: CrawlTask) -> None:
        self._ended.append(task)
        self.stats.servers += 1
        self.stats.servers_failed += task.failed
        if task.refusal or task.feeds or task.departed:  # a back-off must not wait, nor large tasks pile up
            self._write_at = 0

    @property
    def is_idle(self) -> bool:
        return time.monotonic() > self._active_at + _IDLE_SECONDS * self._wanted

    @property
    def is_ready(self) -> bool:
        return self._batches >= self._wanted or self.is_idle or time.monotonic() >= self._write_at

    def write(self, must_return: Callable[[], bool]) -> list[CrawlTask]:
        """Store the backlog, then end and return its finished tasks. What is left over stays ready."""
        while self._pending:
            del self._pending[: self._write_or_skip(must_return)]
            trim_servers(self._hub)
            self._active_at, self._write_at, self.needs_aggregation = time.monotonic(), 0, True
            if self._pending and must_return():
                return []
        ended = self._ended
        self.close()
        self._begin_backlog()
        if ended:
            holder = self._hub.leases.holder()
            with self._hub.db.write() as session:
                for task in ended:
                    end_task(session, task, holder, self._hub.now())
        self._write_at = time.monotonic() + _BATCH_SECONDS * self._wanted
        return ended

    def close(self) -> None:
        """Drop the backlog. Its servers stay due."""
        self._pending, self._ended = [], []
        with suppress(OSError):  # closing retries a flush that failed on a full disk
            self._file.close()

    def _begin_backlog(self) -> None:
        # In the hub's own folder, since /tmp is often in memory.
        folder = str(self._hub.settings.data_dir)
        self._file: IO[bytes] = SpooledTemporaryFile(2 * _BATCH_BYTES, dir=folder)  # noqa: SIM115
        self._batches: float = 0
        self._wanted: int = self._hub.db.batches_per_write

    def _parse_feed(self, task: CrawlTask, feed: FeedToRead, response: FetchResponse | FetchError) -> None:
        now = self._hub.now()
        try:
            parsed = read_shared_feed(response, feed.known, now)
        except Exception:
            log.exception("Parsing %s crashed", feed.url)
            parsed = ParsedFeed(feed.known, error=CRASHED)
        if isinstance(response, FetchResponse) and response.ok and not parsed.error:
            feed = feed._replace(downloaded_at=now)
        batches = max(parsed.stored_bytes / _BATCH_BYTES, 1 / _BATCH_FEEDS)
        try:
            offset = self._file.seek(0, os.SEEK_END)
            length = self._file.write(brotli.compress(pickle.dumps(parsed), quality=0))
            self._file.flush()
        except OSError as error:
            self.close()
            raise HubError(f"The crawl could not set aside what it has read: {error.strerror}.") from error
        self._pending.append(_Pending(task, feed, offset, length, batches))
        self._batches += batches
        self.stats.feeds += 1
        self.stats.feeds_failed += parsed.error is not None
        self.stats.feeds_changed += parsed.error is None and parsed.items is not None

    def _write_or_skip(self, must_return: Callable[[], bool]) -> int:
        """Returns how many pending feeds are done with.

        One bad feed must neither fail the others nor be retried for ever, so a failure halves the next try.
        """
        tried = self._pending[: self._most_feeds]
        try:
            count = self._write_some(tried, must_return)
        except Exception as error:
            if is_outage(error) or isinstance(error, OSError):
                raise
            if len(tried) > 1:
                self._most_feeds = len(tried) // 2
                return 0
            log.exception("Storing %s crashed", tried[0].feed.url)
            return 1
        self._most_feeds = 2 * len(tried) if len(tried) < len(self._pending) else None
        return count

    def _write_some(self, pending: list[_Pending], must_return: Callable[[], bool]) -> int:
        """Store batches in one transaction, until another writer waits. Returns the number of feeds."""
        reads, batches = [], 0.0
        with self._hub.db.write() as session:
            for count, each in enumerate(pending, start=1):
                self._file.seek(each.offset)
                feed, parsed = each.feed, pickle.loads(brotli.decompress(self._file.read(each.length)))
                reads.append(FeedRead(feed.id, feed.url, parsed, each.task.departed, feed.downloaded_at))
                if (batches := batches + each.batches) >= 1 or count == len(pending):
                    sync_shares(session, reads, self._hub.now())
                    reads, batches = [], 0.0
                    if self._hub.db.write_lock.is_wanted or must_return():
                        break
            tasks = {each.task for each in pending[:count]}
            unlisted = no_longer_listed(session, {task.server for task in tasks})
        for task in tasks:
            if task.server in unlisted:
                task.stopped = True
        return count
