"""The network: registration, the crawl, moderation, trends, and what visitors may see of it."""
