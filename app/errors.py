"""The root of every error that is meant for a person to read."""


class HubError(Exception):
    """Something cannot be done. The message says why, in plain words, and is safe to show."""
