"""The tables. Importing the package registers every one."""

from app.models import accounts, directory, feeds, host_backoff, moderation, sharing, state, timeline, topics

__all__ = [
    "accounts",
    "directory",
    "feeds",
    "host_backoff",
    "moderation",
    "sharing",
    "state",
    "timeline",
    "topics",
]
