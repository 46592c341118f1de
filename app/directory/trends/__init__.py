"""From shares to articles, and from articles to a ranking."""
