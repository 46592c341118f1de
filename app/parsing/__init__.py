"""Parses feeds into cards, and reads OPML and the feed links of web pages. Pure functions, no I/O."""
