"""The directory of servers, people and articles: registration, the crawl, trends and public queries."""
