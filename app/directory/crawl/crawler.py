"""The crawl as a work source for the fetch pool: claiming due servers, reading them, and aggregating."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from functools import partial

from app.db.database import is_outage
from app.directory.aggregate import AGGREGATE_EVERY, aggregate
from app.directory.crawl.tasks import CrawlTask, claim_tasks, count_due, plan_task
from app.directory.crawl.writer import CrawlStats, FeedResponse, ShareWriter
from app.directory.registration.reader import ServerDocuments, fetch_documents, validate
from app.directory.registration.store import stage_roster
from app.directory.shared_feed import fetch_shared_feed
from app.directory.state_machine import Finding
from app.fetch.errors import CRASHED, FetchError
from app.fetch.pool import FetchPool, WorkSource
from app.fetch.response import FetchResponse
from app.hub import Hub
from app.limits import ConcurrencyLimit
from app.models.directory import CrawlRun, Server

MAX_SERVERS = 64
_MIN_CLAIM, _CLAIM_SECONDS = 10, 1.0
_QUICK_SECONDS = 0.05
_MIN_PAUSE_SECONDS = 2  # between rankings
_LONGEST_WRITE_SECONDS = 30  # web feeds are stored on the same thread, and wait meanwhile
_CLOSING_SECONDS = 2
_UNCHANGED_PER_DELIVERY = 25
_BYTES_PER_RESPONSE = 4096  # besides its body

log = logging.getLogger(__name__)


class Crawler(WorkSource):
    """Crawls due servers. It keeps waiting for one that another process holds, in case that process dies."""

    min_workers, max_workers = 4, 2 * MAX_SERVERS

    def __init__(self, hub: Hub, on_progress: Callable[[CrawlStats], None] = lambda stats: None) -> None:
        self._hub, self._on_progress, self._writer = hub, on_progress, ShareWriter(hub)
        self._tasks: set[CrawlTask] = set()  # every task whose lease is held
        self._waiting: deque[CrawlTask] = deque()
        self._workers: dict[CrawlTask, int] = {}  # the worker count of each running task
        self._storing_documents = ConcurrencyLimit(1)  # a roster unpacks to many times its size
        self._is_due = self._is_aggregating = self._is_partial = False
        self._claim_at = self._began = self._aggregated_at = self._aggregate_at = 0.0
        self.total = CrawlStats()  # of finished runs

    def advance(self, pool: FetchPool) -> bool:
        is_idle = self._writer.is_idle
        if self._writer.is_ready or not (self._waiting or self._workers):
            self._write(lambda: pool.is_stopping, _LONGEST_WRITE_SECONDS)
        self._claim(pool)
        self._start_workers(pool)
        self._aggregate(pool, is_idle)
        if not (has_work := bool(self._tasks) or self._is_due or self._is_aggregating):
            self._end_run()
        return has_work

    def close(self) -> None:
        for task in self._tasks:
            task.stopped = True
        try:
            self._write(lambda: False, _CLOSING_SECONDS)
        finally:
            self._writer.close()
            self._hub.leases.release(Server, [task.server_id for task in self._tasks])
        self._end_run()

    def _claim(self, pool: FetchPool) -> None:
        """Claim more servers once all the claimed ones have started."""
        now, room = time.monotonic(), MAX_SERVERS - len(self._workers)
        if self._waiting or not room or now < self._claim_at:
            return
        limit = min(max(pool.free_workers(self), _MIN_CLAIM), room)
        self._is_due = count_due(self._hub) > 0
        self._waiting.extend(claim_tasks(self._hub, limit) if self._is_due else ())
        self._tasks.update(self._waiting)
        if len(self._waiting) < limit:
            self._claim_at = now + _CLAIM_SECONDS
        if self._tasks and not self._began:
            self._began, self._aggregated_at, self._aggregate_at = now, now, now + _MIN_PAUSE_SECONDS

    def _start_workers(self, pool: FetchPool) -> None:
        """Start waiting tasks, and give slow hosts a second connection.

        On a quick host the extra handshake would cost more than it saved.
        """
        slow = time.monotonic() - _QUICK_SECONDS
        for task, workers in self._workers.items():
            if workers == 1 and task.requested_at < slow and task.has_feeds_to_read(self._hub.now()):
                self._submit(pool, task, self._read_feeds)
        while self._waiting and pool.free_workers(self) > 0:
            self._submit(pool, self._waiting.popleft(), self._read_server)

    def _submit(self, pool: FetchPool, task: CrawlTask, work: Callable[[FetchPool, CrawlTask], None]) -> None:
        def on_done(_: None) -> None:
            self._workers[task] -= 1
            if not self._workers[task]:
                del self._workers[task]
                self._writer.end(task)
                self._show_progress()

        self._workers[task] = self._workers.get(task, 0) + 1
        pool.submit(self, partial(work, pool, task), on_done)

    def _write(self, is_stopping: Callable[[], bool], seconds: float) -> None:
        stop_at = time.monotonic() + seconds
        if ended := self._writer.write(lambda: is_stopping() or time.monotonic() > stop_at):
            self._tasks.difference_update(ended)
            self._claim_at = 0
        self._show_progress()

    def _show_progress(self) -> None:
        if self._began:
            self._on_progress(self.total + self._writer.stats)

    def _aggregate(self, pool: FetchPool, is_idle: bool) -> None:
        """Aggregate at the end of a crawl, and earlier when idle.

        That way slow hosts do not delay aggregation, and aggregation does not delay quick hosts.
        """
        began, longest_wait = time.monotonic(), AGGREGATE_EVERY.total_seconds()

        def on_done(_: None) -> None:
            self._is_aggregating, self._aggregated_at = False, time.monotonic()
            # Each aggregation recomputes the popular articles, which takes longer as the network grows.
            pause = min(20 * (self._aggregated_at - began), longest_wait)
            self._aggregate_at = self._aggregated_at + max(pause, _MIN_PAUSE_SECONDS)

        due_at = self._aggregate_at if is_idle else self._aggregated_at + longest_wait
        is_over = not (self._tasks or self._is_due)
        is_wanted = self._writer.needs_aggregation or (self._is_partial and is_over)
        if is_wanted and not self._is_aggregating and (is_over or began > due_at):
            self._writer.needs_aggregation, self._is_aggregating, self._is_partial = False, True, not is_over
            step = partial(aggregate, self._hub, keep_a_recent_ranking=True, mid_crawl=not is_over)
            pool.submit(self, step, on_done)

    def _end_run(self) -> None:
        if self._writer.stats.servers:
            stats = replace(self._writer.stats, seconds=time.monotonic() - self._began)
            self.total, self._writer.stats, self._began = self.total + stats, CrawlStats(), 0.0
            log.info("%s", stats)
            with self._hub.db.write() as session:
                started_at = self._hub.now() - timedelta(seconds=stats.seconds)
                session.add(CrawlRun(started_at=started_at, **asdict(stats)))

    # The rest runs on the pool's workers.

    def _read_server(self, pool: FetchPool, task: CrawlTask) -> None:
        with self._hub.fetcher.keep_alive(task.shares_host):
            with self._fetch_documents(task) as found, self._storing_documents.slot():
                if not task.stopped:
                    self._store_documents(task, found)
            pool.deliver(self, partial(self._writer.receive, task, []))
            self._read_feeds(pool, task)

    def _fetch_documents(self, task: CrawlTask) -> ServerDocuments:
        known = task.known.unconditional() if task.is_download_due else task.known
        try:
            return fetch_documents(self._hub, task.server, known, for_crawl=True)
        except FetchError as error:
            return _failed_read(task.server, self._hub.now(), str(error))
        except Exception:
            log.exception("Reading %s crashed", task.server)
            return _failed_read(task.server, self._hub.now(), CRASHED)

    def _store_documents(self, task: CrawlTask, found: ServerDocuments) -> None:
        if found.refusal:
            task.refusal, task.stopped = found.refusal, True
        try:
            if validate(found).finding == Finding.VALID and found.roster:
                task.departed = stage_roster(self._hub, found)
            plan_task(self._hub, task, found)
        except Exception as error:
            if is_outage(error):
                raise
            log.exception("Storing %s crashed", task.server)
            found = _failed_read(task.server, found.read_at, CRASHED)
            plan_task(self._hub, task, found)
        if found.finding == Finding.FAILED:
            task.failed = True
            log.warning("Crawl of %s failed: %s", task.server, " ".join(found.problems))

    def _read_feeds(self, pool: FetchPool, task: CrawlTask) -> None:
        """Fetch a task's queued feeds. Its two workers share the deque, which is thread-safe."""
        responses: list[FeedResponse] = []

        def deliver() -> None:
            bodies = sum(
                len(response.body) for _, response in responses if isinstance(response, FetchResponse)
            )
            size = bodies + _BYTES_PER_RESPONSE * len(responses)
            pool.deliver(self, partial(self._writer.receive, task, responses.copy()), size)
            responses.clear()

        while task.has_feeds_to_read(self._hub.now()):
            try:
                feed = task.feeds.popleft()
            except IndexError:
                break
            task.requested_at = time.monotonic()
            try:
                response = fetch_shared_feed(self._hub.fetcher, feed.url, feed.known)
            except Exception:
                log.exception("Reading %s crashed", feed.url)
                response = FetchError(CRASHED)
            task.requested_at = math.inf
            if isinstance(response, FetchResponse) and response.asks_for_backoff(self._hub.now()):
                task.refusal, task.stopped = response, True
            responses.append((feed, response))
            # Waking the pool's thread costs more than a 304 does, so those are delivered together.
            if (
                isinstance(response, FetchError)
                or response.status != 304
                or len(responses) == _UNCHANGED_PER_DELIVERY
            ):
                deliver()
        if responses:
            deliver()


def _failed_read(server: str, now: datetime, why: str) -> ServerDocuments:
    return ServerDocuments(server, now, problems=[f"The server was not read: {why}."])
