"""What a run of the crawl has done so far."""

from dataclasses import dataclass

from app.words import counted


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
