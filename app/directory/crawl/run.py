"""A run of the crawl. Many threads fetch; the calling thread alone parses and writes, in batches."""

import logging
import queue
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass

from sqlalchemy.exc import OperationalError

from app.directory.crawl.appetite import MOST_AT_ONCE, Appetite
from app.directory.crawl.schedule import (
    claim_turns,
    count_due,
    end_turn,
    no_longer_listed,
    plan_turn,
    release_turns,
)
from app.directory.crawl.share_mirror import FeedRead, mirror_feeds
from app.directory.crawl.shared_feed import FeedCopy, read_shared_feed
from app.directory.crawl.turn import (
    CRASHED,
    DocumentsFetched,
    FeedsFetched,
    FeedToRead,
    Message,
    Turn,
    take_turn,
)
from app.directory.publish import PUBLISH_EVERY, publish
from app.directory.registration.publication import Publication, validate
from app.directory.registration.table import Finding
from app.fetch.errors import FetchError
from app.fetch.reply import Reply
from app.hub import Hub
from app.models.directory import CrawlRun
from app.words import counted

_BATCH_ITEMS, _BATCH_FEEDS, _BATCH_SECONDS = 3000, 200, 0.5
_CLAIMED_TOGETHER, _CLAIM_SECONDS = 10, 1.0
_LONG_TURN_SECONDS = 5

log = logging.getLogger(__name__)


@dataclass
class Tally:
    servers: int = 0
    servers_failed: int = 0
    feeds: int = 0
    feeds_changed: int = 0
    feeds_failed: int = 0
    seconds: float = 0

    def __str__(self) -> str:
        if not self.servers and not self.feeds:
            return "No server was due."
        return (
            f"Read {counted(self.servers, 'server')} ({self.servers_failed} failed)"
            f" and {counted(self.feeds, 'feed')}"
            f" ({self.feeds_changed:,} changed, {self.feeds_failed:,} failed) in {self.seconds:.1f} s."
        )


def crawl_servers(
    hub: Hub, stop: threading.Event | None = None, on_progress: Callable[[Tally], None] | None = None
) -> Tally:
    """Read every server that is due. One that another process holds is waited for, in case that one dies."""
    if not count_due(hub):
        return Tally()
    started_at = hub.now()
    tally = _Crawl(hub, stop or threading.Event(), on_progress).run()
    if tally.servers:
        with hub.db.write() as session:
            session.add(CrawlRun(started_at=started_at, **asdict(tally)))
    return tally


