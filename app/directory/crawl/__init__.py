"""The daily crawl of listed servers."""
