"""The base classes of errors whose messages are shown to users."""


class HubError(Exception):
    """Something cannot be done. The message says why, in plain words, and is safe to show."""


class BusyError(HubError):
    """The hub is at capacity. The request was valid and may be retried."""
