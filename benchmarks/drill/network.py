"""The drill's network. From one edition to the next, people leave, join and are renamed, and feeds change."""

import random
from datetime import UTC, datetime, timedelta

from app.demo.loopback import LoopbackWeb
from app.demo.reader_server import ReaderServer, Shared

SERVERS, PEOPLE, SHARES, STORIES = 12, 20, 20, 1500
WORDS = ("tide", "harbour", "council", "orbit", "winter", "archive", "garden", "signal", "bridge", "letter")


class Network:
    def __init__(self, web: LoopbackWeb) -> None:
        self.servers = [ReaderServer(web, f"reader.n{number}.test") for number in range(SERVERS)]
        self._now = datetime.now(UTC)

    def __str__(self) -> str:
        return f"{SERVERS} servers of {PEOPLE} people, with {SERVERS * PEOPLE * SHARES:,} shares."

    def publish(self, edition: int) -> None:
        for server in self.servers:
            self.publish_one(server, edition)

    def publish_one(self, server: ReaderServer, edition: int) -> None:
        server.roster["users"] = {}
        first = 5 * (edition % 3)
        for number in range(first, first + PEOPLE):
            handle = f"person-{number}"
            server.person(handle)["displayName"] = f"Person {number}, edition {edition}"
            stories = random.Random(f"{server.name} {handle}").sample(range(STORIES), 2 * SHARES)
            server.write_feed(handle, *map(self._story, stories[first : first + SHARES]))
        server.publish()

    def _story(self, number: int) -> Shared:
        """Its text is the same for all who share it: otherwise the order of reading would decide it."""
        words = random.Random(number).choices(WORDS, k=30)
        at = self._now - timedelta(minutes=10 + 3 * number)
        return Shared(story_url(number), at, " ".join(words[:6]), " ".join(words[6:]))


def story_url(number: int) -> str:
    return f"https://news{number % 40}.test/{number}"
