"""Errors from finding, following and reading feeds, with the codes that API callers get."""

from enum import StrEnum

from app.errors import HubError

NOT_SHOWN = "That feed is not shown on this hub."


class ErrorCode(StrEnum):
    BAD_REQUEST = "bad_request"
    ROBOTS_DISALLOWED = "robots_disallowed"
    NO_FEED = "no_feed"
    NOT_FOUND = "not_found"
    TOO_LARGE = "too_large"
    FETCH_FAILED = "fetch_failed"


class FeedError(HubError):
    def __init__(self, code: ErrorCode, reason: str) -> None:
        super().__init__(reason)
        self.code = code
