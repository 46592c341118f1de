"""The root of every error that is meant for a person to read."""


class HubError(Exception):
    """Something cannot be done. The message says why, in plain words, and is safe to show."""


class BusyError(HubError):
    """The hub has no room for this just now. Nothing is wrong with it, and it may be tried again."""
