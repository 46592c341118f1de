"""The tables, and the database that holds them. Importing the package registers every table."""

from app.models import accounts, directory, host_backoff, interests, moderation, reading, state

__all__ = ["accounts", "directory", "host_backoff", "interests", "moderation", "reading", "state"]
