"""Web feeds: finding them, reading them politely, following them, and the timeline."""
