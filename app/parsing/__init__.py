"""Bytes to cards: feeds, OPML and the feed links of pages. Pure functions, no I/O."""
