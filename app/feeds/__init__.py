"""Web feeds: finding them, polling them politely, and storing their items."""
