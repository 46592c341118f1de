"""The RSS Network hub."""

__version__ = "1.0.0"
