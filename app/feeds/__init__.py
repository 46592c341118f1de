"""Web feeds: finding them, polling them politely, and storing their items.

The directory's tables are only read here, so nothing that a visitor previews or follows can alter them.
"""