class _Crawl:
    def __init__(self, hub: Hub, stop: threading.Event, on_progress: Callable[[Tally], None] | None) -> None:
        self._hub, self._stop, self._on_progress = hub, stop, on_progress
        self._tally = Tally()
        self._appetite = Appetite()
        self._turns: set[Turn] = set()  # every one whose lease is held
        self._claimed: deque[Turn] = deque()  # not yet begun
        self._fetching: dict[Turn, float] = {}  # and since when
        self._inbox: queue.Queue[Message] = queue.Queue(maxsize=16)  # bounds the bodies held in memory
        self._reads: list[tuple[Turn, FeedRead]] = []
        self._over: list[Turn] = []
        self._items = 0
        self._unpublished = False
        self._started = self._claim_at = self._write_at = time.monotonic()
        self._publish_at = self._started + 2

    def run(self) -> Tally:
        try:
            while not self._stop.is_set() and self._find_work():
                self._work()
            self._write_batch()
        finally:
            self._abandon_turns()
        if self._unpublished and not self._stop.is_set():
            publish(self._hub, keep_a_recent_ranking=True)
        self._tally.seconds = time.monotonic() - self._started
        return self._tally

    def _find_work(self) -> bool:
        if not self._claimed and len(self._turns) < MOST_AT_ONCE and time.monotonic() >= self._claim_at:
            most = min(max(self._appetite.wanted(), _CLAIMED_TOGETHER), MOST_AT_ONCE - len(self._turns))
            self._claimed.extend(claim_turns(self._hub, most))
            self._turns.update(self._claimed)
            if len(self._claimed) < most:
                self._claim_at = time.monotonic() + _CLAIM_SECONDS
            if not self._turns:
                return count_due(self._hub) > 0
        while self._claimed and self._has_room():
            turn = self._claimed.popleft()
            self._fetching[turn] = time.monotonic()
            threading.Thread(
                target=take_turn, args=(self._hub, turn, self._deliver), name="crawl", daemon=True
            ).start()
        return True

    def _has_room(self) -> bool:
        """Long turns do not count, so that however busy the hub is, slow servers keep nobody waiting."""
        recent = time.monotonic() - _LONG_TURN_SECONDS
        return sum(began > recent for began in self._fetching.values()) < self._appetite.wanted()

    def _deliver(self, message: Message) -> None:
        while message.turn in self._turns:
            try:
                return self._inbox.put(message, timeout=1)
            except queue.Full:
                continue
        return None

    def _work(self) -> None:
        try:
            self._receive(self._inbox.get(timeout=0.1))
            idle = False
        except queue.Empty:
            idle = True
        full = self._items >= _BATCH_ITEMS or len(self._reads) >= _BATCH_FEEDS
        if idle or full or time.monotonic() >= self._write_at or len(self._over) == len(self._turns):
            self._write_batch()
        # Ranking waits for a lull, so that slow hosts do not delay it and it does not delay quick ones.
        overdue = time.monotonic() - self._publish_at
        if self._unpublished and self._turns and overdue > (0 if idle else PUBLISH_EVERY.total_seconds() / 2):
            self._publish()

    def _receive(self, message: Message) -> None:
        if isinstance(message, DocumentsFetched):
            self._store_documents(*message)
        elif isinstance(message, FeedsFetched):
            for feed, reply in message.replies:
                self._parse_feed(message.turn, feed, reply)
        else:
            del self._fetching[message.turn]
            self._over.append(message.turn)

    def _store_documents(self, turn: Turn, found: Publication) -> None:
        try:
            self._plan(turn, validate(found))
        except OperationalError:
            raise
        except Exception:
            log.exception("Storing %s crashed", turn.server)
            found = Publication(turn.server, found.read_at, problems=[f"The server was not read: {CRASHED}."])
            self._plan(turn, found)
        if found.finding == Finding.FAILED:
            self._tally.servers_failed += 1
            log.warning("Crawl of %s failed: %s", turn.server, " ".join(found.problems))
        self._unpublished = True
        turn.planned.set()

    def _plan(self, turn: Turn, found: Publication) -> None:
        with self._hub.db.write() as session:
            feeds = plan_turn(session, turn, found, self._hub.now())
        turn.feeds.extend(feeds)

    def _parse_feed(self, turn: Turn, feed: FeedToRead, reply: Reply | FetchError) -> None:
        try:
            copy = read_shared_feed(reply, feed.known, self._hub.now())
        except Exception:
            log.exception("Parsing %s crashed", feed.url)
            copy = FeedCopy(feed.known, error=CRASHED)
        self._reads.append((turn, FeedRead(feed.id, feed.url, copy, turn.departed)))
        self._items += len(copy.items or ())
        self._tally.feeds += 1
        self._tally.feeds_failed += copy.error is not None
        self._tally.feeds_changed += copy.error is None and copy.items is not None

    def _write_batch(self) -> None:
        if self._reads:
            self._write_reads(self._reads)
            self._unpublished = True
        if self._over:
            holder = self._hub.leases.holder()
            with self._hub.db.write() as session:
                for turn in self._over:
                    end_turn(session, turn, holder, self._hub.now())
            self._turns.difference_update(self._over)
            self._tally.servers += len(self._over)
            self._claim_at = 0
        self._reads, self._over, self._items = [], [], 0
        self._write_at = time.monotonic() + _BATCH_SECONDS
        if self._on_progress:
            self._on_progress(self._tally)

    def _write_reads(self, reads: list[tuple[Turn, FeedRead]]) -> None:
        try:
            with self._hub.db.write() as session:
                mirror_feeds(session, [read for _, read in reads], self._hub.now())
                unlisted = no_longer_listed(session, {turn.server for turn, _ in reads})
        except OperationalError:
            raise
        except Exception:
            # Whatever one feed did, it must not cost the others of its batch, nor be retried for ever.
            if len(reads) > 1:
                for one in reads:
                    self._write_reads([one])
            else:
                log.exception("Storing %s crashed", reads[0][1].url)
            return
        for turn, _ in reads:
            turn.cancelled |= turn.server in unlisted

    def _publish(self) -> None:
        began = time.monotonic()
        publish(self._hub, keep_a_recent_ranking=True)
        self._unpublished = False
        rest = min(20 * (time.monotonic() - began), PUBLISH_EVERY.total_seconds() / 4)
        self._publish_at = time.monotonic() + max(2, rest)

    def _abandon_turns(self) -> None:
        turns, self._turns = self._turns, set()
        for turn in turns:
            turn.cancelled = True
            turn.planned.set()
        if turns:
            release_turns(self._hub, turns)
