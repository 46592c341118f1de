"""A run of the crawl: claiming due servers, starting their turns, and handing their reads to the writer."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import asdict

from app.directory.crawl.concurrency import MAX_CONCURRENCY, ConcurrencyLimit
from app.directory.crawl.inbox import Inbox
from app.directory.crawl.schedule import claim_turns, count_due, release_turns
from app.directory.crawl.tally import Tally
from app.directory.crawl.turn import Turn, TurnOver, take_turn
from app.directory.crawl.writer import Writer
from app.directory.publish import PUBLISH_EVERY, publish
from app.hub import Hub
from app.models.directory import CrawlRun

_MIN_CLAIM, _CLAIM_SECONDS = 10, 1.0
_LONG_TURN_SECONDS = 5
_IDLE_SECONDS = 0.1
_MIN_PAUSE_SECONDS = 2  # between rankings


def crawl_servers(
    hub: Hub, stop: threading.Event | None = None, on_progress: Callable[[Tally], None] | None = None
) -> Tally:
    """Read every server that is due. One that another process holds is waited for, in case that one dies."""
    started_at = hub.now()
    tally = _Crawl(hub, stop or threading.Event(), on_progress).run()
    if tally.servers:
        with hub.db.write() as session:
            session.add(CrawlRun(started_at=started_at, **asdict(tally)))
    return tally


class _Crawl:
    """Each turn fetches on threads of its own. Everything here runs on the caller's."""

    def __init__(self, hub: Hub, stop: threading.Event, on_progress: Callable[[Tally], None] | None) -> None:
        self._hub, self._stop, self._on_progress = hub, stop, on_progress
        self._writer, self._limit = Writer(hub), ConcurrencyLimit()
        self._turns: set[Turn] = set()  # every one whose lease is held
        self._claimed: deque[Turn] = deque()  # not yet begun
        self._fetching: dict[Turn, float] = {}  # and since when
        self._inbox = Inbox()
        self._started = self._claim_at = self._published_at = time.monotonic()
        self._publish_at = self._started + _MIN_PAUSE_SECONDS

    def run(self) -> Tally:
        try:
            while not self._stop.is_set() and self._claim():
                self._start_turns()
                idle = not self._receive()
                ready = self._writer.batch_is_ready
                # Storing a turn's documents starts its fetches. Those run best while nothing is being
                # parsed, or while the database, which needs no GIL, writes a batch.
                if self._inbox.is_empty or ready:
                    self._writer.store_documents()
                if idle or ready or not (self._claimed or self._fetching):
                    self._write_batch()
                self._publish_meanwhile(idle)
            self._write_batch()
        finally:
            self._abandon_turns()
        if self._writer.unpublished and not self._stop.is_set():
            publish(self._hub, keep_a_recent_ranking=True)
        self._writer.tally.seconds = time.monotonic() - self._started
        return self._writer.tally

    def _claim(self) -> bool:
        """Take more servers when the last ones have all begun. False once nothing is left to wait for."""
        if self._claimed or len(self._turns) >= MAX_CONCURRENCY or time.monotonic() < self._claim_at:
            return True
        most = min(max(self._concurrency(), _MIN_CLAIM), MAX_CONCURRENCY - len(self._turns))
        self._claimed.extend(claim_turns(self._hub, most))
        self._turns.update(self._claimed)
        if len(self._claimed) < most:
            self._claim_at = time.monotonic() + _CLAIM_SECONDS
        return bool(self._turns) or count_due(self._hub) > 0

    def _start_turns(self) -> None:
        while self._claimed and self._has_room():
            turn = self._claimed.popleft()
            self._fetching[turn] = time.monotonic()
            arguments = (self._hub, turn, self._inbox.put)
            threading.Thread(target=take_turn, args=arguments, name="crawl", daemon=True).start()

    def _has_room(self) -> bool:
        """Long turns do not count, so that slow servers cannot block the rest, however busy the hub is."""
        recent = time.monotonic() - _LONG_TURN_SECONDS
        return sum(began > recent for began in self._fetching.values()) < self._concurrency()

    def _concurrency(self) -> int:
        return self._limit.current(backlogged=self._inbox.is_backlogged)

    def _receive(self) -> bool:
        """Whether a message arrived."""
        if (message := self._inbox.get(_IDLE_SECONDS)) is None:
            return False
        if isinstance(message, TurnOver):
            del self._fetching[message.turn]
        self._writer.receive(message)
        return True

    def _write_batch(self) -> None:
        if ended := self._writer.write_batch():
            self._turns.difference_update(ended)
            self._claim_at = 0
        if self._on_progress:
            self._on_progress(self._writer.tally)

    def _publish_meanwhile(self, idle: bool) -> None:
        """Ranking waits for an idle moment, so it neither waits for slow hosts nor delays quick ones."""
        began, longest_wait = time.monotonic(), PUBLISH_EVERY.total_seconds()
        due_at = self._publish_at if idle else self._published_at + longest_wait
        if self._writer.unpublished and self._turns and began > due_at:
            publish(self._hub, keep_a_recent_ranking=True)
            self._writer.unpublished, self._published_at = False, time.monotonic()
            # Each one adds up the popular articles again, which takes longer as the network grows.
            rest = min(20 * (self._published_at - began), longest_wait)
            self._publish_at = self._published_at + max(rest, _MIN_PAUSE_SECONDS)

    def _abandon_turns(self) -> None:
        self._inbox.close()
        for turn in self._turns:
            turn.cancelled.set()
            turn.plan.put(())
        if self._turns:
            release_turns(self._hub, self._turns)
